//! The steps that read a table, and that check its indices.

use std::slice;

use stridewise_kernels::function::Columns;

use crate::backend::cpu::simd::with_width;
use crate::base::error::Result;
use crate::base::memory::pointer_to;
use crate::job::bad_index::BadIndex;
use crate::job::operand::Operand;

/// Runs [`Work::Gather`](crate::job::graph::Work::Gather) on `len` elements of `table`.
///
/// # Safety
/// Each column must hold that many arguments, every index be within the table, and `to` have room for
/// the results.
pub(super) unsafe fn gather(columns: &Columns, table: &Operand, to: *mut u8, len: usize) {
    let stride = table.extra.stride().cast_unsigned();
    // SAFETY: the caller vouches for the columns, the elements that they name, and `to`.
    unsafe {
        let [indices, starts] = [0, 1].map(|arg| slice::from_raw_parts(columns[arg].cast(), len));
        let address = |(index, start): (&u64, &u64)| start.wrapping_add(index.wrapping_mul(stride));
        let addresses = indices.iter().zip(starts).map(address).enumerate();
        with_width!(table.width, T => for (at, address) in addresses {
            to.cast::<T>().add(at).write(pointer_to(address).cast::<T>().read());
        })
    }
}

/// Runs [`Work::CheckIndex`](crate::job::graph::Work::CheckIndex) on `len` elements.
///
/// # Safety
/// Each column must hold that many arguments, and `to` have room for the results.
pub(super) unsafe fn check_indices(columns: &Columns, to: *mut u8, len: usize) -> Result<()> {
    // SAFETY: the caller vouches for the columns and for `to`.
    unsafe {
        let are_in_range = slice::from_raw_parts(columns[0], len);
        if are_in_range.contains(&0) {
            let at = are_in_range.iter().take_while(|&&is_in_range| is_in_range != 0).count();
            let [index, site] = [1, 2].map(|arg| columns[arg].cast::<u64>().add(at).read());
            return Err(BadIndex { index, site }.error());
        }
        to.write_bytes(1, len);
    }
    Ok(())
}
