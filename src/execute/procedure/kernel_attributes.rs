//! Queries a kernel's attributes, with valid arguments and with invalid ones.

use crate::Value;
use crate::device::command::{AttributeQuery, QueryApi, Question};
use crate::device::{Attribute, ErrorCode};
use crate::execute::Stop;
use crate::execute::runner::{Runner, kernel_id};
use crate::scenario::recipe::{Action, ExpectedError, Query, Recipe};

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Topic {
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

enum Answer {
    Is(u64),
    Meets(String),
    Refusal(ErrorCode),
}

/// The scenario's first kernel has no shared memory. Its second reverses an array through this much.
const STATIC_BYTES: u64 = 64 * 4;

impl Runner<'_> {
    pub(super) fn kernel_attributes(&mut self) -> Result<Vec<Recipe>, Stop> {
        let topic: Topic = self.axis("check")?;
        let api = self.axis("api")?;
        let meets = |condition: &str| Answer::Meets(condition.into());
        let (attribute, answer) = match topic {
            Topic::BinaryVersion => {
                let version =
                    self.property("compute_major")? * 10 + self.property("compute_minor")?;
                (Attribute::BINARY_VERSION, Answer::Is(version))
            }
            Topic::CacheMode => (Attribute::CACHE_MODE, meets("answer == 0 || answer == 1")),
            Topic::MaxThreads => {
                (Attribute::MAX_THREADS, Answer::Is(self.property("max_threads_per_block")?))
            }
            Topic::Registers => (Attribute::REGISTERS, meets("answer >= 0")),
            Topic::PtxVersion => (Attribute::PTX_VERSION, meets("answer > 0")),
            Topic::StaticShared => (Attribute::STATIC_SHARED, Answer::Is(STATIC_BYTES)),
            Topic::MaxDynamicShared => (
                Attribute::MAX_DYNAMIC_SHARED,
                meets(&format!("answer > {}", self.room_beside_static_shared(api)?)),
            ),
            Topic::NullResult => {
                (Attribute::MAX_THREADS, Answer::Refusal(ErrorCode::INVALID_VALUE))
            }
            Topic::BadAttribute => (Attribute(-1), Answer::Refusal(ErrorCode::INVALID_VALUE)),
            Topic::NullKernel => {
                (Attribute::MAX_THREADS, Answer::Refusal(ErrorCode::INVALID_HANDLE))
            }
        };
        let kernel = self.kernel_name(usize::from(topic == Topic::StaticShared))?;
        let query = Query::KernelAttribute {
            api,
            kernel: (topic != Topic::NullKernel).then_some(kernel),
            attribute,
            null_result: topic == Topic::NullResult,
        };
        let (expect, holds, error) = match answer {
            Answer::Is(number) => (Some(self.expression(&number.to_string())?), None, None),
            Answer::Meets(condition) => (None, Some(self.expression(&condition)?), None),
            Answer::Refusal(code) => (None, None, Some(ExpectedError::Exactly(code))),
        };
        let recipe = self.one_step(topic.into(), Action::Query { query, expect, holds }, error);
        Ok(vec![self.judge_by(recipe)?])
    }

    fn room_beside_static_shared(&mut self, api: QueryApi) -> Result<Value, Stop> {
        let name = self.kernel_name(1)?.text;
        let kernel =
            self.programs.device.as_ref().map(|program| kernel_id(program, &name)).transpose()?;
        let query = AttributeQuery {
            api,
            kernel,
            attribute: Attribute::MAX_DYNAMIC_SHARED,
            null_result: false,
        };
        let room = self.device.ask(&Question::KernelAttribute(query))?;
        self.measure("beside_static_shared", room.clone());
        Ok(room)
    }
}
