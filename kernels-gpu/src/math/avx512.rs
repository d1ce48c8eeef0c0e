//! The common path of `pow` over a block, with AVX-512.
//!
//! The compiler would fetch the logarithm's table with gathers, which take longer than all the
//! arithmetic. Here the table is held in registers, and its rows are picked by permutations first.

use core::arch::x86_64::*;
use core::mem::{MaybeUninit, transmute};
use core::slice::{from_raw_parts, from_raw_parts_mut};
use std::is_x86_feature_detected;

use super::constants::{LOG_TABLE_F32, LOG_TABLE_F64};
use super::log::log_with_row;
use super::pow::{base, pow_from_log};
use super::real::{Real, lit};
use crate::block;
use crate::function::{Columns, Formula};
use crate::host::assume_fma;

const LANES: usize = 16;
/// The elements whose logarithms come before their exponentials. Two short loops overlap better than
/// one long one.
const BATCH: usize = 4 * LANES;
/// How far ahead memory is asked for. The processor itself stops at the end of each page.
const AHEAD_BYTES: usize = 2048;

pub trait Lookup: Real {
    /// One column of [`Real::log_row`] for each index.
    ///
    /// # Safety
    /// The processor must have AVX-512.
    unsafe fn log_column(column: usize, indices: [i32; LANES]) -> [Self; LANES];
}

impl Lookup for f32 {
    #[inline(always)]
    unsafe fn log_column(column: usize, indices: [i32; LANES]) -> [f32; LANES] {
        // SAFETY: the caller vouches for the processor, and any bits are valid in these types.
        unsafe {
            let [low, high]: [__m512; 2] = transmute(LOG_TABLE_F32.0[column]);
            let indices: __m512i = transmute(indices);
            transmute(_mm512_permutex2var_ps(low, indices, high))
        }
    }
}

impl Lookup for f64 {
    #[inline(always)]
    unsafe fn log_column(column: usize, indices: [i32; LANES]) -> [f64; LANES] {
        // SAFETY: as for f32.
        unsafe {
            let quarters: [[__m512d; 2]; 4] = transmute(LOG_TABLE_F64.0[column]);
            let halves: [__m256i; 2] = transmute(indices);
            let mut found = quarters[0];
            for (indices, found) in halves.into_iter().zip(&mut found) {
                let indices = _mm512_cvtepi32_epi64(indices);
                // An index's low four bits pick within a quarter, and the next two pick the quarter.
                let mut picked = [*found; 4];
                for (picked, [low, high]) in picked.iter_mut().zip(quarters) {
                    *picked = _mm512_permutex2var_pd(low, indices, high);
                }
                let is_odd = _mm512_test_epi64_mask(indices, _mm512_set1_epi64(16));
                let is_late = _mm512_test_epi64_mask(indices, _mm512_set1_epi64(32));
                let early = _mm512_mask_blend_pd(is_odd, picked[0], picked[1]);
                let late = _mm512_mask_blend_pd(is_odd, picked[2], picked[3]);
                *found = _mm512_mask_blend_pd(is_late, early, late);
            }
            transmute(found)
        }
    }
}

/// [`block::run`] for a formula `P` that is `pow` in `F`.
///
/// # Safety
/// As for [`block::run`].
pub unsafe fn run<P: Formula, F: Lookup>(columns: Columns, out: *mut u8, len: usize) {
    let has_avx512 = is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl");
    // SAFETY: the caller vouches for `len` elements of `F` at each address, and the features are checked.
    unsafe {
        let [x, y] = [0, 1].map(|at| from_raw_parts(columns[at].cast::<F>(), len));
        let results = from_raw_parts_mut(out.cast(), len);
        let done = size_of::<F>() * if has_avx512 { pow_until_rare(x, y, results) } else { 0 };
        let rest = columns.map(|column| column.wrapping_add(done));
        block::run::<P>(rest, out.add(done), len - done / size_of::<F>());
    }
}

/// Computes whole batches up to the first that has a rare argument, and returns their elements' count.
#[target_feature(enable = "avx512dq,avx512vl")]
fn pow_until_rare<F: Lookup>(x: &[F], y: &[F], out: &mut [MaybeUninit<F>]) -> usize {
    // SAFETY: AVX-512 implies both features.
    unsafe { assume_fma() };
    let ([mut high, mut low], mut done) = ([[lit(0.0); BATCH]; 2], 0);
    let batches = x.as_chunks::<BATCH>().0.iter().zip(y.as_chunks::<BATCH>().0);
    for ((x, y), out) in batches.zip(out.as_chunks_mut::<BATCH>().0) {
        for start in [x.as_ptr(), y.as_ptr(), out.as_ptr().cast()] {
            for line in 0..size_of::<[F; BATCH]>() / 64 {
                _mm_prefetch::<_MM_HINT_T0>(
                    start.cast::<i8>().wrapping_add(AHEAD_BYTES + 64 * line),
                );
            }
        }
        for (vector, x) in x.as_chunks::<LANES>().0.iter().enumerate() {
            let mut indices = [0; LANES];
            for lane in 0..LANES {
                indices[lane] = base(x[lane]).split_by_row().2;
            }
            // SAFETY: this function has the features.
            let [inverses, row_highs, row_lows] = unsafe {
                [F::log_column(0, indices), F::log_column(1, indices), F::log_column(2, indices)]
            };
            for lane in 0..LANES {
                let (at, row) =
                    (vector * LANES + lane, [inverses[lane], row_highs[lane], row_lows[lane]]);
                (high[at], low[at]) = log_with_row(base(x[lane]), row);
            }
        }
        let mut any_rare = false;
        for at in 0..BATCH {
            let (value, is_rare) = pow_from_log(x[at], y[at], (high[at], low[at]));
            out[at].write(value);
            any_rare |= is_rare;
        }
        if any_rare {
            break;
        }
        done += BATCH;
    }
    done
}
