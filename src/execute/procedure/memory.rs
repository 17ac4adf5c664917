//! Whether memory holds what was put in it: by kind, from a pool, and across GPUs.

use crate::device::gpu::{Allocation, Gpu};
use crate::device::{Function, Launch, Memory, MemoryKind, POISON};
use crate::execute::buffer::pack;
use crate::execute::{Check, Execution, Stop};
use crate::text;

/// More than a page, and not a whole number of them.
const KIND_BYTES: usize = (64 << 10) + 4;
const POOL_ROUNDS: u32 = 24;
const MAX_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Aspect {
    Allocation,
    Grain,
    Copy,
    Fill,
    Visibility,
    Advice,
    Prefetch,
}

/// Words that differ from each other, and from those of any other seed.
fn words(bytes: usize, seed: u32) -> Vec<u8> {
    (0..bytes as u32 / 4)
        .flat_map(|index| index.wrapping_mul(0x9e37_79b1).wrapping_add(seed).to_le_bytes())
        .collect()
}

fn contents(memory: &Allocation) -> Result<Vec<u8>, Stop> {
    let mut bytes = vec![0; memory.size()];
    memory.read(0, &mut bytes)?;
    Ok(bytes)
}

fn compare(name: &str, expected: &[u8], observed: &[u8]) -> Check {
    let all = format!("all {} intact", text::exact_size(expected.len() as u64));
    if expected == observed {
        return Check::equal(name, &all, &all);
    }
    let mut wrong =
        expected.iter().zip(observed).enumerate().filter(|(_, (a, b))| a != b).map(|(at, _)| at);
    let (first, zeroed) = (
        wrong.next().unwrap_or(0),
        if observed.iter().all(|byte| *byte == 0) { ", all zero" } else { "" },
    );
    Check::new(
        name,
        false,
        all,
        format!("{} wrong from offset {first}{zeroed}", text::count(wrong.count() + 1, "byte")),
    )
}

/// Has the kernel add one to each word, so that the words of seed `n` become those of `n + 1`.
fn increment(function: &dyn Function, memory: &Allocation) -> Result<(), Stop> {
    function.launch(
        &Launch::linear(4, 256, 0),
        &pack(&[memory.address()], &[memory.size() as u32 / 4]),
    )?;
    Ok(())
}

fn filled(gpu: &Gpu, kind: MemoryKind, bytes: usize, seed: u32) -> Result<Allocation, Stop> {
    let mut memory = gpu.allocate_afresh(kind, bytes)?;
    memory.write(0, &words(bytes, seed))?;
    Ok(memory)
}

impl Execution<'_> {
    fn size(&self) -> Result<usize, Stop> {
        let bytes = self.axis("bytes").map(|bytes: usize| bytes / 4 * 4)?;
        let refusal =
            || Stop::Error(format!("bytes must be from 4 to {}", text::size(MAX_BYTES as u64)));
        (4..=MAX_BYTES).contains(&bytes).then_some(bytes).ok_or_else(refusal)
    }

    pub(super) fn memory_kinds(&mut self) -> Result<(), Stop> {
        let (gpu, kind, (function, _)) =
            (self.gpu()?, self.axis::<MemoryKind>("memory")?, self.load()?);
        let mut memory = filled(gpu, kind, KIND_BYTES, 1)?;
        let (is_fine, grain) =
            (memory.is_fine_grained(), |fine| if fine { "fine" } else { "coarse" });
        is_fine.into_iter().for_each(|fine| self.outcome.measure("grain", grain(fine)));
        memory.require_grain()?;

        let holds = |name, memory: &Allocation, seed| {
            Ok::<_, Stop>(compare(name, &words(KIND_BYTES, seed), &contents(memory)?))
        };
        let checks = match self.axis("check")? {
            Aspect::Allocation => vec![
                Check::equal("address modulo 256", 0, memory.address() % 256),
                holds("written and read by the host", &memory, 1)?,
            ],
            Aspect::Grain => {
                let is_fine = is_fine.ok_or_else(|| {
                    Stop::Skip("this runtime does not tell the grain of this memory".into())
                })?;
                vec![Check::equal("grain", grain(kind.is_fine_grained()), grain(is_fine))]
            }
            Aspect::Copy => {
                let mut other = filled(gpu, MemoryKind::Device, KIND_BYTES, 2)?;
                other.copy_from(&memory)?;
                memory.copy_from(&filled(gpu, MemoryKind::Device, KIND_BYTES, 3)?)?;
                vec![
                    holds("copied to device memory", &other, 1)?,
                    holds("copied from device memory", &memory, 3)?,
                ]
            }
            Aspect::Fill => {
                memory.fill(0x5a)?;
                vec![compare("filled by the runtime", &vec![0x5a; KIND_BYTES], &contents(&memory)?)]
            }
            Aspect::Visibility => {
                increment(&*function, &memory)?;
                let first = holds("a kernel's writes, seen by the host", &memory, 2)?;
                memory.write(0, &words(KIND_BYTES, 7))?;
                increment(&*function, &memory)?;
                vec![first, holds("the host's new writes, seen by a kernel", &memory, 8)?]
            }
            Aspect::Advice => {
                let advised = Check::equal(
                    "read-mostly after advising so",
                    true,
                    memory.advise_read_mostly()?,
                );
                increment(&*function, &memory)?;
                vec![advised, holds("written by a kernel all the same", &memory, 2)?]
            }
            Aspect::Prefetch => {
                memory.prefetch(true)?;
                increment(&*function, &memory)?;
                memory.prefetch(false)?;
                vec![holds("to the device, through a kernel, and back", &memory, 2)?]
            }
        };
        self.outcome.checks.extend(checks);
        Ok(())
    }

    /// Each round frees one buffer and takes one of another size while two more stay in use, so
    /// that the allocator keeps releasing and reusing addresses.
    pub(super) fn memory_pool(&mut self) -> Result<(), Stop> {
        let (gpu, bytes, (function, _)) = (self.gpu()?, self.size()?, self.load()?);
        let is_pooled = self.axis::<String>("allocator")? == "pool";
        let (mut live, mut wrong) = (std::collections::VecDeque::new(), Vec::new());
        for round in 0..POOL_ROUNDS + 2 {
            if round < POOL_ROUNDS {
                let size = (bytes >> (round % 3)).next_multiple_of(4);
                let mut memory = if is_pooled {
                    gpu.allocate_in_order(size)
                } else {
                    gpu.allocate_afresh(MemoryKind::Device, size)
                }?;
                memory.write(0, &words(size, round * 2))?;
                increment(&*function, &memory)?;
                live.push_back((round, memory));
            }
            if let Some((born, memory)) = live.pop_front_if(|_| round >= 2) {
                let check = compare(
                    &format!("round {born}"),
                    &words(memory.size(), born * 2 + 1),
                    &contents(&memory)?,
                );
                wrong.extend((!check.passed).then_some(check));
            }
        }
        self.outcome.checks.push(Check::equal(
            "rounds intact",
            POOL_ROUNDS as usize,
            POOL_ROUNDS as usize - wrong.len(),
        ));
        self.outcome.checks.extend(wrong.into_iter().take(3));
        Ok(())
    }

    pub(super) fn peer_copy(&mut self) -> Result<(), Stop> {
        let (gpu, bytes, peer) = (self.gpu()?, self.size()?, self.axis::<u16>("to")?);
        let (is_own, directly) =
            (peer == self.device.info().id.index, self.axis::<String>("route")? == "direct");
        if peer >= gpu.count()? {
            return Err(Stop::Skip(format!("this runtime has no GPU {peer}")));
        }
        if directly && (is_own || !gpu.can_access(peer)?) {
            return Err(Stop::Skip(if is_own {
                "a GPU is not its own peer".into()
            } else {
                format!("this GPU has no direct access to GPU {peer}")
            }));
        }
        // A kernel writes it, so that the copy has to find data that may still be in a cache.
        let source = filled(gpu, MemoryKind::Device, bytes, peer.into())?;
        increment(&*self.load()?.0, &source)?;
        self.tainted = true;
        let arrived = gpu.send_to(peer, &source, directly, POISON)?;
        self.outcome.checks.push(compare(
            &format!("copied to GPU {peer}"),
            &words(bytes, u32::from(peer) + 1),
            &arrived,
        ));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_copy_says_where_and_whether_it_is_zeroed() {
        assert!(compare("copy", &words(64, 1), &words(64, 1)).passed);
        assert_eq!(compare("copy", &[1, 2, 3], &[1, 9, 9]).observed, "2 bytes wrong from offset 1");
        assert_eq!(
            compare("copy", &[1, 2], &[0, 0]).observed,
            "2 bytes wrong from offset 0, all zero"
        );
    }
}
