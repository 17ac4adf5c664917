//! The errors that a device returns.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text;
use crate::vendor::CallError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DeviceError {
    #[error(transparent)]
    Call(#[from] CallError),
    /// The device does not have what was asked for.
    #[error("{0}")]
    Unsupported(String),
    /// hipscope would not pass the request on.
    #[error("{0}")]
    Refused(String),
    /// A kernel was caught breaking a rule.
    #[error("{0}")]
    Violation(String),
    /// A kernel went wrong, and the runtime cannot be trusted again.
    #[error("the kernel faulted: {0}")]
    Fault(CallError),
}

impl DeviceError {
    /// Whether the device or its runtime simply lacks something, which makes a case a skip.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Unsupported(_) | Self::Call(CallError::Missing(_)))
            || self.code() == Some(ErrorCode::NOT_SUPPORTED)
    }

    /// For an error from waiting for the device, where a failed call means that a kernel faulted.
    #[must_use]
    pub fn into_fault(self) -> Self {
        match self {
            Self::Call(error) => Self::Fault(error),
            other => other,
        }
    }

    /// The status with which a call was turned down.
    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Call(CallError::Failed { code, .. }) => Some(ErrorCode(*code)),
            _ => None,
        }
    }
}

/// A runtime's status code. It is not an enum, because newer runtimes add codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorCode(pub i32);

/// HIP's names, without their prefix. CUDA uses the same numbers, except for `InvalidClusterSize`.
pub(super) const NAMES: &[(i32, &str)] = &[
    (1, "InvalidValue"),
    (2, "OutOfMemory"),
    (9, "InvalidConfiguration"),
    (12, "InvalidPitchValue"),
    (98, "InvalidDeviceFunction"),
    (101, "InvalidDevice"),
    (400, "InvalidHandle"),
    (401, "IllegalState"),
    (500, "NotFound"),
    (600, "NotReady"),
    (701, "LaunchOutOfResources"),
    (719, "LaunchFailure"),
    (720, "CooperativeLaunchTooLarge"),
    (801, "NotSupported"),
    (900, "StreamCaptureUnsupported"),
    (901, "StreamCaptureInvalidated"),
    (902, "StreamCaptureMerge"),
    (903, "StreamCaptureUnmatched"),
    (904, "StreamCaptureUnjoined"),
    (905, "StreamCaptureIsolation"),
    (906, "StreamCaptureImplicit"),
    (907, "CapturedEvent"),
    (912, "InvalidClusterSize"),
    (999, "Unknown"),
    (1054, "InvalidClusterSize"),
];

impl ErrorCode {
    pub const INVALID_VALUE: Self = Self(1);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
    pub const NOT_SUPPORTED: Self = Self(801);

    /// Whether both mean the same, on whichever runtime.
    pub fn is(self, other: Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match NAMES.iter().find(|(code, _)| *code == self.0) {
            Some((_, name)) => f.write_str(name),
            None => write!(f, "error {}", self.0),
        }
    }
}

impl FromStr for ErrorCode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let bare =
            name.trim_start_matches("hipError").trim_start_matches("CUDA_ERROR_").replace('_', "");
        let known = NAMES.iter().find(|(_, known)| known.eq_ignore_ascii_case(&bare));
        known
            .map(|(code, _)| Self(*code))
            .ok_or_else(|| text::unknown("error", name, NAMES.iter().map(|(_, name)| name)))
    }
}
