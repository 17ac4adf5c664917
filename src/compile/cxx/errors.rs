//! Why the host's compiler or linker refused some code.

use std::sync::LazyLock;

use regex::Regex;

use crate::compile::BuildError;

/// How the names of the vendors' own builtins and libraries start.
const VENDOR_NAME: &str = r"(?:__builtin_amdgcn_|__builtin_nontemporal_|__nvvm_|__nv_|__ockl_|__ocml_|__llvm_amdgcn_|llvm\.amdgcn\.)";

/// Matches the tools' own words, right after a place in the code. So neither the text of an
/// `#error` nor a failure of the tool itself, such as a full disk, can be taken for a GPU's code.
static GPU_ONLY: LazyLock<Regex> = LazyLock::new(|| {
    let compiler = [
        &format!(
            "(?:use of undeclared identifier |use of unknown builtin |there are no arguments to )?'{VENDOR_NAME}"
        ),
        "attempt to use poisoned \"ext_vector_type\"",
        "impossible constraint in 'asm'",
        "inconsistent operand constraints in an 'asm'",
        "'asm' operand has impossible constraints",
        "invalid 'asm'",
        "unknown register name '.*' in '?asm",
        "invalid (?:input|output) constraint '.*' in asm",
        "invalid % escape in inline assembly",
        "invalid operand (?:in inline asm|for instruction)",
        "invalid instruction mnemonic",
        "invalid register name",
    ]
    .join("|");
    let assembler =
        r"Error: (?:no such instruction|bad register name|invalid char|unknown mnemonic)";
    let pattern = format!(r"(?m)^[^:\n]*:\d+(?::\d+)?: (?:error: (?:{compiler})|{assembler})");
    Regex::new(&format!("{pattern}|{UNDEFINED}{VENDOR_NAME}")).expect("the pattern is valid")
});

/// GCC's and Clang's words for a texture's or a surface's type that they do not know.
static TEXTURE: LazyLock<Regex> = LazyLock::new(|| {
    let name = "'(?:(?:cuda|hip)(?:Texture|Surface)Object_t|CU(?:tex|surf)Object)'";
    Regex::new(&format!(
        "error: (?:unknown type name {name}|{name} (?:has not been|was not|does not))"
    ))
    .expect("the pattern is valid")
});

/// How the GNU linkers and LLVM's start to name a symbol that nothing defines.
const UNDEFINED: &str = "(?:undefined reference to [`']|undefined (?:hidden )?symbol: )";

/// What a failed step's `log` means.
pub(super) fn classify(log: String) -> BuildError {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("{UNDEFINED}([^'\n]+)")).expect("the pattern is valid")
    });
    if GPU_ONLY.is_match(&log) {
        let reason = "the host cannot run a GPU's inline assembly or vendor builtins".into();
        return BuildError::Unsupported { reason, log };
    }
    if TEXTURE.is_match(&log) {
        return BuildError::Unsupported {
            reason: "the host has no textures or surfaces".into(),
            log,
        };
    }
    match MISSING.captures(&log) {
        Some(found) => BuildError::Rejected {
            log: format!("error: `{}` is declared but never defined\n{log}", &found[1]),
        },
        None => BuildError::Rejected { log },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_use_of_a_gpus_own_code_is_unsupported() {
        for (log, is_unsupported) in [
            ("k.hip:1:9: error: '__builtin_amdgcn_s_sleep' was not declared in this scope", true),
            ("k.hip:1:9: error: use of undeclared identifier '__nvvm_read'", true),
            ("k.hip: Assembler messages:\nk.hip:4: Error: no such instruction: `s_nop 0'", true),
            ("k.hip:2:3: error: invalid output constraint '=v' in asm", true),
            ("ld: unit.cpp:(.text+0x5): undefined reference to `__ocml_sin_f32'", true),
            ("k.hip:1:9: error: 'hipTextureObject_t' has not been declared", true),
            ("k.hip:1:2: error: #error no such instruction in asm", false),
            ("k.hip:1:2: error: static assertion failed: '__builtin_amdgcn_x' is needed", false),
            ("k.hip:1:2: error: 'typo' was not declared; did you mean '__nv_typo'?", false),
            ("{standard input}: Assembler messages:\n{standard input}: Fatal error: full", false),
        ] {
            let error = classify(log.into());
            assert_eq!(matches!(error, BuildError::Unsupported { .. }), is_unsupported, "{log}");
        }
    }
}
