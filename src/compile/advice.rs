//! Advice on the compile errors that come from what hipscope supplies or asks for.

use std::sync::LazyLock;

use super::options::definition;
use regex::Regex;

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

/// An error if the log shows that the source defines one of the options' macros again. The source's
/// value would win, and every case would be the same.
pub fn overridden_macro(log: &str, options: &[String]) -> Option<String> {
    static REDEFINED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?m)^(.*?): warning.*(?:['"](\w+)['"] (?:macro )?redefined|redefinition of macro "(\w+)")"#;
        Regex::new(pattern).expect("it is valid")
    });
    REDEFINED.captures_iter(log).find_map(|found| {
        let (place, name) = (&found[1], found.get(2).or(found.get(3))?.as_str());
        let is_given = options.iter().filter_map(|it| definition(it)).any(|(own, _)| own == name);
        (is_given && place.split([':', '(']).next() != Some("defines")).then(|| {
            format!(
                "{place}: error: this overrides the value that the scenario gives `{name}`; \
                 put it between `#ifndef {name}` and `#endif`"
            )
        })
    })
}
