//! Reads indices of any integer dtype a block at a time, and checks them.

use std::ops::Range;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::scatter::index::target_of;

use crate::backend::cpu::simd::widely;
use crate::base::error::Result;
use crate::base::memory::pointer_to;
use crate::job::bad_index::BadIndex;
use crate::job::scatter::{IndexRange, Indexing};

const BLOCK: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Indices {
    indexing: Indexing,
    dtype: DType,
    address: u64,
    pub len: usize,
}

impl Indices {
    /// # Safety
    /// The address must hold `len` integers of `dtype` for as long as this is used.
    pub unsafe fn new(indexing: Indexing, dtype: DType, address: u64, len: usize) -> Self {
        Self { indexing, dtype, address, len }
    }

    /// The number of targets.
    pub fn size(&self) -> usize {
        self.indexing.size
    }

    /// Calls `visit(position, target)` in order, for each of `positions` that names one of `targets`.
    #[inline(always)]
    pub fn for_each(
        &self,
        positions: Range<usize>,
        targets: Range<usize>,
        mut visit: impl FnMut(usize, usize),
    ) -> Result<()> {
        let (mut named, mut offsets) = ([0; BLOCK], [0; BLOCK]);
        for start in positions.clone().step_by(BLOCK) {
            let named = &mut named[..BLOCK.min(positions.end - start)];
            if self.read(start, &targets, named) {
                for (offset, &target) in named.iter().enumerate() {
                    visit(start + offset, target as usize);
                }
            } else {
                for &offset in self.select(start, &targets, named, &mut offsets)? {
                    visit(start + usize::from(offset), named[usize::from(offset)] as usize);
                }
            }
        }
        Ok(())
    }

    /// Fills `named` with the targets from `start` on, and says whether all are among `targets`.
    fn read(&self, start: usize, targets: &Range<usize>, named: &mut [u64]) -> bool {
        assert!(start + named.len() <= self.len);
        let (wrap, mut are_inside) = (self.indexing.wrap(self.dtype), true);
        let (first, count) = (targets.start as u64, targets.len() as u64);
        macro_rules! read {
            ($($dtype:ident $type:ident)*) => {
                match self.dtype {
                    $(DType::$dtype => widely(|| {
                        // SAFETY: see `new`, and the assertion above.
                        let indices = unsafe {
                            let indices = pointer_to(self.address).cast::<$type>().add(start);
                            std::slice::from_raw_parts(indices, named.len())
                        };
                        // A target is inside if its distance from neither end is negative.
                        let mut signs = 0;
                        for (target, &index) in named.iter_mut().zip(indices) {
                            *target = target_of(i128::from(index) as u64, wrap);
                            let offset = target.wrapping_sub(first);
                            signs |= offset | count.wrapping_sub(1).wrapping_sub(offset);
                        }
                        are_inside = signs.cast_signed() >= 0;
                    }),)*
                    dtype => unreachable!("{dtype} is no index"),
                }
            };
        }
        read!(I8 i8 I16 i16 I32 i32 I64 i64 U8 u8 U16 u16 U32 u32 U64 u64);
        are_inside
    }

    /// The offsets in a block of those that name one of `targets`. No branch depends on which.
    fn select<'a>(
        &self,
        start: usize,
        targets: &Range<usize>,
        named: &[u64],
        offsets: &'a mut [u8; BLOCK],
    ) -> Result<&'a [u8]> {
        if let Some(site) = self.indexing.site()
            && let Some(offset) = named.iter().position(|&target| target >= self.size() as u64)
        {
            let range = IndexRange::Unchecked { site, counts_from_end: false };
            let as_given = Self { indexing: Indexing { range, ..self.indexing }, ..*self };
            let mut index = [0];
            as_given.read(start + offset, targets, &mut index);
            return Err(BadIndex { index: index[0], site }.error());
        }
        let mut count = 0;
        for (offset, target) in named.iter().enumerate() {
            offsets[count % BLOCK] = offset as u8;
            count += usize::from(target.wrapping_sub(targets.start as u64) < targets.len() as u64);
        }
        Ok(&offsets[..count])
    }
}
