//! The headers that hipscope supplies only to kernels that use them, as they take time to compile.

use crate::text;
use crate::vendor::Backend;

/// The text of some files in `kernels/prelude`, with their names for diagnostics.
macro_rules! prelude {
    ($($name:literal),*) => {
        concat!($("#line 1 \"hipscope/", $name, "\"\n", include_str!(concat!("../../kernels/prelude/", $name))),*)
    };
}
pub(super) use prelude;

/// A part of the prelude. It comes after those that it needs.
struct Extra {
    /// Pieces of the names and the headers that ask for it, with `|` between them.
    asked_by: &'static str,
    on_gpu: &'static str,
    on_host: &'static str,
}

impl Extra {
    const fn everywhere(asked_by: &'static str, text: &'static str) -> Self {
        Self { asked_by, on_gpu: text, on_host: text }
    }

    const fn on_gpu(asked_by: &'static str, text: &'static str) -> Self {
        Self { asked_by, on_gpu: text, on_host: "" }
    }
}

// A header that hipscope supplies leaves its name behind as `/* name */`. Names count too, since a
// program can get them through a header that only its host code needs.
const EXTRAS: &[Extra] = &[
    Extra {
        asked_by: "type_traits|utility */|std::is_|std::enable_if|std::conditional|std::remove_\
            |std::add_|std::make_|std::decay|std::common_type|_constant<|true_type|false_type\
            |std::void_t|std::underlying_type|std::declval|std::move|std::forward|std::swap\
            |std::exchange|std::pair|_sequence<",
        on_gpu: prelude!("type_traits.h", "utility.h"),
        on_host: "#include <type_traits>\n#include <utility>\n",
    },
    Extra {
        asked_by: "numeric_limits",
        on_gpu: prelude!("limits.h"),
        on_host: "#include <limits>\n",
    },
    Extra::everywhere("algorithm */|std::min|std::max|std::clamp", prelude!("algorithm.h")),
    Extra::everywhere("cuda::std|cuda/std/", "namespace cuda::std { using namespace ::std; }\n"),
    Extra::everywhere("__half|half2|2half|fp16.h|bfloat16|bf16.h|_fp8", prelude!("short_float.h")),
    Extra::everywhere("__half|half2|2half|fp16.h|_fp8", prelude!("half.h")),
    Extra::everywhere("bfloat16|bf16.h|_fp8", prelude!("bfloat16.h")),
    Extra::everywhere("_fp8", prelude!("fp8.h")),
    Extra::on_gpu("groups/reduce.h|groups/scan.h", "#define HIPSCOPE_GROUP_ALGORITHMS\n"),
    Extra {
        asked_by: "cooperative_groups",
        on_gpu: prelude!("groups.h"),
        on_host: prelude!("host_groups.h"),
    },
    Extra {
        asked_by: "_atomic_|__sync_|<atomic>",
        on_gpu: "",
        on_host: prelude!("host_builtin_atomics.h"),
    },
];

/// What `source`, and the names of the `kernels` that are taken from it, need beyond the basics.
pub fn extras(backend: Backend, source: &str, kernels: &[String]) -> String {
    // In a source, `half` is often a variable. Among a kernel's template arguments it is the type.
    let mut words = kernels.iter().flat_map(|name| text::words(name).skip(1));
    let has_half = words.any(|word| word == "half");
    let mentions = |word| {
        source.contains(word)
            || kernels.iter().any(|name| name.contains(word))
            || has_half && word == "__half"
    };
    let mut text = String::new();
    if source.match_indices("hip_bfloat16").any(|(at, _)| !source[..at].ends_with('_')) {
        text.push_str("#define HIPSCOPE_OLD_BFLOAT16\n");
    }
    for extra in EXTRAS {
        if extra.asked_by.split('|').any(mentions) {
            text.push_str(if backend == Backend::Host { extra.on_host } else { extra.on_gpu });
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_kernel_pays_for_no_extra() {
        let source = "/* cmath */ __global__ void k(float* half) { *half = std::sqrt(min(1, 2)); }";
        for backend in [Backend::Hip, Backend::Cuda, Backend::Host] {
            assert_eq!(extras(backend, source, &["k<float>".into()]), "");
            assert!(extras(backend, source, &["k<half>".into()]).contains("hipscope/half.h"));
        }
    }
}
