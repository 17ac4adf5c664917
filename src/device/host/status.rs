//! The statuses with which the host turns a call down, numbered as HIP and CUDA number them.

use crate::device::{DeviceError, ErrorCode, Result};
use crate::vendor::CallError;

pub const INVALID_VALUE: ErrorCode = ErrorCode::INVALID_VALUE;
pub const OUT_OF_MEMORY: ErrorCode = ErrorCode(2);
pub const INVALID_PITCH: ErrorCode = ErrorCode(12);
pub const ILLEGAL_STATE: ErrorCode = ErrorCode(401);
pub const COOPERATIVE_TOO_LARGE: ErrorCode = ErrorCode(720);
pub const CAPTURE_UNSUPPORTED: ErrorCode = ErrorCode(900);
pub const CAPTURE_INVALIDATED: ErrorCode = ErrorCode(901);
pub const CAPTURE_UNMATCHED: ErrorCode = ErrorCode(903);
pub const CAPTURE_UNJOINED: ErrorCode = ErrorCode(904);
pub const CAPTURE_ISOLATION: ErrorCode = ErrorCode(905);
pub const CAPTURE_IMPLICIT: ErrorCode = ErrorCode(906);
pub const CAPTURED_EVENT: ErrorCode = ErrorCode(907);

pub fn failure(call: &'static str, code: ErrorCode) -> DeviceError {
    CallError::Failed { call, code: code.0, name: code.to_string() }.into()
}

/// Fails with `InvalidValue` unless the condition holds.
pub fn require(holds: bool, call: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(failure(call, INVALID_VALUE)) }
}

pub fn missing(what: &str) -> DeviceError {
    DeviceError::Refused(format!("this {what} does not exist now"))
}

pub fn refuse_gpu(gpu: Option<u16>) -> Result<()> {
    gpu.map_or(Ok(()), |gpu| Err(DeviceError::Unsupported(format!("the host has no GPU {gpu}"))))
}
