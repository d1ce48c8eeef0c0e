//! Scatters and puts.

mod compact;
mod grouped;
mod indices;
mod put;
mod unordered;

use stridewise_kernels::for_each_scatter_rule;
use stridewise_kernels::half::{Bf16, F16};
use stridewise_kernels::scatter::rules::{self, Max, Mean, Min, Sum};
use stridewise_kernels::word::Word;

use self::indices::Indices;
pub(super) use self::put::run as put;
use self::unordered::Table;
use crate::base::error::Result;
use crate::base::memory::pointer_to;
use crate::job::iter_space::IterSpace;
use crate::job::scatter::{Rule, ScatterJob};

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

fn reduce<R: rules::Rule>(
    indices: Indices,
    values: &[R::Value],
    inner: usize,
    result: Table<'_, R::Value>,
) -> Result<()> {
    if R::IS_ORDERED {
        grouped::reduce::<R>(indices, values, inner, result)
    } else {
        unordered::reduce::<R>(indices, values, inner, result)
    }
}
