//! Finds the most dynamic shared memory that really works.

use super::Attempt;
use super::search::search;
use crate::device::{Dim, KernelAttributes, Launch, POISON};
use crate::execute::runner::Runner;
use crate::execute::{Check, Progress, Stop};
use crate::scenario::recipe::Recipe;

const THREADS: u32 = 256;
/// `shared-limit.hip` fills word `i` with `i + 1` times this.
const FACTOR: u32 = 0x9e37_79b1;

fn attempt(bytes: &u32, opt_in: bool) -> Attempt<'_> {
    let whole_words = bytes / 4;
    // The last word is written only as far as the size reaches.
    let mut last = [POISON; 4];
    let tail = (bytes % 4) as usize;
    last[..tail].copy_from_slice(&(whole_words + 1).wrapping_mul(FACTOR).to_le_bytes()[..tail]);
    let words = format!("uint((i + 1) * {FACTOR})");
    Attempt {
        name: "launch",
        kernel: 0,
        launch: Launch { grid: Dim::linear(1), block: Dim::linear(THREADS), shared: *bytes },
        opt_in,
        buffer: "out",
        kind: "uint",
        len: bytes.div_ceil(4).into(),
        expect: Some(if tail == 0 {
            words
        } else {
            format!("i < {whole_words} ? {words} : {}", u32::from_le_bytes(last))
        }),
        numbers: std::slice::from_ref(bytes),
    }
}

impl Runner<'_> {
    pub(super) fn shared_limit(&mut self) -> Result<Vec<Recipe>, Stop> {
        self.kernel_name(0)?;
        let attributes = self
            .scope
            .kernel
            .ok_or_else(|| Stop::Error("the procedure has no kernel".into()))?
            .attributes;
        let usual = self.property("max_shared_per_block")?;
        let raised = self.info.shared_limit().unwrap_or(usual);
        self.measure("claimed_per_block", usual);
        self.measure("claimed_with_opt_in", raised);
        self.measure("claimed_by_kernel", attributes.max_dynamic_shared);

        let mut largest = 0;
        let mut decisive = Vec::new();
        for (name, title, opt_in, claimed) in [
            ("without_opt_in", "bytes without opt-in", false, usual),
            ("with_opt_in", "bytes with opt-in", true, raised),
        ] {
            let limit = search(|bytes| self.try_shared(attributes, bytes, opt_in))?;
            let found = u64::from(limit.size);
            let claimed = claimed.saturating_sub(attributes.static_shared);
            self.measure(name, found);
            self.measure(&format!("one_more_{name}"), limit.beyond.as_str());
            self.conclude(Check::equal(title, claimed, found))?;
            if !opt_in {
                self.conclude(Check::equal(
                    "bytes by the kernel's attribute",
                    attributes.max_dynamic_shared,
                    found,
                ))?;
            }
            largest = largest.max(limit.size);

            decisive.push(self.recipe_of(&attempt(&(claimed as u32), opt_in))?);
            // With static shared memory, HIP would not refuse one byte more, but would hand the GPU
            // a launch that it cannot run.
            if attributes.static_shared == 0 {
                decisive.push(self.recipe_of(&Attempt {
                    expect: None,
                    ..attempt(&(claimed as u32 + 1), opt_in)
                })?);
            }
        }
        self.measure("max_dynamic_shared", u64::from(largest));
        self.describe_kernel(attributes, largest);
        Ok(decisive)
    }

    /// `None` if every one of `bytes` bytes went through shared memory intact, or else what happened.
    fn try_shared(
        &mut self,
        attributes: &KernelAttributes,
        bytes: u32,
        opt_in: bool,
    ) -> Result<Option<String>, Stop> {
        if let Some(trying) = self.shared_use(attributes, bytes) {
            (self.report)(Progress::Trying(trying));
        }
        match self.try_out(&attempt(&bytes, opt_in)) {
            // hipscope itself refused the launch, because HIP does not check this limit.
            Err(Stop::Error(why)) if attributes.static_shared > 0 => Ok(Some(why)),
            tried => tried,
        }
    }
}
