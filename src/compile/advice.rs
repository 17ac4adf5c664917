//! Advice on the compile errors that come from what hipscope supplies or asks for.

use regex::Regex;
use std::sync::LazyLock;

/// Appends advice to the errors about missing headers and overloaded kernels.
pub fn explain(log: String) -> String {
    static ADVICE: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        let missing = |name: &str| {
            let clang = format!("'{name}' file not found");
            let nvrtc = format!("(?:cannot|could not) open source file \"{name}\"");
            let gcc = format!("{name}: No such file or directory");
            format!("error: (?:{clang}|{nvrtc}|{gcc})")
        };
        [
            (
                missing(r"(?:(?:hip/|cuda|cooperative_groups)[\w./]*|[a-z_]+)"),
                "$0; it is not installed, nor one of the headers that hipscope supplies, \
                which the manual lists under Scenarios, Headers",
            ),
            (
                missing(
                    r"(?:(?:hipcub|cub|thrust|rocprim|rocwmma|hiprand|rocrand)/|curand)[\w./]*",
                ),
                "$0; give the folder of that library's headers with `include` or -I",
            ),
            (
                r"(?:kernel name|hipscope/signature).*error: .*overloaded function.*".into(),
                "$0; choose an overload by its parameters, as in `scale(float*, int)`",
            ),
        ]
        .map(|(pattern, advice)| (Regex::new(&pattern).expect("it is valid"), advice))
    });
    ADVICE.iter().fold(log, |log, (pattern, advice)| pattern.replace(&log, *advice).into_owned())
}
