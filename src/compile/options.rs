//! Options are written once, as for HIP, and respelled for the other compilers.

use crate::vendor::Backend;

/// An option, then NVRTC's spelling and the host compiler's. An empty one is that compiler's default.
const COUNTERPARTS: &[(&str, Option<&str>, Option<&str>)] = &[
    ("-O0", Some("--ptxas-options=-O0"), Some("-O0")),
    ("-O1", Some("--ptxas-options=-O1"), Some("-O1")),
    ("-O2", Some("--ptxas-options=-O2"), Some("-O2")),
    ("-O3", Some(""), Some("-O3")),
    ("-Wall", Some(""), Some("-Wall")),
    ("-Wextra", Some(""), Some("-Wextra")),
    ("-ffast-math", Some("--use_fast_math"), Some("-ffast-math")),
    ("-ffp-contract=off", Some("--fmad=false"), Some("-ffp-contract=off")),
    ("-ffp-contract=fast", Some("--fmad=true"), Some("-ffp-contract=fast")),
    ("-fgpu-flush-denormals-to-zero", Some("--ftz=true"), None),
    ("-fno-gpu-flush-denormals-to-zero", Some("--ftz=false"), Some("")),
    ("-munsafe-fp-atomics", None, None),
    ("-mno-unsafe-fp-atomics", None, None),
    ("-fatomic-fine-grained-memory", None, None),
    ("-fatomic-remote-memory", None, None),
    ("-mcumode", None, None),
    ("-mwavefrontsize64", None, None),
];

/// The name and the value of the macro that `-DNAME=VALUE` or `-DNAME` defines.
pub fn definition(option: &str) -> Option<(&str, &str)> {
    let definition = option.strip_prefix("-D").filter(|rest| !rest.is_empty())?;
    Some(definition.split_once('=').unwrap_or((definition, "1")))
}

/// Whether a macro is likely to be meant for the vendor's or the system's headers.
pub fn is_for_headers(name: &str) -> bool {
    ["_", "HIP_", "NDEBUG"].iter().any(|prefix| name.starts_with(prefix))
}

/// Respells `options` for `backend`, or says which one it has no counterpart of.
pub fn translate<'a>(
    backend: Backend,
    options: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<String>, String> {
    let respell = |option: &'a String| {
        let (compiler, spelling) = match (backend, COUNTERPARTS.iter().find(|row| row.0 == option))
        {
            (Backend::Cuda, Some(row)) => ("NVRTC", row.1),
            (Backend::Host, Some(row)) => ("the host's compiler", row.2),
            _ => return Ok(option.clone()),
        };
        spelling.map(str::to_owned).ok_or_else(|| format!("{compiler} has no option like {option}"))
    };
    options.into_iter().map(respell).filter(|option| option.as_deref() != Ok("")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_respelled_or_refused() {
        let options = ["-ffast-math", "-O3", "-DN=4"].map(String::from);
        assert_eq!(translate(Backend::Cuda, &options).unwrap(), ["--use_fast_math", "-DN=4"]);
        assert_eq!(translate(Backend::Hip, &options).unwrap(), options);
        let refusal = translate(Backend::Cuda, &["-mcumode".to_owned()]).unwrap_err();
        assert_eq!(refusal, "NVRTC has no option like -mcumode");
    }
}
