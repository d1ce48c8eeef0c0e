#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod backward;
#[cfg(feature = "cuda")]
mod cuda;
mod memory;
mod site;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::{Result, Tensor};
pub use stridewise;
use stridewise::Expr;

use crate::memory::{Loans, Wanted, evaluate};
use crate::site::Site;

/// Runs the expression that `formula` makes of `inputs`, into a new contiguous tensor.
///
/// The inputs must be on one device. They may have any strides and offset, and are not copied. Shapes
/// and dtypes combine by stridewise's rules. A bool result becomes u8, as candle's comparisons do; any
/// other dtype that candle lacks is an error.
///
/// The backward pass calls `formula` again, so it must give the same expression each time. It stores
/// no intermediate value, and is not itself differentiable. It fails where stridewise has no
/// gradient, as for a tracked table that `take` reads.
pub fn fuse<const N: usize>(
    inputs: [&Tensor; N],
    formula: impl for<'a> Fn([Expr<'a>; N]) -> Expr<'a> + Send + Sync + 'static,
) -> Result<Tensor> {
    fuse_all(inputs, move |inputs| [formula(inputs)]).map(|[result]| result)
}

/// As [`fuse`], for several results, which share their steps and their passes over memory.
pub fn fuse_all<const N: usize, const M: usize>(
    inputs: [&Tensor; N],
    formula: impl for<'a> Fn([Expr<'a>; N]) -> [Expr<'a>; M] + Send + Sync + 'static,
) -> Result<[Tensor; M]> {
    const { assert!(N > 0, "the results need an input to take their device from") };
    let site = Site::of(&inputs)?;
    let results = {
        let loans = Loans::new(inputs);
        let (exprs, _guards) = loans.exprs(&site)?;
        evaluate(&site, formula(exprs).map(Wanted::new).try_all()?)?
    };
    let formula = Arc::new(formula);
    let mut places = 0..;
    let attached = results.map(|result| {
        let (formula, place) = (formula.clone(), places.next().expect("the range has no end"));
        backward::attach(&site, result, inputs, move |inputs| formula(inputs)[place].clone())
    });
    attached.try_all()
}

/// Nothing here is left half-changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands in for `array::try_map`, which is not stable.
trait TryAll<T, const N: usize> {
    fn try_all(self) -> Result<[T; N]>;
}

impl<T, const N: usize> TryAll<T, N> for [Result<T>; N] {
    fn try_all(self) -> Result<[T; N]> {
        let values = self.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(values.try_into().ok().expect("the length is unchanged"))
    }
}
