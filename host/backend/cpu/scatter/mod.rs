//! Scatters and puts.

mod compact;
mod grouped;
mod indices;
mod put;
mod streamed;
mod tasks;
mod unordered;

use stridewise_kernels::for_each_scatter_rule;
use stridewise_kernels::half::{Bf16, F16};
use stridewise_kernels::scatter::rules::{self, Max, Mean, Min, Sum};
use stridewise_kernels::word::Word;

use self::indices::Indices;
pub(super) use self::put::run as put;
use self::tasks::{Table, share_out, tasks_for};
use crate::base::error::Result;
use crate::base::memory::pointer_to;
use crate::job::iter_space::IterSpace;
use crate::job::scatter::{Rule, ScatterJob};

/// With up to this many results, the subtrees of all targets stay in a cache.
const CACHED_TABLE: usize = 1 << 16;

/// # Safety
/// The operands must be the job's, in live memory that nothing else uses.
pub(super) unsafe fn run(job: &ScatterJob, space: &IterSpace) -> Result<()> {
    let ScatterJob { outer, len, inner, rule, dtype, .. } = *job;
    let [result, indices, values] =
        [0, 1, 2].map(|at| space.operands.get(at).map(|own| own.address));
    let (result, size) = (result.expect("there is a result"), job.indexing.size);
    let address = indices.expect("there are indices");
    // SAFETY: the caller vouches for the indices.
    let indices = unsafe { Indices::new(job.indexing, job.index_dtype, address, len) };
    macro_rules! dispatch {
        ($($rule:ident<$type:ty> $name:literal,)*) => {
            match (rule, dtype) {
                (Rule::Count, _) => unordered::count::<i64>(indices, slice_at(result, size)),
                (Rule::Position, _) => {
                    let mask = std::slice::from_raw_parts(pointer_to(address), len);
                    compact::positions(mask, slice_at(result, size));
                    Ok(())
                }
                $((Rule::$rule, <$type>::DTYPE) => {
                    let values = pointer_to(values.expect("the rule takes values")).cast();
                    let values = std::slice::from_raw_parts(values, outer * len * inner);
                    reduce::<$rule<$type>>(indices, values, inner, slice_at(result, outer * size * inner))
                })*
                _ => unreachable!("the formula casts to a dtype that the rule takes"),
            }
        };
    }
    // SAFETY: the arrays have these lengths and dtypes.
    unsafe { for_each_scatter_rule!(dispatch) }
}

/// # Safety
/// The memory must hold `len` elements, and nothing else may use it.
unsafe fn slice_at<'a, T>(address: u64, len: usize) -> Table<'a, T> {
    // SAFETY: as the caller vouches.
    unsafe { std::slice::from_raw_parts_mut(pointer_to(address).cast(), len) }
}

/// `values` has the shape `[outer, indices, inner]`.
fn reduce<R: rules::Rule>(
    indices: Indices,
    values: &[R::Value],
    inner: usize,
    result: Table<'_, R::Value>,
) -> Result<()> {
    let (values_len, table_len) = (indices.len * inner, indices.size() * inner);
    if R::IS_ORDERED && (inner == 1 || table_len > CACHED_TABLE.min(values_len)) {
        return grouped::reduce::<R>(indices, values, inner, result);
    }
    let matrix = if R::IS_ORDERED { streamed::reduce::<R> } else { unordered::reduce::<R> };
    let tasks = tasks_for(values.len() + result.len());
    share_out(0..values.len() / values_len, result, tasks, &|outer, result| {
        let mut matrices =
            values[outer.start * values_len..].chunks(values_len).zip(result.chunks_mut(table_len));
        matrices.try_for_each(|(values, result)| matrix(indices, values, inner, result))
    })
}
