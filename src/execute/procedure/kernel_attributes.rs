//! Asks for a kernel's attributes, rightly and wrongly.

use super::answer;
use crate::Value;
use crate::device::ErrorCode;
use crate::device::gpu::Attribute;
use crate::execute::{Check, Execution, Stop};

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Question {
    BinaryVersion,
    CacheMode,
    MaxThreads,
    Registers,
    PtxVersion,
    StaticShared,
    MaxDynamicShared,
    NullResult,
    BadAttribute,
    NullKernel,
}

/// The array that the second kernel reverses through.
const STATIC_BYTES: i32 = 64 * 4;

impl Execution<'_> {
    pub(super) fn kernel_attributes(&mut self) -> Result<(), Stop> {
        let question: Question = self.axis("check")?;
        let ((program, adding), (_, reversing)) = (self.kernel(0)?, self.kernel(1)?);
        let query = self.gpu()?.query(self.axis("api")?, program)?;
        self.load()?;

        let (name, adding) = (&question.to_string(), Some(adding.symbol.as_str()));
        let ask = |attribute, symbol| {
            // No attribute checked here is negative, so a call that writes nothing is noticed.
            let mut value = i32::MIN;
            query.ask(Some(&mut value), attribute, symbol).map(|()| value)
        };
        let within = |attribute, range: std::ops::RangeInclusive<i32>, wording: &str| {
            ask(attribute, adding)
                .map(|value| Check::new(name, range.contains(&value), wording, value))
        };
        let refused = |result, code: ErrorCode| {
            answer(result).map(|answer| Check::equal(name, code.to_string(), answer))
        };
        let check = match question {
            Question::BinaryVersion => {
                let version =
                    self.property("compute_major")? * 10 + self.property("compute_minor")?;
                Check::equal(name, version as i32, ask(Attribute::BINARY_VERSION, adding)?)
            }
            Question::CacheMode => within(Attribute::CACHE_MODE, 0..=1, "0 or 1")?,
            Question::MaxThreads => Check::equal(
                name,
                self.property("max_threads_per_block")? as i32,
                ask(Attribute::MAX_THREADS, adding)?,
            ),
            Question::Registers => within(Attribute::REGISTERS, 0..=i32::MAX, "at least 0")?,
            Question::PtxVersion => within(Attribute::PTX_VERSION, 1..=i32::MAX, "above 0")?,
            Question::StaticShared => Check::equal(
                name,
                STATIC_BYTES,
                ask(Attribute::STATIC_SHARED, Some(&reversing.symbol))?,
            ),
            Question::MaxDynamicShared => {
                let with_static = ask(Attribute::MAX_DYNAMIC_SHARED, Some(&reversing.symbol))?;
                self.outcome.measure("beside_static_shared", Value::Int(with_static.into()));
                within(
                    Attribute::MAX_DYNAMIC_SHARED,
                    with_static.saturating_add(1)..=i32::MAX,
                    &format!("above {with_static}"),
                )?
            }
            Question::NullResult => {
                refused(query.ask(None, Attribute::MAX_THREADS, adding), ErrorCode::INVALID_VALUE)?
            }
            Question::BadAttribute => {
                refused(ask(Attribute(-1), adding).map(drop), ErrorCode::INVALID_VALUE)?
            }
            Question::NullKernel => {
                refused(ask(Attribute::MAX_THREADS, None).map(drop), ErrorCode::INVALID_HANDLE)?
            }
        };
        self.outcome.checks.push(check);
        Ok(query.unload()?)
    }
}
