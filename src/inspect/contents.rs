//! What a built file holds, and whether a GPU can run it.

use std::io;

use itertools::Itertools;
use serde::Serialize;

use crate::compile::{Binary, BuiltKernel, Target, TargetShare};
use crate::vendor::Backend;

#[derive(Debug, Serialize)]
pub struct Contents {
    pub targets: Vec<TargetShare>,
    /// By name.
    pub kernels: Vec<BuiltKernel>,
    #[serde(skip)]
    binary: Binary,
}

/// How much of a file one kind of GPU can run.
#[derive(Debug, PartialEq, Serialize)]
pub struct TargetCoverage {
    /// The targets whose code it would use.
    pub uses: Vec<String>,
    /// How many of the kernels have no code for it.
    pub missing_kernels: usize,
    /// What to do about those.
    pub advice: Vec<String>,
}

impl Contents {
    /// The kernels' figures are for the first of `gpus` that the file has code for.
    pub fn read(binary: &Binary, gpus: &[Target]) -> io::Result<Self> {
        let gpu = gpus.iter().find(|gpu| binary.choices(gpu).iter().any(Option::is_some));
        let mut kernels = binary.kernels(gpu)?;
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { targets: binary.shares(), kernels, binary: binary.clone() })
    }

    pub fn coverage(&self, gpu: &Target) -> TargetCoverage {
        let choices = self.binary.choices(gpu);
        let choice = |kernel: &BuiltKernel| kernel.parts.iter().find_map(|part| choices[*part]);
        let missing_kernels = self.kernels.iter().filter(|kernel| choice(kernel).is_none()).count();
        // nvcc adds a part without kernels to each program, which says nothing of the rest.
        let used = if self.kernels.is_empty() {
            choices.iter().copied().flatten().collect_vec()
        } else {
            self.kernels.iter().filter_map(choice).dedup().collect_vec()
        };
        let is_covered = missing_kernels == 0 && !used.is_empty();
        TargetCoverage {
            uses: used.into_iter().unique().map(ToString::to_string).collect(),
            missing_kernels,
            advice: if is_covered { Vec::new() } else { advice(&self.binary.targets(), gpu) },
        }
    }
}

/// How to get code that was `built` for other targets to run on `gpu`.
fn advice(built: &[Target], gpu: &Target) -> Vec<String> {
    if built.iter().all(|target| target.backend != gpu.backend) {
        return vec![format!("It has no code for {} at all.", gpu.backend.title())];
    }
    let arch = gpu.arch();
    if gpu.backend == Backend::Cuda {
        return vec![format!("Rebuild it with -arch={arch}.")];
    }
    let mut advice = vec![format!("Rebuild it with --offload-arch={arch}.")];
    for (from, to, value) in [("xnack-", "xnack+", 1), ("xnack+", "xnack-", 0)] {
        let switched = Target::named(&gpu.name.replace(from, to));
        if built.iter().any(|target| target.runs_on(&switched) && !target.runs_on(gpu)) {
            advice.push(format!("Or set HSA_XNACK={value}, as it has code for {to}."));
        }
    }
    // The GPUs of this family have one instruction set and one size of register file.
    if arch.starts_with("gfx103") && arch != "gfx1030" && built.contains(&Target::named("gfx1030"))
    {
        advice.push("Or set HSA_OVERRIDE_GFX_VERSION=10.3.0 to use the code for gfx1030.".into());
    }
    advice
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_names_the_option_and_any_way_round_a_rebuild() {
        for (built, gpu, expected) in [
            ("gfx90a", "gfx942:sramecc+:xnack-", "Rebuild it with --offload-arch=gfx942."),
            ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", "Or set HSA_XNACK=1"),
            ("gfx90a:sramecc-:xnack+", "gfx90a:sramecc+:xnack-", "Rebuild"),
            ("gfx1030", "gfx1031", "Or set HSA_OVERRIDE_GFX_VERSION=10.3.0"),
            ("gfx1100", "gfx1103", "Rebuild"),
            ("sm_80", "sm_90", "Rebuild it with -arch=sm_90."),
            ("sm_80", "gfx90a", "It has no code for HIP at all."),
        ] {
            let advice = advice(&[Target::named(built)], &Target::named(gpu));
            assert!(advice.last().unwrap().starts_with(expected), "{built} on {gpu}: {advice:?}");
        }
    }
}
