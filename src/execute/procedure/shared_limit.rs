//! Finds the most dynamic shared memory that really works.

use super::answer;
use crate::device::{DeviceError, Function, KernelAttributes, Launch, MemoryKind};
use crate::execute::buffer::{Guarded, pack};
use crate::execute::{Check, Execution, Progress, Stop};

const THREADS: u32 = 256;
/// Far beyond any GPU, so that the search ends even if nothing is ever refused.
const CEILING: u32 = 16 << 20;

/// The largest size that works, and what happens at one byte more.
struct Limit {
    bytes: u32,
    beyond: String,
}

impl Execution<'_> {
    pub(super) fn shared_limit(&mut self) -> Result<(), Stop> {
        let (function, attributes) = self.load()?;
        let usual = self.property("max_shared_per_block")?;
        let raised = self.device.info().shared_limit().unwrap_or(usual);
        self.outcome.measure("claimed_per_block", usual);
        self.outcome.measure("claimed_with_opt_in", raised);
        self.outcome.measure("claimed_by_kernel", attributes.max_dynamic_shared);

        let mut largest = 0;
        // Opting in cannot be undone, so it comes second.
        for (name, opt_in, claimed) in
            [("without_opt_in", false, usual), ("with_opt_in", true, raised)]
        {
            let limit = search(|bytes| self.attempt(&*function, &attributes, bytes, opt_in))?;
            let found = u64::from(limit.bytes);
            self.outcome.measure(name, found);
            self.outcome.measure(&format!("one_more_{name}"), limit.beyond.as_str());
            self.outcome.checks.push(Check::equal(
                &format!("bytes {}", name.replace('_', " ").replace("opt in", "opt-in")),
                claimed.saturating_sub(attributes.static_shared),
                found,
            ));
            if !opt_in {
                self.outcome.checks.push(Check::equal(
                    "bytes by the kernel's attribute",
                    attributes.max_dynamic_shared,
                    found,
                ));
            }
            largest = largest.max(limit.bytes);
        }
        self.outcome.measure("max_dynamic_shared", u64::from(largest));
        self.outcome.shared = self.shared_use(&attributes, largest);
        Ok(())
    }

    /// `None` if every one of `bytes` bytes went through shared memory intact, or else what happened.
    fn attempt(
        &self,
        function: &dyn Function,
        attributes: &KernelAttributes,
        bytes: u32,
        opt_in: bool,
    ) -> Result<Option<String>, Stop> {
        self.shared_use(attributes, bytes)
            .into_iter()
            .for_each(|trying| (self.report)(Progress::Trying(trying)));
        let out = Guarded::new(self.device, MemoryKind::Device, bytes as usize, None, 0)?;
        let allowed = if opt_in { function.allow_dynamic_shared(bytes) } else { Ok(()) };
        match allowed.and_then(|()| {
            function.launch(&Launch::linear(1, THREADS, bytes), &pack(&[out.address()], &[bytes]))
        }) {
            Ok(_) => {
                // As `shared-limit.hip` fills it.
                let words = (1_u32..).flat_map(|word| word.wrapping_mul(0x9e37_79b1).to_le_bytes());
                Ok((!out.contents()?.into_iter().eq(words.take(bytes as usize)))
                    .then(|| "wrong data".into()))
            }
            Err(DeviceError::Refused(why)) => Ok(Some(why)),
            refusal => Ok(Some(answer(refusal)?)),
        }
    }
}

/// Doubles until something fails, then halves the gap. It takes no claim into account.
fn search(attempt: impl Fn(u32) -> Result<Option<String>, Stop>) -> Result<Limit, Stop> {
    let (mut works, mut fails) = (0, None);
    loop {
        let next = match fails {
            Some((bytes, beyond)) if bytes == works + 1 => {
                return Ok(Limit { bytes: works, beyond });
            }
            Some((bytes, _)) => u32::midpoint(works, bytes),
            None if works >= CEILING => {
                return Ok(Limit { bytes: works, beyond: "not tried".into() });
            }
            None => (works * 2).max(1024),
        };
        match attempt(next)? {
            None => works = next,
            Some(failure) => fails = Some((next, failure)),
        }
    }
}
