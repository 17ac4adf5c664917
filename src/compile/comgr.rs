//! AMD's code object manager, for its list of targets and its disassembler.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use crate::vendor::{Backend, CallError, Library, c_string, entry_points, text_of};

/// What comes before a target in the full name of an instruction set.
pub const TRIPLE: &str = "amdgcn-amd-amdhsa--";

type Read = extern "C" fn(u64, *mut u8, u64, &mut Decoding<'_>) -> u64;
type Print = extern "C" fn(*const c_char, &mut Decoding<'_>);
type Annotate = extern "C" fn(u64, *mut c_void);

entry_points! {
    pub struct Comgr {
        safe fn isa_count(count: &mut usize) = "amd_comgr_get_isa_count";
        safe fn isa_name(index: usize, name: &mut *const c_char) = "amd_comgr_get_isa_name";
        unsafe fn isa_metadata(isa: *const c_char, node: &mut u64) = "amd_comgr_get_isa_metadata";
        unsafe fn destroy_metadata(node: u64) = "amd_comgr_destroy_metadata";
        unsafe fn create_disassembler(isa: *const c_char, read: Read, print: Print, annotate: Annotate, info: &mut u64) = "amd_comgr_create_disassembly_info";
        unsafe fn disassemble(info: u64, address: u64, decoding: &mut Decoding<'_>, size: &mut u64) = "amd_comgr_disassemble_instruction";
        unsafe fn destroy_disassembler(info: u64) = "amd_comgr_destroy_disassembly_info";
    }
}

impl Comgr {
    pub fn new(library: &Library) -> Self {
        Self::resolve(library, Backend::Hip)
    }

    fn status_name(&self, _code: i32) -> String {
        "an error".into()
    }

    pub fn targets(&self) -> Vec<String> {
        let mut count = 0;
        let _ = self.isa_count(&mut count);
        let name = |index| {
            let mut name = ptr::null();
            self.isa_name(index, &mut name).ok()?;
            // SAFETY: comgr returns a static string.
            Some(unsafe { text_of(name) }?.strip_prefix(TRIPLE)?.to_owned())
        };
        (0..count).filter_map(name).collect()
    }

    /// Whether the compiler knows this target with these features. An unknown one crashes hipRTC.
    pub fn knows(&self, target: &str) -> bool {
        let (isa, mut node) = (c_string(&format!("{TRIPLE}{target}")), 0);
        // SAFETY: the name is NUL-terminated, and the node is destroyed only if it was created.
        unsafe {
            self.isa_metadata(isa.as_ptr(), &mut node).and_then(|()| self.destroy_metadata(node))
        }
        .is_ok()
    }

    pub fn disassembler(&self, isa: &str) -> Result<Disassembler<'_>, CallError> {
        let (isa, mut info): (CString, _) = (c_string(isa), 0);
        // SAFETY: the name is NUL-terminated, and the callbacks have the types that comgr calls.
        unsafe { self.create_disassembler(isa.as_ptr(), read, print, annotate, &mut info) }?;
        Ok(Disassembler { comgr: self, info })
    }
}

pub struct Disassembler<'a> {
    comgr: &'a Comgr,
    info: u64,
}

impl Disassembler<'_> {
    /// Each instruction, after its offset in `code`.
    pub fn decode(&self, code: &[u8]) -> Vec<(u64, String)> {
        let (mut instructions, mut address) = (Vec::new(), 0);
        while address < code.len() as u64 {
            let (mut decoding, mut size) = (Decoding { code, instruction: None }, 0);
            // SAFETY: `info` is alive, and the callbacks expect exactly this state.
            let decoded =
                unsafe { self.comgr.disassemble(self.info, address, &mut decoding, &mut size) };
            let instruction = decoding.instruction.filter(|_| decoded.is_ok());
            instructions.push((address, instruction.unwrap_or_else(|| "; not decoded".into())));
            // Instructions are whole 32-bit words.
            address += size.max(4);
        }
        instructions
    }
}

impl Drop for Disassembler<'_> {
    fn drop(&mut self) {
        // SAFETY: `info` came from `create_disassembler` and is not used again.
        let _ = unsafe { self.comgr.destroy_disassembler(self.info) };
    }
}

pub struct Decoding<'a> {
    code: &'a [u8],
    instruction: Option<String>,
}

extern "C" fn read(from: u64, to: *mut u8, size: u64, decoding: &mut Decoding<'_>) -> u64 {
    let rest = decoding.code.get(from as usize..).unwrap_or_default();
    let size = rest.len().min(size as usize);
    // SAFETY: comgr's buffer has room for the size that it asked for.
    unsafe { ptr::copy_nonoverlapping(rest.as_ptr(), to, size) };
    size as u64
}

extern "C" fn print(instruction: *const c_char, decoding: &mut Decoding<'_>) {
    // SAFETY: comgr passes a NUL-terminated string.
    decoding.instruction = unsafe { text_of(instruction) }.map(|text| text.trim().to_owned());
}

extern "C" fn annotate(_address: u64, _decoding: *mut c_void) {}
