//! Opens the driver at its first use, so that a program starts on a machine without one.
//!
//! `cust` links the driver's functions outright. This file defines each of their names as a
//! trampoline, which looks the real function up when it is first called. The trampolines are weak, so
//! that a program's own definitions win, and hidden, so that shared libraries do not bind to them.

use std::arch::{global_asm, naked_asm};
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

/// `cust` reads a status as an enum, so these must be codes that it knows.
const NO_DEVICE: u32 = 100;
const NOT_SUPPORTED: u32 = 801;

static OPENED: OnceLock<Result<(), String>> = OnceLock::new();

/// Why the driver could not be opened, if a call has tried and failed.
pub(super) fn failure() -> Option<&'static str> {
    OPENED.get()?.as_ref().err().map(String::as_str)
}

/// The driver's symbols become global, as if it were linked. So `RTLD_DEFAULT` finds them, or those
/// of a preloaded library that wraps them.
fn open() -> Result<(), String> {
    // SAFETY: the name is a C string, and so is the message after a failure.
    unsafe {
        if libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            return Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        }
    }
    Ok(())
}

/// A trampoline's data: where it jumps, and then the function's name as a C string.
#[repr(C)]
struct Entry {
    target: AtomicPtr<c_void>,
    name: [c_char; 0],
}

/// Finds and stores the target of `entry`, which must be a trampoline's.
unsafe extern "C" fn resolve(entry: *const Entry) -> *mut c_void {
    extern "C" fn fail<const STATUS: u32>() -> u32 {
        STATUS
    }
    // `cust` panics when it prints an error that the driver does not describe.
    extern "C" fn describe(_status: u32, text: &mut *const c_char) -> u32 {
        *text = c"the NVIDIA driver is missing".as_ptr();
        0
    }
    let is_open = OPENED.get_or_init(open).is_ok();
    // SAFETY: the assembly below lays the entry out, and it lasts for ever.
    let (target, name) =
        unsafe { (&(*entry).target, CStr::from_ptr((&raw const (*entry).name).cast())) };
    // SAFETY: the name is a C string.
    let function = match unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } {
        found if !found.is_null() => found,
        _ if is_open => fail::<NOT_SUPPORTED> as *mut c_void,
        _ if name == c"cuGetErrorString" => describe as *mut c_void,
        _ => fail::<NO_DEVICE> as *mut c_void,
    };
    target.store(function, Ordering::Release);
    function
}

/// Every entry's first target. Keeps the registers of the arguments across `resolve`, and jumps to
/// its result. The entry is in r11 or x16, which hold no argument.
#[unsafe(naked)]
unsafe extern "C" fn first_call() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".irp r, rax, rdi, rsi, rdx, rcx, r8, r9; push \\r; .endr",
        "sub rsp, 128",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups [rsp + 16 * \\n], xmm\\n; .endr",
        "mov rdi, r11; call {resolve}; mov r11, rax",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups xmm\\n, [rsp + 16 * \\n]; .endr",
        "add rsp, 128",
        ".irp r, r9, r8, rcx, rdx, rsi, rdi, rax; pop \\r; .endr",
        "jmp r11",
        resolve = sym resolve,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, -208]!; mov x29, sp",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; str x\\n, [sp, 16 + 8 * \\n]; str q\\n, [sp, 80 + 16 * \\n]; .endr",
        "mov x0, x16; bl {resolve}; mov x17, x0",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; ldr x\\n, [sp, 16 + 8 * \\n]; ldr q\\n, [sp, 80 + 16 * \\n]; .endr",
        "ldp x29, x30, [sp], 208",
        "br x17",
        resolve = sym resolve,
    );
}

/// Makes the linker take this file's object even if a program calls only `cust`.
#[used]
static KEPT: unsafe extern "C" fn() = first_call;

/// Each trampoline has sections of its own, so that the linker drops the unused ones.
macro_rules! trampolines {
    ($($name:ident)*) => {
        global_asm!(
            concat!(".irp name", $(", ", stringify!($name)),*),
            // Link-time optimisation puts two versions of this crate into one object.
            ".ifndef \\name",
            ".pushsection .text.\\name, \"ax\", %progbits",
            ".weak \\name; .hidden \\name; .type \\name, %function; .balign 16",
            "\\name:",
            #[cfg(target_arch = "x86_64")]
            "lea r11, [rip + 2f]; jmp qword ptr [r11]",
            #[cfg(target_arch = "aarch64")]
            "adrp x16, 2f; add x16, x16, :lo12:2f; ldr x17, [x16]; br x17",
            ".popsection; .pushsection .data.\\name, \"aw\", %progbits; .balign 8",
            "2: .quad {first_call}; .asciz \"\\name\"",
            ".popsection; .endif; .endr",
            first_call = sym first_call,
        );
    };
}

// The names are data, and have a file of their own.
include!("loader/names.rs");

#[cfg(test)]
mod tests {
    use super::*;

    // A function of the C library stands in for the driver's: it takes arguments of every kind.
    trampolines!(asprintf cuNoSuchFunction);
    unsafe extern "C" {
        fn asprintf(text: &mut *mut c_char, format: *const c_char, ...) -> i32;
        safe fn cuNoSuchFunction() -> u32;
    }

    #[test]
    fn arguments_survive_the_first_call_and_later_ones() {
        let format = c"%d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g".as_ptr();
        for _ in 0..2 {
            let mut text = std::ptr::null_mut();
            // SAFETY: the arguments suit the format, and the call allocates the text.
            unsafe {
                asprintf(
                    &mut text, format, 1, 2, 3, 4, 5, 6, 7, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8,
                    0.9,
                );
                assert_eq!(
                    CStr::from_ptr(text),
                    c"1 2 3 4 5 6 7 0.1 0.2 0.3 0.4 0.5 0.6 0.7 0.8 0.9"
                );
                libc::free(text.cast());
            }
        }
    }

    #[test]
    fn a_function_that_is_not_found_returns_an_error() {
        let status = cuNoSuchFunction();
        assert_eq!(status, if failure().is_some() { NO_DEVICE } else { NOT_SUPPORTED });
    }
}
