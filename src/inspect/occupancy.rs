//! How many blocks of a kernel fit on one multiprocessor, and what stops more from fitting.

use serde::Serialize;

use super::Architecture;
use crate::compile::Metadata;

const SCALAR_GRANULE: u64 = 16;

#[derive(Clone, Debug, Serialize)]
pub struct Occupancy {
    /// What this architecture calls a multiprocessor.
    pub unit: String,
    pub max_waves: u64,
    pub dynamic_shared: u32,
    /// At the launch's own block size.
    #[serde(flatten)]
    pub fit: Fit,
    /// Why the runtime's answers differ from ours, where any do.
    pub difference: Option<String>,
    pub by_block_size: Vec<Fit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Fit {
    pub threads: u32,
    pub blocks: u64,
    pub waves: u64,
    pub limited_by: &'static str,
    pub runtime_blocks: Option<u32>,
}

impl Occupancy {
    /// `runtime` has block sizes, each with the runtime's count of resident blocks.
    pub(super) fn new(
        architecture: &Architecture,
        kernel: &Metadata,
        threads: u32,
        dynamic_shared: u32,
        runtime: &[(u32, u32)],
    ) -> Option<Self> {
        let architecture = match kernel.work_group_processor_mode {
            Some(false) => &architecture.compute_unit(),
            _ => architecture,
        };
        let wave = kernel
            .wave_size
            .filter(|size| matches!(size, 32 | 64))
            .unwrap_or(architecture.wave_size) as u32;
        let demand = Demand {
            kernel,
            registers: kernel.registers?.clamp(1, 1 << 16),
            wave: wave.into(),
            dynamic_shared: dynamic_shared.into(),
        };
        let fit = |threads: u32| {
            let rounded = threads.checked_next_multiple_of(wave);
            let runtime_blocks =
                runtime.iter().find(|(size, _)| Some(*size) == rounded).map(|(_, blocks)| *blocks);
            Fit { runtime_blocks, ..demand.fit(architecture, threads) }
        };
        let by_block_size: Vec<_> = (wave..=kernel.max_threads.unwrap_or(1024).min(1024) as u32)
            .step_by(wave as usize)
            .map(fit)
            .collect();
        Some(Self {
            unit: architecture.unit.clone(),
            max_waves: architecture.simds * architecture.waves,
            dynamic_shared,
            fit: fit(threads),
            difference: demand.explain(architecture, &by_block_size),
            by_block_size,
        })
    }
}

struct Demand<'a> {
    kernel: &'a Metadata,
    registers: u64,
    wave: u64,
    dynamic_shared: u64,
}

/// A way in which a runtime's formula is known to depart from the hardware.
type Departure = (&'static str, fn(&mut Architecture));

const DEPARTURES: [Departure; 7] = [
    ("HIP does not round shared memory up to the size that the hardware allocates in", |it| {
        it.shared_granule = 1
    }),
    (
        "HIP counts the shared memory of one compute unit, where a work-group processor has two",
        |it| it.shared = it.block_shared,
    ),
    (
        "up to 6.3 HIP counts the SIMDs of one compute unit, where a work-group processor has two",
        |it| it.simds = it.wave_size / 16,
    ),
    (
        "HIP 5 can count the SIMDs of a work-group processor for a kernel that uses one compute unit",
        |it| {
            it.simds = 4;
            it.barriers = None;
        },
    ),
    ("HIP rounds registers up less than the hardware does", |it| {
        it.register_granule = 256 / it.wave_size
    }),
    ("HIP assumes the smaller register file of an earlier GPU", |it| {
        it.registers = if it.wave_size == 32 { 1024 } else { 256 }
    }),
    ("HIP assumes at most 8 waves on a SIMD, or 16 on RDNA", |it| {
        it.waves = it.waves.min(512 / it.wave_size)
    }),
];

impl Demand<'_> {
    fn fit(&self, architecture: &Architecture, threads: u32) -> Fit {
        let waves_per_block = u64::from(threads).div_ceil(self.wave).max(1);
        let blocks_of = |waves_per_simd: u64| architecture.simds * waves_per_simd / waves_per_block;
        // A wave of twice the native width has half the register file, in half the granule.
        let scale = (self.wave / architecture.wave_size).max(1);
        let registers = self.registers.next_multiple_of(architecture.register_granule / scale);
        let scalars = self
            .kernel
            .scalar_registers
            .map(|used| used.clamp(1, 1 << 16).next_multiple_of(SCALAR_GRANULE));
        let shared = self.kernel.static_shared.unwrap_or(0).min(1 << 32)
            + self.dynamic_shared
            + architecture.reserved_shared;
        // Of equal limits the first is named, so a full multiprocessor blames no resource.
        let limits = [
            ("wave slots", Some(blocks_of(architecture.waves))),
            ("block slots", architecture.blocks),
            ("barriers", architecture.barriers.filter(|_| waves_per_block > 1)),
            ("vector registers", Some(blocks_of(architecture.registers / scale / registers))),
            (
                "scalar registers",
                architecture
                    .scalar_registers
                    .zip(scalars)
                    .map(|(file, used)| blocks_of(file / used)),
            ),
            (
                "shared memory",
                architecture
                    .shared
                    .checked_div(shared.next_multiple_of(architecture.shared_granule)),
            ),
            (
                "launch bounds",
                (u64::from(threads) > self.kernel.max_threads.unwrap_or(1024)).then_some(0),
            ),
        ];
        let known = limits.into_iter().filter_map(|(name, blocks)| Some((name, blocks?)));
        let (limited_by, blocks) = known.min_by_key(|(_, blocks)| *blocks).unwrap_or_default();
        Fit { threads, blocks, waves: blocks * waves_per_block, limited_by, runtime_blocks: None }
    }

    /// Names the fewest known departures that reproduce all of the runtime's answers.
    fn explain(&self, architecture: &Architecture, fits: &[Fit]) -> Option<String> {
        let reproduces = |departures: &Vec<&Departure>| {
            let mut assumed = architecture.clone();
            for (_, apply) in departures {
                apply(&mut assumed);
            }
            fits.iter().all(|fit| {
                fit.runtime_blocks.is_none_or(|blocks| {
                    self.fit(&assumed, fit.threads).blocks == u64::from(blocks)
                })
            })
        };
        let known = if architecture.blocks.is_none() { &DEPARTURES[..] } else { &[] };
        match itertools::Itertools::powerset(known.iter()).find(reproduces) {
            Some(departures) if departures.is_empty() => None,
            Some(departures) => Some(itertools::join(departures.iter().map(|(why, _)| why), "; ")),
            None if self.kernel.cluster_size.is_some() => {
                Some("the runtime also counts the limit on blocks in clusters".into())
            }
            None => Some(
                "the runtime differs from the architecture's table, for no known reason".into(),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn occupancy(arch: &str, registers: u64, shared: u32, runtime: &[(u32, u32)]) -> Occupancy {
        let kernel = Metadata { registers: Some(registers), ..Metadata::default() };
        Occupancy::new(Architecture::of(arch).unwrap(), &kernel, 256, shared, runtime).unwrap()
    }

    #[test]
    fn the_scarcest_resource_is_named() {
        for (arch, registers, shared, blocks, limit) in [
            ("gfx90a", 64, 0, 8, "wave slots"),
            ("gfx90a", 65, 0, 7, "vector registers"),
            ("gfx1100", 97, 0, 6, "vector registers"),
            ("gfx942", 8, 32769, 1, "shared memory"),
            ("gfx940", 65, 0, 7, "vector registers"),
            ("gfx9-4-generic", 65, 0, 7, "vector registers"),
            ("gfx11-generic", 97, 0, 4, "vector registers"),
            // 25,601 bytes take 26,112 before gfx10.3, and 26,624 from then on.
            ("gfx1010", 8, 25_601, 5, "shared memory"),
            ("gfx1030", 8, 25_601, 4, "shared memory"),
            ("gfx1201", 8, 25_601, 4, "shared memory"),
            ("sm_90", 33, 0, 6, "vector registers"),
            ("sm_90", 8, 49152, 4, "shared memory"),
        ] {
            let fit = occupancy(arch, registers, shared, &[]).fit;
            assert_eq!(
                (fit.blocks, fit.limited_by),
                (blocks, limit),
                "{arch} {registers} {shared}"
            );
        }
    }

    #[test]
    fn only_blocks_of_several_waves_need_a_barrier() {
        for (arch, expected) in [("gfx908", [40, 16, 13]), ("gfx1010", [80, 32, 26])] {
            let fits = occupancy(arch, 8, 0, &[]).by_block_size;
            assert_eq!([0, 1, 2].map(|index| fits[index].blocks), expected, "{arch}");
            assert_eq!(fits[1].limited_by, "barriers");
        }
    }

    #[test]
    fn in_compute_unit_mode_a_block_has_half_a_work_group_processor() {
        let kernel = Metadata {
            registers: Some(8),
            work_group_processor_mode: Some(false),
            ..Metadata::default()
        };
        let gfx1100 = Architecture::of("gfx1100").unwrap();
        let found = Occupancy::new(gfx1100, &kernel, 256, 20_000, &[]).unwrap();
        assert_eq!((&*found.unit, found.max_waves, found.fit.blocks), ("compute unit", 32, 3));
    }

    #[test]
    fn a_difference_is_explained_only_if_the_explanation_reproduces_it() {
        assert_eq!(occupancy("gfx1100", 8, 32768, &[(256, 4)]).difference, None);
        assert_eq!(
            occupancy("gfx1100", 8, 32768, &[(256, 2)]).difference.as_deref(),
            Some(DEPARTURES[1].0)
        );
        assert!(
            occupancy("gfx1100", 8, 32768, &[(256, 3)])
                .difference
                .unwrap()
                .contains("no known reason")
        );
    }
}
