use std::process::ExitCode;

fn main() -> ExitCode {
    hipscope::engine::serve_if_helper().unwrap_or_else(hipscope::cli::main)
}
