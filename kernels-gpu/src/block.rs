//! The CPU's inner loop: one function over one block of elements.

use core::mem::MaybeUninit;

use crate::function::{Arguments, Columns, Formula};

/// # Safety
/// See [`Function::run`](crate::function::Function::run).
pub unsafe fn run<F: Formula>(columns: Columns, out: *mut u8, len: usize) {
    // SAFETY: the caller vouches for `out` and the columns, and the features are checked.
    unsafe {
        let out = core::slice::from_raw_parts_mut(out.cast(), len);
        #[cfg(target_arch = "x86_64")]
        if crate::host::detect() {
            return with_avx2::<F>(columns, out);
        }
        with_baseline::<F>(columns, out);
    }
}

/// # Safety
/// As for [`run`], on a processor with AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
unsafe fn with_avx2<F: Formula>(columns: Columns, out: &mut [MaybeUninit<F::Out>]) {
    // SAFETY: as in `run`.
    unsafe {
        crate::host::assume_fma();
        two_passes::<F>(columns, out);
    }
}

/// Few x86-64 processors lack AVX2, so their copy is compiled for size, which shortens the build.
///
/// # Safety
/// As for [`run`].
#[cfg_attr(target_arch = "x86_64", cold)]
#[inline(never)]
unsafe fn with_baseline<F: Formula>(columns: Columns, out: &mut [MaybeUninit<F::Out>]) {
    // SAFETY: as in `run`.
    unsafe { two_passes::<F>(columns, out) }
}

/// A branch would stop vectorisation, so rare elements are patched afterwards.
///
/// # Safety
/// As for [`run`].
#[inline(always)]
unsafe fn two_passes<F: Formula>(columns: Columns, out: &mut [MaybeUninit<F::Out>]) {
    let mut any_rare = false;
    for (index, slot) in out.iter_mut().enumerate() {
        // SAFETY: the columns are as long as `out`.
        let (value, is_rare) = F::common(unsafe { F::Args::read(columns, index) });
        slot.write(value);
        any_rare |= is_rare;
    }
    if any_rare {
        for (index, slot) in out.iter_mut().enumerate() {
            // SAFETY: as above.
            let args = unsafe { F::Args::read(columns, index) };
            if F::common(args).1 {
                slot.write(F::rare(args));
            }
        }
    }
}
