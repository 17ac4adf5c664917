//! The headers that hipscope supplies, on each compiler. The kernels check themselves.

use std::env;

use crate::support::text;
use crate::{On, tests};

tests! {
    Nothing half_and_bfloat16_have_their_pairs_and_arithmetic,
    Nothing fp8_has_all_four_formats,
    Nothing scenarios_round_to_short_floats_as_kernels_do,
    Nothing cooperative_groups_have_tiles_and_algorithms,
    Nothing the_standard_library_has_its_traits_limits_and_utilities,
    Nothing a_kernel_may_define_what_a_vendor_lacks,
    Nothing a_header_that_is_not_supplied_says_so,
    AmdAndHeaders amds_own_headers_are_used_with_their_release,
}

const SHORT_FLOATS: &str = include_str!("supplied/short_floats.hip");
const FP8: &str = include_str!("supplied/fp8.hip");

fn write(on: &On, source: &str) {
    on.home.write("check.h", include_str!("supplied/check.h"));
    on.home.kernel("k", "", source);
}

fn passes(on: &On, source: &str) {
    write(on, source);
    assert_eq!(on.run("k.toml").exits(0).statuses(), ["pass"]);
}

fn half_and_bfloat16_have_their_pairs_and_arithmetic(on: &On) {
    passes(on, SHORT_FLOATS);
}

fn fp8_has_all_four_formats(on: &On) {
    passes(on, FP8);
}

pub fn write_narrowing(on: &On) {
    on.home.write("narrow.hip", include_str!("supplied/narrow.hip"));
    on.home.write("narrow.toml", include_str!("supplied/narrow.toml"));
}

fn scenarios_round_to_short_floats_as_kernels_do(on: &On) {
    write_narrowing(on);
    assert_eq!(on.run("narrow.toml").exits(0).statuses(), ["pass"; 5]);
}

fn cooperative_groups_have_tiles_and_algorithms(on: &On) {
    passes(on, include_str!("supplied/groups.hip"));
}

fn the_standard_library_has_its_traits_limits_and_utilities(on: &On) {
    passes(on, include_str!("supplied/library.hip"));
}

fn a_kernel_may_define_what_a_vendor_lacks(on: &On) {
    let source = "#include <hip/hip_fp16.h>
        #ifndef __HIP_PLATFORM_NVIDIA__
        __device__ __half2 __hmax2(__half2 a, __half2 b) { return b; }
        #endif
        __global__ void k(int* out) {
            out[threadIdx.x] = __low2float(__hmax2(__float2half2_rn(1), __float2half2_rn(7)));
        }";
    passes(on, source);
}

fn a_header_that_is_not_supplied_says_so(on: &On) {
    write(on, "#include <cuda_future.h>\n__global__ void k(int* out) { *out = cuda_future::a; }");
    on.run("k.toml").exits(1).says("cuda_future.h").says("headers that hipscope supplies");
}

fn amds_own_headers_are_used_with_their_release(on: &On) {
    let headers = env::var("HIPSCOPE_HEADERS").expect("HIPSCOPE_HEADERS");
    let hipscope = |verb: &str, release: &str, source: &str| {
        write(on, source);
        let mut command = on.home.command(&format!("{verb} k.toml --device {}", on.id()));
        command.env("HIP_PATH", format!("{headers}/hip-{release}/usr")).output().unwrap()
    };
    let only_with_amds = "#include <hip/hip_bf16.h>
        #ifdef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_
        __global__ void k(int* out) { out[threadIdx.x] = 7; }
        #endif";
    for release in ["6.4", "7.2"] {
        let is_own = text(&on.device["runtime"]["version"]).starts_with(release);
        assert_eq!(hipscope("run", release, only_with_amds).status.success(), is_own, "{release}");
        for source in [SHORT_FLOATS, FP8].into_iter().filter(|_| is_own) {
            if source == FP8 && on.arch() == "gfx942" {
                // Its conversions are instructions that the simulated GPU does not have.
                let listing = hipscope("inspect", release, source).stdout;
                assert!(String::from_utf8_lossy(&listing).contains("v_cvt_pk_fp8_f32"));
                continue;
            }
            let output = hipscope("run", release, source);
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        }
    }
}
