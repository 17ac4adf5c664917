fn main() -> std::process::ExitCode {
    hipscope::main()
}
