//! What depends on the host's processor.
//!
//! On x86 without FMA, `f32::mul_add` calls a routine that misrounds subnormal results. A formula
//! cannot ask which loop it was inlined into, so a flag tells it. The flag is the thread's own,
//! which makes it a plain load that the compiler removes from the AVX2 loops.

use core::cell::Cell;

std::thread_local! {
    static LACKS_FMA: Cell<bool> = const { Cell::new(false) };
}

/// Whether this processor has AVX2 and FMA. A thread must ask before it runs a formula.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn detect() -> bool {
    let has_both = std::is_x86_feature_detected!("avx2") && std::is_x86_feature_detected!("fma");
    if !has_both {
        LACKS_FMA.set(true);
    }
    has_both
}

/// # Safety
/// The processor must have AVX2 and FMA.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn assume_fma() {
    // SAFETY: only `detect` sets the flag, and only on other processors.
    unsafe { core::hint::assert_unchecked(!LACKS_FMA.get()) }
}

#[inline(always)]
pub fn fma(x: f32, y: f32, z: f32) -> f32 {
    if cfg!(target_arch = "x86_64") && LACKS_FMA.get() {
        return software_fma(x, y, z);
    }
    x.mul_add(y, z)
}

/// `inline` shows each caller that this cannot change the flag. Else no loop would be vectorised.
#[cold]
#[inline]
fn software_fma(x: f32, y: f32, z: f32) -> f32 {
    crate::primitives::fma_to_odd(x, y, z) as f32
}

#[test]
fn the_software_fma_rounds_subnormal_results_once() {
    LACKS_FMA.set(true);
    for (args, bits) in [
        ([0x9700_0800, 0x1cff_f001, 0x0001_0002], 0x0001_0001),
        ([0x1700_0800, 0x1cff_f001, 0x8001_0002], 0x8001_0001),
        ([0x8000_0000, 0x3f80_0000, 0x8000_0000], 0x8000_0000),
        ([0x7f80_0000, 0x3f80_0000, 0x3f80_0000], 0x7f80_0000),
    ] {
        let [x, y, z] = args.map(f32::from_bits);
        assert_eq!(fma(x, y, z).to_bits(), bits, "{args:x?}");
    }
}
