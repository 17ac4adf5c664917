//! hipRTC and NVRTC, which differ in little but their names.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use super::{BuildError, Header, log};
use crate::vendor::{CallError, c_string, entry_points, text_of};

type Handle = *mut c_void;
type Strings = *const *const c_char;

entry_points! {
    pub struct Rtc {
        safe fn version(major: &mut c_int, minor: &mut c_int) = "hiprtcVersion" | "nvrtcVersion";
        unsafe fn create(program: &mut Handle, source: *const c_char, name: *const c_char, count: c_int, headers: Strings, names: Strings) = "hiprtcCreateProgram" | "nvrtcCreateProgram";
        unsafe fn destroy(program: &mut Handle) = "hiprtcDestroyProgram" | "nvrtcDestroyProgram";
        unsafe fn add_name(program: Handle, name: *const c_char) = "hiprtcAddNameExpression" | "nvrtcAddNameExpression";
        unsafe fn run(program: Handle, count: c_int, options: Strings) = "hiprtcCompileProgram" | "nvrtcCompileProgram";
        unsafe fn lowered_name(program: Handle, name: *const c_char, lowered: &mut *const c_char) = "hiprtcGetLoweredName" | "nvrtcGetLoweredName";
        unsafe fn log_size(program: Handle, size: &mut usize) = "hiprtcGetProgramLogSize" | "nvrtcGetProgramLogSize";
        unsafe fn log(program: Handle, log: *mut u8) = "hiprtcGetProgramLog" | "nvrtcGetProgramLog";
        unsafe fn code_size(program: Handle, size: &mut usize) = "hiprtcGetCodeSize" | "nvrtcGetCUBINSize";
        unsafe fn code(program: Handle, code: *mut u8) = "hiprtcGetCode" | "nvrtcGetCUBIN";
        unsafe fn ptx_size(program: Handle, size: &mut usize) = "nvrtcGetPTXSize";
        unsafe fn ptx(program: Handle, ptx: *mut u8) = "nvrtcGetPTX";
        safe fn arch_count(count: &mut c_int) = "nvrtcGetNumSupportedArchs";
        unsafe fn archs(archs: *mut c_int) = "nvrtcGetSupportedArchs";
    }
}

pub struct Compiled {
    pub code: Vec<u8>,
    pub log: String,
    /// Empty on AMD.
    pub ptx: String,
    /// The symbol of each kernel that was asked for.
    pub symbols: Vec<String>,
}

impl From<CallError> for BuildError {
    fn from(error: CallError) -> Self {
        Self::Toolchain(error.to_string())
    }
}

impl Rtc {
    fn status_name(&self, code: i32) -> String {
        let name = match code {
            2 => "PROGRAM_CREATION_FAILURE",
            3 => "INVALID_INPUT",
            5 => "INVALID_OPTION",
            6 => "COMPILATION",
            7 => "BUILTIN_OPERATION_FAILURE",
            10 => "NAME_EXPRESSION_NOT_VALID",
            11 => "INTERNAL_ERROR",
            _ => "an error",
        };
        name.into()
    }

    pub fn release(&self) -> Result<(c_int, c_int), CallError> {
        let (mut major, mut minor) = (0, 0);
        self.version(&mut major, &mut minor).map(|()| (major, minor))
    }

    /// The targets that NVRTC knows.
    pub fn nvidia_targets(&self) -> Result<Vec<String>, CallError> {
        let mut count = 0;
        self.arch_count(&mut count)?;
        let mut archs = vec![0; count as usize];
        // SAFETY: the buffer has the length that NVRTC just gave.
        unsafe { self.archs(archs.as_mut_ptr()) }?;
        Ok(archs.iter().map(|arch| format!("sm_{arch}")).collect())
    }

    pub fn compile(
        &self,
        source: &str,
        headers: &[Header],
        options: &[String],
        kernels: &[String],
    ) -> Result<Compiled, BuildError> {
        let source = c_string(source);
        let header_texts = CStrings::new(headers.iter().map(|header| header.text.as_str()));
        let header_names = CStrings::new(headers.iter().map(|header| header.name.as_str()));
        let mut handle = ptr::null_mut();
        // SAFETY: every string is NUL-terminated, and both lists have the length that is given.
        unsafe {
            self.create(
                &mut handle,
                source.as_ptr(),
                c"kernel".as_ptr(),
                header_texts.count(),
                header_texts.as_ptr(),
                header_names.as_ptr(),
            )
        }?;
        let program = Program { rtc: self, handle };

        let names: Vec<_> = kernels.iter().map(|name| c_string(name)).collect();
        for name in &names {
            // SAFETY: the program is alive and the name NUL-terminated.
            unsafe { self.add_name(handle, name.as_ptr()) }?;
        }
        let options = CStrings::new(options.iter().map(String::as_str));
        // SAFETY: the list holds that many NUL-terminated strings, which outlive the call.
        let status = unsafe { self.run(handle, options.count(), options.as_ptr()) };

        let log = log::read(&program.fetch(Self::log_size, Self::log)?[..])?;
        let rejected = |error: CallError| BuildError::Rejected {
            log: if log.is_empty() { error.to_string() } else { log.clone() },
        };
        status.map_err(rejected)?;
        Ok(Compiled {
            symbols: names
                .iter()
                .map(|name| program.symbol(name))
                .collect::<Result<_, _>>()
                .map_err(rejected)?,
            code: program.fetch(Self::code_size, Self::code)?,
            ptx: String::from_utf8_lossy(
                &program.fetch(Self::ptx_size, Self::ptx).unwrap_or_default(),
            )
            .into(),
            log,
        })
    }
}

/// A list of strings as C takes it.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let owners: Vec<_> = texts.map(c_string).collect();
        Self { pointers: owners.iter().map(|text| text.as_ptr()).collect(), _owners: owners }
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn as_ptr(&self) -> Strings {
        self.pointers.as_ptr()
    }
}

struct Program<'a> {
    rtc: &'a Rtc,
    handle: Handle,
}

impl Program<'_> {
    /// Reads one of the outputs that come as a pair of calls, for the size and then the bytes.
    fn fetch(
        &self,
        size_of: unsafe fn(&Rtc, Handle, &mut usize) -> Result<(), CallError>,
        copy: unsafe fn(&Rtc, Handle, *mut u8) -> Result<(), CallError>,
    ) -> Result<Vec<u8>, CallError> {
        let mut size = 0;
        // SAFETY: the program is alive.
        unsafe { size_of(self.rtc, self.handle, &mut size) }?;
        // Releases disagree on whether a log's size counts its NUL.
        let mut bytes = vec![0; size + 1];
        if size > 0 {
            // SAFETY: the buffer is at least as long as the compiler said.
            unsafe { copy(self.rtc, self.handle, bytes.as_mut_ptr()) }?;
        }
        bytes.truncate(size);
        Ok(bytes)
    }

    fn symbol(&self, name: &CString) -> Result<String, CallError> {
        let mut lowered = ptr::null();
        // SAFETY: the program is alive, and owns the returned string until after it is copied.
        unsafe {
            self.rtc.lowered_name(self.handle, name.as_ptr(), &mut lowered)?;
            Ok(text_of(lowered).unwrap_or_default())
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle came from `create` and is not used again.
        let _ = unsafe { self.rtc.destroy(&mut self.handle) };
    }
}
