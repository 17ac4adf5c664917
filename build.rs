fn main() {
    // The folder is embedded whole, which the compiler's own tracking of included files does not see.
    println!("cargo::rerun-if-changed=kernels");
}
