//! What matters in a kernel's instructions, in words.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::compile::Kernel;
use crate::text;

pub fn findings(kernel: &Kernel) -> Vec<String> {
    let lines = kernel.listing.lines().collect_vec();
    let mnemonics = lines.iter().map(|line| mnemonic(line)).collect_vec();
    let named = |test: &dyn Fn(&str) -> bool| {
        Some(mnemonics.iter().filter(|it| test(it)).unique().join(", "))
            .filter(|names| !names.is_empty())
    };
    let mut findings = Vec::new();

    findings.extend(
        named(&|it| is_atomic(it) && is_float(it))
            .map(|names| format!("Hardware float atomic: {names}")),
    );
    if let Some(names) = named(&is_swap) {
        let looped = mnemonics.iter().positions(|it| is_swap(it)).any(|at| loops_back(&lines, at));
        findings.push(format!("Compare-and-swap{}: {names}", if looped { " loop" } else { "" }));
    }
    findings.extend(
        named(&|it| is_atomic(it) && !is_float(it) && !is_swap(it))
            .map(|names| format!("Hardware integer atomic: {names}")),
    );

    // NVIDIA's math library uses approximations that flush, whatever the mode.
    findings.extend(
        named(&|it| {
            it.contains(".ftz") && !it.contains(".approx") || it.contains("denorm_mode_32")
        })
        .map(|_| "Flushes float denormals to zero".to_owned()),
    );

    let metadata = &kernel.metadata;
    let spills = [
        (metadata.register_spills, "vector register"),
        (metadata.scalar_spills, "scalar register"),
    ];
    findings.extend(spills.iter().filter_map(|(count, noun)| {
        Some(format!("Spills {}", text::count(count.filter(|count| *count > 0)? as usize, noun)))
    }));
    findings.extend(
        metadata
            .scratch
            .filter(|bytes| *bytes > 0)
            .map(|bytes| format!("Uses {bytes} bytes of scratch memory for each thread")),
    );
    findings.extend(
        (metadata.dynamic_stack == Some(true))
            .then(|| "Needs a stack of unknown size, for recursion or indirect calls".to_owned()),
    );
    findings.extend(
        metadata
            .cluster_size
            .map(|size| format!("Runs in clusters of {} blocks", size.iter().join("×"))),
    );

    for (what, prefixes) in [
        ("loads", ["global_load_", "flat_load_", "ld.global"]),
        ("stores", ["global_store_", "flat_store_", "st.global"]),
    ] {
        let accesses =
            mnemonics.iter().filter(|it| prefixes.iter().any(|prefix| it.starts_with(prefix)));
        let widths: BTreeMap<_, _> =
            accesses.filter_map(|it| width(it)).counts().into_iter().collect();
        if !widths.is_empty() {
            findings.push(format!(
                "Global {what}: {}",
                widths.iter().rev().map(|(bits, count)| format!("{count} × {bits}-bit")).join(", ")
            ));
        }
    }
    findings.extend(
        named(&|it| {
            ["v_mfma", "v_wmma", "mma.", "wgmma.", "wmma."]
                .iter()
                .any(|prefix| it.starts_with(prefix))
        })
        .map(|names| format!("Matrix cores: {names}")),
    );
    findings
}

/// An instruction's name, past any predicate of PTX.
pub(super) fn mnemonic(line: &str) -> &str {
    line.split([' ', ';']).find(|word| !word.starts_with('@')).unwrap_or_default()
}

fn is_atomic(mnemonic: &str) -> bool {
    mnemonic.contains("_atomic_")
        || ((mnemonic.starts_with("atom.") || mnemonic.starts_with("red."))
            && !mnemonic.contains(".shared"))
}

fn is_swap(mnemonic: &str) -> bool {
    is_atomic(mnemonic) && (mnemonic.contains("cmpswap") || mnemonic.contains(".cas"))
}

fn is_float(mnemonic: &str) -> bool {
    ["f16", "f32", "f64", "_fmin", "_fmax"].iter().any(|sign| mnemonic.contains(sign))
}

/// Whether one of the next few branches leads back to before line `at`.
fn loops_back(lines: &[&str], at: usize) -> bool {
    let branches = lines[at..]
        .iter()
        .filter(|line| mnemonic(line).contains("branch") || mnemonic(line).starts_with("bra"));
    let mut targets =
        branches.take(3).filter_map(|line| line.trim_end_matches(';').rsplit(' ').next());
    targets.any(|target| lines[..at].iter().any(|line| line.strip_suffix(':') == Some(target)))
}

/// The bits that a load or a store moves.
fn width(mnemonic: &str) -> Option<u32> {
    let parts = mnemonic.split(['_', '.']).skip(2);
    let bits = |part: &str| match part.trim_start_matches(['u', 's']) {
        "byte" => Some(8),
        "hort" => Some(16),
        "dword" => Some(32),
        other if other.starts_with("dwordx") => {
            other[6..].parse().ok().map(|words: u32| words * 32)
        }
        _ => part.strip_prefix(['b', 'u', 's', 'i', 'f'])?.parse().ok(),
    };
    let lanes = parts.clone().find_map(|part| part.strip_prefix('v')?.parse().ok()).unwrap_or(1);
    parts.into_iter().find_map(bits).map(|bits| bits * lanes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(listing: &str) -> Vec<String> {
        findings(&Kernel { listing: listing.into(), ..Kernel::default() })
    }

    #[test]
    fn a_swap_is_a_loop_only_if_something_branches_back() {
        assert_eq!(
            of("L0:\nglobal_atomic_cmpswap v0\ns_cbranch_execnz L0"),
            ["Compare-and-swap loop: global_atomic_cmpswap"]
        );
        assert_eq!(
            of("global_atomic_cmpswap v0\ns_cbranch_execz L0\nL0:"),
            ["Compare-and-swap: global_atomic_cmpswap"]
        );
        assert_eq!(
            of("$L1:\natom.global.cas.b32 %r1;\n@%p1 bra $L1;"),
            ["Compare-and-swap loop: atom.global.cas.b32"]
        );
    }

    #[test]
    fn widths_are_read_in_each_spelling() {
        let names = [
            "global_load_dwordx4",
            "global_load_ushort",
            "global_load_b96",
            "global_load_d16_u8",
            "ld.global.nc.v4.f32",
            "st.global.u8",
        ];
        assert_eq!(names.map(width), [128, 16, 96, 8, 128, 8].map(Some));
    }
}
