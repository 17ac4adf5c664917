//! Code that the host must run as a GPU does, and code that it must refuse.

use crate::support::{Home, Output};

fn run(source: &str) -> Output {
    let home = Home::without_gpus();
    home.kernel("k", "", source);
    home.run("run k.toml --device host --json")
}

#[test]
fn ordinary_device_code_runs() {
    let source = "
        #if defined(__HIPCC__) && defined(__HIP_DEVICE_COMPILE__)
        constexpr int three = 3;
        #endif
        static inline __device__ __forceinline__ int down(int n) { return n ? down(n - 1) + 1 : 0; }
        __device__ int never_defined();
        __device__ int never_called() { return never_defined(); }
        __global__ void k(int* out) {
            long long start = clock64();
            while (clock64() == start) __nanosleep(1);
            __builtin_assume(out != nullptr);
            out[threadIdx.x] = down(three) + umin(-1, 2) + __double2hiint(__hiloint2double(2, 9));
        }";
    assert_eq!(run(source).exits(0).statuses(), ["pass"]);
}

#[test]
fn only_a_gpus_own_code_is_a_skip() {
    for (statement, status) in [
        ("asm volatile(\"s_nop 0\");", "skip"),
        ("asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(*out));", "skip"),
        ("__builtin_amdgcn_s_sleep(1);", "skip"),
        ("\n#error no such instruction in asm\n", "error"),
        ("static_assert(false, \"__builtin_amdgcn_s_sleep\");", "error"),
    ] {
        let source = format!("__global__ void k(int* out) {{ {statement} }}");
        assert_eq!(run(&source).statuses(), [status], "{statement}");
    }
}

#[test]
fn a_function_that_is_never_defined_is_named() {
    let source = "__device__ int lost(float);\n__global__ void k(int* out) { *out = lost(1); }";
    let output = run(source).says("`lost(float)` is declared but never defined");
    assert_eq!(output.statuses(), ["error"]);
}

#[test]
fn a_lane_that_does_not_exist_gives_no_zero() {
    let source = "__global__ void k(int* out) { out[threadIdx.x] = 7 + __shfl(1, 9); }";
    assert_eq!(run(source).exits(1).statuses(), ["fail"]);
}
