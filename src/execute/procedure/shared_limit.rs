//! Finds the most dynamic shared memory that really works.

use super::answer;
use super::search::search;
use crate::device::{DeviceError, Function, KernelAttributes, Launch, MemoryKind};
use crate::execute::buffer::{Guarded, pack};
use crate::execute::{Check, Execution, Progress, Stop};

const THREADS: u32 = 256;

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
            let found = u64::from(limit.size);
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
            largest = largest.max(limit.size);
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
