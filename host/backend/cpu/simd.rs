//! Loops that spread, separate or add up packed elements, with AVX2 where there is that.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as arch;
use std::ops::Add;

use super::memory::nontemporal::{Ahead, read_ahead};

/// Neighbours that [`sum_groups`] adds up at once.
pub(super) const GROUP: usize = 8;

/// Evaluates `$body` with `$type` naming an integer of `$width` bytes.
macro_rules! with_width {
    ($width:expr, $type:ident => $body:expr) => {
        with_width!(@among $width, $type, $body, 1 u8 2 u16 4 u32 8 u64)
    };
    (@among $width:expr, $type:ident, $body:expr, $($bytes:literal $integer:ident)*) => {
        match $width {
            $($bytes => { type $type = $integer; $body })*
            width => unreachable!("no dtype has {width} bytes"),
        }
    };
}

pub(super) use with_width;

/// Compiles `work` twice, and runs the form that suits the processor.
#[inline(always)]
pub(super) fn widely(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(work: impl FnOnce()) {
            work();
        }
        // SAFETY: the feature was checked.
        return unsafe { with_avx2(work) };
    }
    work();
}

/// Writes `count` copies of the low `width` bytes of `word`.
///
/// # Safety
/// `to` must have room for them.
pub(super) unsafe fn fill(to: *mut u8, width: usize, word: u64, count: usize) {
    // SAFETY: `word` holds one element of any width, and `to` has room for the copies.
    unsafe { repeat_each((&raw const word).cast(), to, width, 1, count) }
}

/// Copies each of `count` elements `times` times over.
///
/// # Safety
/// `to` must have room for them, apart from `from`.
pub(super) unsafe fn repeat_each(
    from: *const u8,
    to: *mut u8,
    width: usize,
    count: usize,
    times: usize,
) {
    with_width!(width, T => widely(#[inline(always)] move || {
        for index in 0..count {
            // SAFETY: `from` holds `count` elements, and `to` has room for `times` of each.
            unsafe {
                let (value, to) = (from.cast::<T>().add(index).read(), to.cast::<T>().add(index * times));
                (0..times).for_each(|at| to.add(at).write(value));
            }
        }
    }))
}

/// Deals `pairs` pairs of units of `bytes` bytes to the two sides.
///
/// # Safety
/// The sides must have room for them, apart from `from`. All must be aligned for their elements.
pub(super) unsafe fn deal(from: *const u8, sides: [*mut u8; 2], bytes: usize, pairs: usize) {
    // SAFETY: `from` holds the pairs, and each side has room for one unit of each.
    unsafe {
        if !matches!(bytes, 1 | 2 | 4 | 8) {
            return (0..2 * pairs).for_each(|at| {
                from.add(at * bytes)
                    .copy_to_nonoverlapping(sides[at % 2].add(at / 2 * bytes), bytes)
            });
        }
        with_width!(bytes, T => widely(#[inline(always)] move || {
            let (from, [left, right]) = (from.cast::<T>(), sides.map(|side| side.cast::<T>()));
            for at in 0..pairs {
                let pair = [from.add(2 * at).read_unaligned(), from.add(2 * at + 1).read_unaligned()];
                left.add(at).write_unaligned(pair[0]);
                right.add(at).write_unaligned(pair[1]);
            }
        }))
    }
}

/// Copies `count` runs of `LEN` elements, reversing each.
///
/// # Safety
/// `to` must have room for them, apart from `from`.
pub(super) unsafe fn reverse_each<T: Copy, const LEN: usize>(
    from: *const T,
    to: *mut T,
    count: usize,
) {
    widely(
        #[inline(always)]
        move || {
            for run in 0..count {
                // SAFETY: both sides hold `count` runs of `LEN` elements.
                unsafe {
                    let elements: [T; LEN] =
                        std::array::from_fn(|at| from.add((run + 1) * LEN - 1 - at).read());
                    (0..LEN).for_each(|at| to.add(run * LEN + at).write(elements[at]));
                }
            }
        },
    )
}

pub(super) trait Float: Copy + Add<Output = Self> + From<f32> {
    /// Sums as many of the first whole runs of `SPAN` terms as suit the processor's vectors, and says
    /// how many. A span is a group, or a group of groups.
    ///
    /// # Safety
    /// `to` must have room for a sum of each run.
    unsafe fn sum_quickly<const SPAN: usize>(_: &[Self], _to: *mut Self, _: Ahead) -> usize {
        0
    }
}

impl Float for f64 {}

impl Float for f32 {
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn sum_quickly<const SPAN: usize>(terms: &[f32], to: *mut f32, ahead: Ahead) -> usize {
        let vectors = terms.len() / (SPAN * GROUP);
        if vectors == 0 || !is_x86_feature_detected!("avx2") {
            return 0;
        }
        // SAFETY: the feature was checked, and the caller vouches for `to`.
        unsafe { sum_vectors::<SPAN>(terms, to, ahead) };
        vectors * GROUP
    }
}

/// # Safety
/// The processor must have AVX2, and `to` room for a sum of each run.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
unsafe fn sum_vectors<const SPAN: usize>(terms: &[f32], to: *mut f32, ahead: Ahead) {
    let rounds = terms.len() / (SPAN * GROUP);
    for round in 0..rounds {
        // The number of the run that an element of the result sums.
        let run = |element: usize| match SPAN {
            GROUP => round * GROUP + element,
            // One sequential read would leave a core with too few loads under way.
            _ => element * rounds + round,
        };
        // SAFETY: a group is one vector, each run lies in the terms, and the caller vouches for `to`.
        unsafe {
            let load = |element, group| {
                arch::_mm256_loadu_ps(terms.as_ptr().add(run(element) * SPAN + group * GROUP))
            };
            let sums = match SPAN {
                GROUP => {
                    read_ahead(terms.as_ptr().add(run(0) * SPAN), GROUP * SPAN, ahead);
                    sum_each(|element| load(element, 0))
                }
                // Storing these on the way would cost a fifth of the memory's speed.
                _ => sum_each(|element| {
                    read_ahead(terms.as_ptr().add(run(element) * SPAN), SPAN, ahead);
                    sum_each(|group| load(element, group))
                }),
            };
            let sums: [f32; GROUP] = std::mem::transmute(sums);
            (0..GROUP).for_each(|element| to.add(run(element)).write(sums[element]));
        }
    }
}

/// The sums of eight groups. The compiler's own shuffles for this take three times as long.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn sum_each(group: impl Fn(usize) -> arch::__m256) -> arch::__m256 {
    use arch::{_mm256_add_ps as add, _mm256_permute2f128_ps as halves, _mm256_shuffle_ps as pick};
    let pairs = |a, b| {
        let mut evens = pick::<0b10_00_10_00>(a, b);
        // SAFETY: this does nothing, but keeps the compiler from choosing the slow `haddps`.
        unsafe {
            std::arch::asm!("/* {} */", inout(ymm_reg) evens, options(pure, nomem, nostack, preserves_flags))
        };
        add(evens, pick::<0b11_01_11_01>(a, b))
    };
    // Each half of these has the sums of that half of four groups.
    let first = pairs(pairs(group(0), group(1)), pairs(group(2), group(3)));
    let last = pairs(pairs(group(4), group(5)), pairs(group(6), group(7)));
    add(halves::<0x20>(first, last), halves::<0x31>(first, last))
}

#[inline(always)]
fn sum<F: Float>([a, b, c, d, e, f, g, h]: [F; GROUP]) -> F {
    ((a + b) + (c + d)) + ((e + f) + (g + h))
}

/// Three levels of the tree, for each of `rows` rows that have an element in each of `terms`. Any
/// further `groups` follow the first in memory, as do their sums.
///
/// # Safety
/// Each of `terms` must hold that many elements, and `to` have room for them apart from those.
pub(super) unsafe fn sum_across<F: Float>(
    terms: [*const u8; GROUP],
    to: *mut F,
    rows: usize,
    groups: usize,
    ahead: Ahead,
) {
    // SAFETY: each arm's vectors are no longer than `rows`.
    widely(
        #[inline(always)]
        move || unsafe {
            match rows {
                16.. => sum_side_by_side::<F, 16>(terms, to, rows, groups, ahead),
                4.. => sum_side_by_side::<F, 4>(terms, to, rows, groups, ahead),
                _ => sum_side_by_side::<F, 1>(terms, to, rows, groups, None),
            }
        },
    )
}

/// # Safety
/// As for [`sum_across`], with at least `LEN` rows.
#[inline(always)]
unsafe fn sum_side_by_side<F: Float, const LEN: usize>(
    terms: [*const u8; GROUP],
    to: *mut F,
    rows: usize,
    groups: usize,
    ahead: Ahead,
) {
    let is_dense = terms[1] == terms[0].wrapping_add(rows * size_of::<F>());
    for group in 0..groups {
        // The last vector overlaps the one before it.
        for row in (0..rows).step_by(LEN).map(|row| row.min(rows - LEN)) {
            let term = |at: usize| terms[at].cast::<F>().wrapping_add(group * GROUP * rows + row);
            if is_dense {
                // Memory comes quickest when it is asked for in order.
                read_ahead(term(0).wrapping_add((GROUP - 1) * row), GROUP * LEN, ahead);
            } else {
                (0..GROUP).for_each(|at| read_ahead(term(at), LEN, ahead));
            }
            let mut sums = [F::from(0.0); LEN];
            // SAFETY: the last vector is moved back, so all lie within the rows.
            unsafe {
                for (element, total) in sums.iter_mut().enumerate() {
                    *total = sum(std::array::from_fn(|at| term(at).add(element).read()));
                }
                to.add(group * rows + row).cast::<[F; LEN]>().write(sums);
            }
        }
    }
}

/// Three or six levels of the tree over each of `rows` rows of `len` elements. Gives their new length.
///
/// # Safety
/// `from` must hold the rows, and `to` have room for a sum of each group of each.
pub(super) unsafe fn sum_groups<F: Float>(
    from: *const F,
    to: *mut F,
    rows: usize,
    len: usize,
    ahead: Ahead,
) -> usize {
    const SQUARE: usize = GROUP * GROUP;
    // Rows of whole spans can be taken as one, which is worth more than the longer span if they are
    // short.
    let is_ragged =
        len < SQUARE * GROUP && len.is_multiple_of(GROUP) && !len.is_multiple_of(SQUARE);
    let span = if len < SQUARE || is_ragged { GROUP } else { SQUARE };
    let run_len = if len.is_multiple_of(span) { rows * len } else { len };
    let mut between = [F::from(0.0); SQUARE];
    // SAFETY: `from` holds the rows, and `to` and `between` have room for their sums.
    unsafe {
        let runs = std::slice::from_raw_parts(from, rows * len).chunks_exact(run_len);
        for (run, terms) in runs.enumerate() {
            let to = to.add(run * len.div_ceil(span));
            if span == GROUP {
                sum_each_group(terms, to, ahead);
                continue;
            }
            let done = F::sum_quickly::<SQUARE>(terms, to, ahead);
            for (at, terms) in terms[done * SQUARE..].chunks(SQUARE * GROUP).enumerate() {
                sum_each_group(terms, between.as_mut_ptr(), ahead);
                sum_each_group(
                    &between[..terms.len().div_ceil(GROUP)],
                    to.add(done + at * GROUP),
                    None,
                );
            }
        }
    }
    len.div_ceil(span)
}

/// # Safety
/// `to` must have room for a sum of each group, apart from `terms`.
#[inline(always)]
pub(super) unsafe fn sum_each_group<F: Float>(terms: &[F], to: *mut F, ahead: Ahead) {
    let (groups, rest) = terms.as_chunks();
    // SAFETY: `to` has room for each group's sum, that of a last partial group included.
    unsafe {
        let done = F::sum_quickly::<GROUP>(terms, to, ahead);
        read_ahead(terms.as_ptr().add(done * GROUP), terms.len() - done * GROUP, ahead);
        (done..groups.len()).for_each(|at| to.add(at).write(sum(groups[at])));
        if !rest.is_empty() {
            let padded = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(F::from(-0.0)));
            to.add(groups.len()).write(sum(padded));
        }
    }
}
