//! Stores runs that start anywhere in aligned vectors.
//!
//! Each thread takes one of the aligned vectors that a run touches. At an end of the run it computes
//! the nearest whole vector inside, and stores only the bytes that lie in its aligned one.
//!
//! ```text
//! aligned vectors   |   0   |   1   |   2   |   3   |
//! the run                [=====================]
//! thread 0               [ss.....]                      s: computed and stored
//! threads 1 and 2           [sssssss|sssssss]           .: only computed
//! thread 3                             [.....ss]
//! ```

use stridewise_kernels::snippets::Snippet;

use super::global::{Accessor, Index};
use super::words::{pack, padded, sized};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Count};

/// The most aligned vectors that a run touches.
pub(crate) fn aligned_vectors(run_len: usize, vector_len: usize) -> usize {
    (run_len + vector_len - 1).div_ceil(vector_len)
}

impl Accessor<'_> {
    /// For the aligned vector with this `number` in `run`: the index of the vector to compute, and how
    /// many bytes after the aligned one that starts.
    pub fn aligned_vector(
        &self,
        code: &mut Builder,
        run: Arg,
        number: Arg,
        run_len: Count,
    ) -> [Arg; 2] {
        let address = self.address(code, Index::new(0.into(), run));
        let (run_len, width_shift) = (code.count(run_len), (self.width.ilog2() as usize).into());
        code.outputs(
            Snippet::AlignedVector,
            &[address, number, run_len, self.vector_len.into(), width_shift],
        )
    }

    /// Prepares for the store of the vector at `index`, if that is at an end of its run.
    pub fn prefetch_ends(&self, code: &mut Builder, index: Index, run_len: Count) {
        let run_len = code.count(run_len);
        let [start, end] =
            [0.into(), run_len].map(|minor| self.address(code, Index { minor, ..index }));
        let last = code.plus(run_len, self.vector_len.wrapping_neg());
        let [] = code.outputs(Snippet::PrefetchEnds, &[start, end, index.minor, last]);
    }

    /// Writes as much of the vector at `index` as lies in the aligned one `past` bytes before it.
    pub fn store_within(&self, code: &mut Builder, index: Index, past: Arg, elements: &[Arg]) {
        let stores = [Snippet::StoreWithin4, Snippet::StoreWithin8, Snippet::StoreWithin16];
        let store = sized(stores, self.vector_len * self.width / 4);
        let address = self.address(code, index);
        let [a, b, c, d] = padded(&pack(code, elements, self.width));
        let [] = code.outputs(store, &[past, address, a, b, c, d]);
    }
}
