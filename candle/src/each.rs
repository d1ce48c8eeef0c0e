//! The calls that autograd does not follow: updates in place, and one formula over a list of tensors.

use std::iter;

use candle_core::{Error, Result, Tensor};
use stridewise::Expr;

use crate::backward::{attach_refusal, is_tracked, untracked};
use crate::locks::with_views;
use crate::memory::evaluate;
use crate::site::Site;
use crate::support::array_of;

/// Rewrites `targets` in place with what `change` makes of their old values and of `inputs`.
///
/// A target is a `Var`, any other tensor, or a view of one, such as a slice of a cache. Every tensor
/// that shares its storage sees the change. Values broadcast and convert as in
/// [`assign`](stridewise::ViewMut::assign). A target that may share an element with another target or an
/// input is an error.
///
/// As with `Var::set`, no gradient flows through the write, and an untracked target stays so. The
/// tensors are locked while `change` runs, so it must not use their values through candle.
pub fn update<const N: usize, const M: usize>(
    targets: [&Tensor; N],
    inputs: [&Tensor; M],
    change: impl for<'a> FnOnce([Expr<'a>; N], [Expr<'a>; M]) -> [Expr<'a>; N],
) -> Result<()> {
    const { assert!(N > 0, "an update needs a target") };
    with_views("update", &targets, &inputs, |targets, inputs| {
        let inputs = array_of(inputs).map(Expr::from);
        stridewise::update_all(array_of(targets), |old| change(old, inputs)).map_err(Error::wrap)
    })
}

/// Does [`update`] for each group of targets and inputs in a list, as [`stridewise::update_each`] does:
/// in a few launches, whatever the shapes. Groups may share an input.
pub fn update_each<'t, const N: usize, const M: usize>(
    groups: impl IntoIterator<Item = ([&'t Tensor; N], [&'t Tensor; M])>,
    change: impl for<'a> Fn([Expr<'a>; N], [Expr<'a>; M]) -> [Expr<'a>; N],
) -> Result<()> {
    let (targets, inputs): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
    let count = targets.len();
    if count == 0 {
        return Ok(());
    }
    with_views("update_each", targets.as_flattened(), inputs.as_flattened(), |targets, inputs| {
        let groups = iter::zip(arrays(targets, count), arrays(inputs, count));
        stridewise::update_each(groups, change).map_err(Error::wrap)
    })
}

/// Evaluates `formula` for each group in a list, and stacks the results along a new first axis, as
/// [`stridewise::reduce_each`] does.
///
/// It has no gradient, so a backward pass that reaches a tracked input through it is an error. For one,
/// use [`fuse_list`](crate::fuse_list).
pub fn reduce_each<'t, const M: usize>(
    groups: impl IntoIterator<Item = [&'t Tensor; M]>,
    formula: impl for<'a> Fn([Expr<'a>; M]) -> Expr<'a>,
) -> Result<Tensor> {
    let groups = Vec::from_iter(groups);
    let inputs = groups.as_flattened();
    let site = Site::of("reduce_each", inputs)?;
    let [result] = array_of(with_views("reduce_each", &[], inputs, |_, inputs| {
        let results = stridewise::reduce_each(arrays(inputs, groups.len()), formula);
        evaluate(&site, &[Expr::from(&results.map_err(Error::wrap)?)])
    })?);
    match inputs.iter().find(|input| is_tracked(input)) {
        Some(input) if result.0.dtype().is_float() => attach_refusal("reduce_each", result, input),
        _ => Ok(untracked(result)),
    }
}

fn arrays<T, const N: usize>(items: Vec<T>, count: usize) -> impl Iterator<Item = [T; N]> {
    let mut items = items.into_iter();
    (0..count).map(move |_| array_of(&mut items))
}
