//! The functions that a running kernel calls. `host.h` declares them, and `host_hooks.h` calls most.

use std::ffi::{CStr, c_char, c_void};
use std::hash::BuildHasher;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::checker::{AccessKind, Checker, Order, Permission, Subscript};
use super::library::Library;
use super::thread::Running;
use super::wave::{Operation, Wait};

#[repr(C)]
struct Hooks {
    /// For each of the first three kinds of access. They are `None` while nothing is checked.
    plain_access: [Option<extern "C" fn(usize, usize, usize)>; 3],
    strong_access: unsafe extern "C" fn(usize, usize, AccessKind, usize, u64),
    replace: unsafe extern "C" fn(*mut c_void, usize, u64, u64) -> bool,
    fence: extern "C" fn(bool),
    wait: extern "C" fn(Operation, u64, u64, u32, u32, usize) -> u64,
    bad_index: extern "C" fn(&BadIndex<'_>, i64, usize),
    bad_pointer: extern "C" fn(&BadPointer<'_>, usize, usize),
    allocate: extern "C" fn(usize) -> *mut c_void,
    release: unsafe extern "C" fn(*mut c_void, usize),
    may_print: extern "C" fn() -> bool,
    assertion_failed: extern "C" fn(),
}

impl Hooks {
    fn new(is_watched: bool) -> Self {
        Self {
            plain_access: [word_access::<false>, word_access::<true>, bulk_read]
                .map(|hook| is_watched.then_some(hook)),
            strong_access,
            replace,
            fence,
            wait,
            bad_index,
            bad_pointer,
            allocate,
            release,
            may_print,
            assertion_failed,
        }
    }
}

impl Library {
    /// Says whether plain accesses are to be reported. No kernel may be running on another system thread.
    pub fn set_hooks(&self, is_watched: bool) {
        // SAFETY: `host.h` gives the variable this type, and only kernels read it.
        unsafe { (self.hooks as *mut Hooks).write_volatile(Hooks::new(is_watched)) };
    }
}

/// These four are laid out as the undefined-behaviour sanitizer of GCC and Clang lays them out.
#[repr(C)]
struct SourceLocation {
    file: *const c_char,
    line: u32,
    column: u32,
}

#[repr(C)]
struct TypeDescription {
    kind: u16,
    /// For an integer, twice the logarithm of its bits, plus one if it is signed.
    info: u16,
}

#[repr(C)]
struct BadIndex<'a> {
    location: SourceLocation,
    array_type: *const TypeDescription,
    index_type: &'a TypeDescription,
}

#[repr(C)]
struct BadPointer<'a> {
    location: SourceLocation,
    pointee_type: &'a TypeDescription,
    log_alignment: u8,
    /// 0 for a load and 1 for a store. Others bind a reference or name a member.
    check: u8,
}

#[inline(always)]
fn running<'a>() -> Option<&'a Running<'a>> {
    // SAFETY: only the hooks call this.
    unsafe { Running::current() }
}

/// Asks the checker, if there is one that is still watching.
#[inline(always)]
fn with_checker<T>(ask: impl FnOnce(&mut Checker) -> T) -> Option<T> {
    let mut checker = running()?.checker?.borrow_mut();
    if checker.is_watching() { Some(ask(&mut checker)) } else { None }
}

/// Ends the thread if the checker forbids what it is about to do.
#[inline(always)]
fn obey(ask: impl FnOnce(&mut Checker) -> Permission) {
    if with_checker(ask) == Some(Permission::Forbid)
        && let Some(thread) = running()
    {
        thread.kill();
    }
}

/// Tries the short cut in its simplest form, which calls nothing and so needs few registers.
extern "C" fn word_access<const WRITES: bool>(address: usize, bytes: usize, caller: usize) {
    if bytes != 4 || !try_short_cut::<WRITES>(address, 4, caller, Order::Sequential) {
        usual_access::<WRITES>(address, bytes, caller);
    }
}

#[inline(never)]
extern "C" fn usual_access<const WRITES: bool>(address: usize, bytes: usize, caller: usize) {
    if !try_short_cut::<WRITES>(address, bytes, caller, Order::Any) {
        plain_access(address, bytes, plain_kind(WRITES), caller);
    }
}

extern "C" fn bulk_read(address: usize, bytes: usize, caller: usize) {
    plain_access(address, bytes, AccessKind::BulkRead, caller);
}

const fn plain_kind(writes: bool) -> AccessKind {
    if writes { AccessKind::Write } else { AccessKind::Read }
}

#[inline(always)]
fn try_short_cut<const WRITES: bool>(
    address: usize,
    bytes: usize,
    caller: usize,
    order: Order,
) -> bool {
    let Some(checker) = running().and_then(|thread| thread.checker) else { return true };
    checker.borrow_mut().try_usual_access(address, bytes, plain_kind(WRITES), caller, order)
}

#[inline(never)]
extern "C" fn plain_access(address: usize, bytes: usize, kind: AccessKind, caller: usize) {
    let Some(thread) = running().filter(|thread| !thread.owns(address) && bytes > 0) else {
        return;
    };
    // GCC reports a struct's write and then its read before it copies, and no thread may come between.
    if with_checker(|checker| thread.spend(checker.sample_accesses()) && checker.may_switch())
        == Some(true)
    {
        thread.wait(&Wait::new(Operation::Spin, caller));
    }
    obey(|checker| checker.access(address, bytes, kind, caller));
}

/// # Safety
/// Unless a checker is watching, the address must be one that the kernel may read.
unsafe extern "C" fn strong_access(
    address: usize,
    bytes: usize,
    kind: AccessKind,
    caller: usize,
    operand: u64,
) {
    let Some(thread) = running().filter(|thread| !thread.owns(address)) else { return };
    obey(|checker| checker.permit(address, bytes, kind, caller));
    let mut value = [0; 8];
    // SAFETY: the kernel is about to access these bytes. The value only serves as a hint.
    unsafe { (address as *const u8).copy_to(value.as_mut_ptr(), bytes.min(8)) };
    thread.give_way(
        kind,
        caller,
        rustc_hash::FxBuildHasher.hash_one((address, operand, u64::from_ne_bytes(value))),
    );
    obey(|checker| checker.access(address, bytes, kind, caller));
}

/// Compares and swaps. The kernel cannot do so itself, because Clang would report that too.
///
/// # Safety
/// The address must be aligned, and one that the kernel may write.
unsafe extern "C" fn replace(address: *mut c_void, bytes: usize, expected: u64, next: u64) -> bool {
    macro_rules! replace_as {
        ($atomic:ty) => {
            // SAFETY: the caller's promise.
            unsafe { <$atomic>::from_ptr(address.cast()) }
                .compare_exchange(expected as _, next as _, SeqCst, Relaxed)
                .is_ok()
        };
    }
    match bytes {
        1 => replace_as!(AtomicU8),
        2 => replace_as!(AtomicU16),
        4 => replace_as!(AtomicU32),
        _ => replace_as!(AtomicU64),
    }
}

extern "C" fn fence(is_device_wide: bool) {
    std::sync::atomic::fence(SeqCst);
    with_checker(|checker| checker.fence(is_device_wide));
}

extern "C" fn wait(
    operation: Operation,
    value: u64,
    mask: u64,
    site: u32,
    source: u32,
    caller: usize,
) -> u64 {
    running()
        .map_or(0, |thread| thread.wait(&Wait { value, mask, caller, source, site, operation }))
}

extern "C" fn bad_index(description: &BadIndex<'_>, index: i64, caller: usize) {
    let BadIndex { location: SourceLocation { file, line, column }, array_type, index_type } =
        *description;
    let unused_bits = 64_u32.saturating_sub(1 << (index_type.info >> 1));
    let index = if index_type.info & 1 == 1 { index << unused_bits >> unused_bits } else { index };
    // SAFETY: the compiler wrote both strings. A type's name follows its description.
    let (file, array_type) = unsafe { (text(file), text(array_type.add(1).cast())) };
    obey(|checker| checker.bad_index(&Subscript { file, line, column, array_type, index }, caller));
}

extern "C" fn bad_pointer(description: &BadPointer<'_>, address: usize, caller: usize) {
    let access = match description.check {
        0 => "read",
        1 => "write",
        _ => "access",
    };
    let is_local = running().is_some_and(|thread| thread.owns(address));
    obey(|checker| {
        checker.bad_pointer(address, 1 << description.log_alignment, access, is_local, caller)
    });
}

/// # Safety
/// The pointer must be null or point to a NUL-terminated string that lasts.
unsafe fn text<'a>(pointer: *const c_char) -> &'a str {
    if pointer.is_null() {
        return "";
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap_or_default()
}

extern "C" fn allocate(bytes: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    let address = unsafe { libc::malloc(bytes) };
    if !address.is_null() {
        // SAFETY: the allocation has this size.
        unsafe { address.write_bytes(crate::device::POISON, bytes) };
        with_checker(|checker| checker.allocated(address as usize, bytes));
    }
    address
}

/// # Safety
/// Unless a checker is watching, the address must be null or come from [`allocate`].
unsafe extern "C" fn release(address: *mut c_void, caller: usize) {
    if address.is_null() || with_checker(|_| ()).is_none() {
        // SAFETY: the caller's promise.
        unsafe { libc::free(address) };
    } else {
        obey(|checker| checker.released(address as usize, caller));
    }
}

extern "C" fn assertion_failed() {
    obey(Checker::assertion_failed);
}

/// A block that runs again as a trial has printed its text already.
extern "C" fn may_print() -> bool {
    with_checker(|checker| checker.is_in_trial()) != Some(true)
}
