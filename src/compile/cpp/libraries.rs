//! Which of the headers that are not the user's own a program's device code needs.

/// How a header's name starts, and how the names start that device code takes from it.
const PROVIDES: &[(&str, &str)] = &[
    ("algorithm", "std::min std::max std::clamp std::swap std::sort std::fill std::copy"),
    ("array", "std::array"),
    ("bit", "std::bit_ std::popcount std::countl_ std::countr_ std::rotl std::rotr"),
    ("complex", "std::complex"),
    ("functional", "std::plus std::minus std::multiplies std::less std::greater"),
    ("initializer_list", "std::initializer_list"),
    ("iostream", "std::cout std::cerr"),
    ("limits", "numeric_limits std::numeric_limits"),
    ("numeric", "std::accumulate std::gcd std::lcm std::iota"),
    ("string", "std::string"),
    ("tuple", "std::tuple std::make_tuple std::tie std::get"),
    (
        "type_traits",
        "std::is_ std::enable_if std::conditional std::remove_ std::add_ std::make_ std::decay \
         std::common_type std::integral_constant std::bool_constant std::true_type \
         std::false_type std::void_t std::underlying_type is_same enable_if",
    ),
    (
        "utility",
        "std::move std::forward std::swap std::pair std::make_ std::declval std::exchange \
         std::integer_sequence std::index_sequence",
    ),
    ("vector", "std::vector"),
    ("cooperative_groups/memcpy_async", "::memcpy_async"),
    ("cooperative_groups/reduce", "::reduce ::plus ::greater ::less"),
    ("cooperative_groups/scan", "::inclusive_scan ::exclusive_scan"),
    ("cooperative_groups.h", GROUPS),
    ("hip/hip_cooperative_groups.h", GROUPS),
    ("cuComplex.h", "cuComplex cuFloatComplex cuDoubleComplex"),
    ("hip/hip_complex.h", "hipComplex hipFloatComplex hipDoubleComplex"),
    ("cuda_fp16.h", HALF),
    ("hip/hip_fp16.h", HALF),
    ("cuda_bf16.h", "nv_bfloat16"),
    ("hip/hip_bf16.h", "hip_bfloat16"),
    ("cuda_fp8.h", "__nv_fp8 __nv_cvt_"),
    ("hip/hip_fp8.h", "__hip_fp8 __hip_cvt_"),
    ("cuda_pipeline", "__pipeline_"),
    ("math_constants.h", "CUDART_"),
    ("hip/hip_math_constants.h", "HIP_"),
    ("mma.h", "wmma nvcuda::"),
    ("curand_kernel.h", "curand"),
    ("hiprand/hiprand_kernel.h", "hiprand"),
    ("hiprand_kernel.h", "hiprand"),
    ("rocrand/rocrand_kernel.h", "rocrand"),
];

const HALF: &str = "half __h __float2half";
const GROUPS: &str =
    "cooperative_groups this_thread_block this_grid thread_block thread_group coalesced_";

/// The namespaces that a program may open with `using namespace`, and the names that then need it.
const NAMESPACES: &[(&str, &str)] = &[
    ("cooperative_groups", GROUPS),
    ("nvcuda", "wmma"),
    ("wmma", "fragment"),
    ("rocwmma", "fragment"),
];

/// Only host code has a use for these.
const FOR_THE_HOST: &[&str] = &[
    "chrono",
    "fstream",
    "iomanip",
    "iostream",
    "random",
    "sstream",
    "string",
    "vector",
    "fcntl.h",
    "getopt.h",
    "mpi.h",
    "omp.h",
    "pthread.h",
    "sys/stat.h",
    "sys/time.h",
    "unistd.h",
];

/// How the names start of other headers that come with a system or a GPU's toolkit.
const OF_THE_SYSTEM: &[&str] = &[
    "sys/",
    "ctype.h",
    "errno.h",
    "fcntl.h",
    "getopt.h",
    "inttypes.h",
    "malloc.h",
    "memory.h",
    "omp.h",
    "pthread.h",
    "stdarg.h",
    "stdbool.h",
    "strings.h",
    "time.h",
    "unistd.h",
    "windows.h",
    "cuda_",
    "hip/",
    "GL/",
];

/// The device code, as text in which to look for names.
pub struct Mentions(String);

impl Mentions {
    /// `kept` says of each token whether it is device code.
    pub fn new(tokens: &[&str], kept: &[bool]) -> Self {
        let code = tokens.iter().zip(kept).filter(|(_, kept)| **kept);
        let spaced: String = code.flat_map(|(token, _)| [" ", token]).collect();
        Self(spaced.replace(" :: ", "::"))
    }

    /// With these tokens too.
    pub fn with(self, tokens: &[&str]) -> Self {
        Self(self.0 + &Self::new(tokens, &vec![true; tokens.len()]).0)
    }

    /// Whether a name starts with one of `starts`, which are separated by spaces.
    fn has_any(&self, starts: &str) -> bool {
        starts.split_whitespace().any(|start| {
            let edge = if start.starts_with("::") { "" } else { " " };
            self.0.contains(&format!("{edge}{start}"))
        })
    }

    /// A library that is not listed here is needed if its namespace is: `cub::` for `cub/cub.cuh`.
    pub fn needs_header(&self, header: &str, own_namespaces: &[&str]) -> bool {
        let matches = |start: &str| {
            header == start || start.contains(['/', '_']) && header.starts_with(start)
        };
        if let Some((_, names)) = PROVIDES.iter().find(|(start, _)| matches(start)) {
            return self.has_any(names);
        }
        let library = header.split(['/', '.']).next().unwrap_or(header);
        !own_namespaces.contains(&library) && self.has_any(&format!("{library}::"))
    }

    pub fn needs_namespace(&self, name: &str) -> bool {
        let found = NAMESPACES.iter().find(|(namespace, _)| *namespace == name);
        name == "std" || found.is_some_and(|(_, names)| self.has_any(names))
    }
}

pub fn is_for_the_host(header: &str) -> bool {
    FOR_THE_HOST.contains(&header)
}

/// Whether a header that was not found could be one that the user has in another folder.
pub fn could_be_the_users(header: &str) -> bool {
    header.contains('.')
        && !OF_THE_SYSTEM.iter().any(|start| header.starts_with(start))
        && !PROVIDES
            .iter()
            .any(|(start, _)| start.contains(['.', '/']) && header.starts_with(start))
}
