//! One formula for each group of tensors in a list, in a few launches.

use std::array;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::invocation::{Invocation, SlotValues, misalignment};
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{Layout, Shape};
use crate::device::region::Region;
use crate::expr::Expr;
use crate::expr::key::Scope;
use crate::expr::node::{Slot, same_device};
use crate::schedule::call::Output;
use crate::tensor::Tensor;
use crate::tensor::view::{View, ViewMut};

/// Does [`update_all`](crate::update_all) for each group in a list, with the same bits. A group is
/// some targets and some inputs, such as a parameter with its moments, and its gradient.
///
/// The groups may have any shapes, layouts and dtypes, on one device. A GPU takes hundreds of them in
/// one launch. `change` is called once for groups that are laid out alike, and may read other tensors
/// too. A mistake in any group is returned before anything is written.
///
/// ```
/// # use stridewise::{Tensor, update_each};
/// let mut weights = [Tensor::from_vec(vec![1f32, 2.0], [2])?, Tensor::from_vec(vec![3f32], [1, 1])?];
/// let gradients = [Tensor::from_vec(vec![4f32, 8.0], [2])?, Tensor::from_vec(vec![4f32], [1, 1])?];
/// let groups = weights.iter_mut().zip(&gradients).map(|(w, g)| ([w.view_mut()], [g.view()]));
/// update_each(groups, |[w], [g]| [w - g * 0.25])?;
/// assert_eq!(weights[1].to_vec::<f32>()?, [2.0]);
/// # Ok::<(), stridewise::Error>(())
/// ```
pub fn update_each<'a, const N: usize, const M: usize>(
    groups: impl IntoIterator<Item = ([ViewMut<'a>; N], [View<'a>; M])>,
    change: impl Fn([Expr<'a>; N], [Expr<'a>; M]) -> [Expr<'a>; N],
) -> Result<()> {
    const { assert!(N > 0, "a group needs a target") };
    let (groups, scope) = (Vec::from_iter(groups), Scope::new());
    let mut regions = Vec::with_capacity(groups.len() * (N + M));
    for (targets, inputs) in &groups {
        regions.extend(targets.iter().map(|target| &target.region));
        regions.extend(inputs.iter().map(|input| &input.region));
    }
    let values = |group: &[&Region]| {
        let (old, inputs) =
            (slots(scope, Slot::Output, group), slots(scope, Slot::Input, &group[N..]));
        Vec::from(change(old, inputs))
    };
    // SAFETY: every target is a mutable view, and so shares no element with another tensor.
    unsafe { write_each("update_each", scope, &regions, [N, M], &values) }
}

/// Evaluates `formula` for each group in a list, and stacks the results along a new first axis. They
/// must have one shape and dtype, as a reduction of each group to a number does.
///
/// It has the bits of the calls one by one, and takes as few launches as [`update_each`], which can
/// write such results into a tensor that exists. An empty list is an error, since it has no device.
///
/// ```
/// # use stridewise::{Tensor, reduce_each};
/// let gradients = [Tensor::from_vec(vec![3f32, 0.0], [2])?, Tensor::from_vec(vec![-4f32], [1, 1])?];
/// let norms = reduce_each(gradients.iter().map(|g| [g.view()]), |[g]| g.norm(..))?;
/// assert_eq!(norms.to_vec::<f32>()?, [3.0, 4.0]);
/// assert_eq!(norms.norm(..).eval()?.item::<f32>()?, 5.0);
/// # Ok::<(), stridewise::Error>(())
/// ```
pub fn reduce_each<'a, const M: usize>(
    groups: impl IntoIterator<Item = [View<'a>; M]>,
    formula: impl Fn([Expr<'a>; M]) -> Expr<'a>,
) -> Result<Tensor> {
    const { assert!(M > 0, "a group needs a tensor") };
    let (groups, scope) = (Vec::from_iter(groups), Scope::new());
    let inputs = Vec::from_iter(groups.iter().flatten().map(|input| &input.region));
    stacked(scope, &inputs, M, &|group| formula(slots(scope, Slot::Input, group)))
}

/// An expression for each of the first `N` regions.
fn slots<'a, const N: usize>(
    scope: Scope,
    slot: fn(usize) -> Slot,
    regions: &[&Region],
) -> [Expr<'a>; N] {
    array::from_fn(|number| {
        Expr::slot(scope, slot(number), regions[number].dtype, Some(&regions[number].layout.shape))
    })
}

/// `inputs` has `width` regions for each group.
fn stacked<'a>(
    scope: Scope,
    inputs: &[&Region],
    width: usize,
    formula: &dyn Fn(&[&Region]) -> Expr<'a>,
) -> Result<Tensor> {
    let first = inputs
        .get(..width)
        .ok_or_else(|| error!(Device, "reduce_each: the list is empty, so it has no device"))?;
    let type_of = |value: &Expr<'_>| -> Result<(DType, Shape)> {
        Ok((value.dtype()?, value.shape()?.into()))
    };
    let (dtype, shape) = type_of(&formula(first))?;
    let layout = Layout::row_major(&[&[inputs.len() / width], &shape[..]].concat())?;
    let results = Tensor::uninitialised(layout, dtype, &first[0].device)?;

    let row = Region { layout: Layout::row_major(&shape)?, ..results.region.clone() };
    let starts = (0..results.shape()[0]).map(|number| row.origin + (number * row.bytes()) as u64);
    let rows = Vec::from_iter(starts.map(|origin| Region { origin, ..row.clone() }));
    let mut regions = Vec::with_capacity(rows.len() + inputs.len());
    for (row, group) in rows.iter().zip(inputs.chunks(width)) {
        regions.push(row);
        regions.extend(group);
    }
    let checked = |group: &[&Region]| {
        let value = formula(&group[1..]);
        let (own, size) = type_of(&value)?;
        ensure!(
            own == dtype,
            DType,
            "reduce_each: results are {dtype} and {own}; cast them to one dtype"
        );
        ensure!(
            size == shape,
            Shape,
            "reduce_each: results of shapes {shape:?} and {size:?} cannot be stacked"
        );
        Ok(value)
    };
    let values = |group: &[&Region]| vec![checked(group).unwrap_or_else(Expr::failed)];
    // SAFETY: the rows are the disjoint parts of a new tensor, and the caller borrows the inputs.
    unsafe { write_each("reduce_each", scope, &regions, [1, width], &values)? };
    Ok(results)
}

/// A group, compared by all that a plan may depend on of it.
#[derive(Clone, Copy)]
struct Alike<'a>(&'a [&'a Region]);

fn plan_key(region: &Region) -> (DType, u64, &[usize], &[isize]) {
    (region.dtype, misalignment(region), &region.layout.shape, &region.layout.strides)
}

impl PartialEq for Alike<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| plan_key(own) == plan_key(other))
    }
}

impl Eq for Alike<'_> {}

impl Hash for Alike<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|region| plan_key(region).hash(state));
    }
}

/// `regions` has the outputs and then the inputs of each group. Writes the `values` of each group,
/// which are built and planned once for groups that are alike.
///
/// # Safety
/// Each output must come from a mutable view, and all that the values read must be borrowed.
unsafe fn write_each<'a>(
    name: &str,
    scope: Scope,
    regions: &[&Region],
    [outputs, inputs]: [usize; 2],
    values: &dyn Fn(&[&Region]) -> Vec<Expr<'a>>,
) -> Result<()> {
    let Some(Region { device, .. }) = regions.first() else { return Ok(()) };
    regions.iter().try_for_each(|region| same_device(name, device, &region.device))?;
    let (mut numbers, mut sets) = (FxHashMap::default(), Vec::<Vec<_>>::new());
    for group in regions.chunks(outputs + inputs) {
        let number = *numbers.entry(Alike(group)).or_insert(sets.len());
        sets.resize_with(numbers.len(), Vec::new);
        sets[number].push(group);
    }
    let values = Vec::from_iter(sets.iter().map(|groups| values(groups[0])));
    let mut calls = SmallVec::<[_; 1]>::new();
    for (groups, values) in sets.iter().zip(&values) {
        let (outputs, inputs) = groups[0].split_at(outputs);
        let slots = SlotValues { scope: Some(scope), inputs, outputs, ..SlotValues::default() };
        calls.push((Invocation::of(name, values, slots, Output::New, device)?, &groups[..]));
    }
    // SAFETY: passed on from the caller, and the groups of each call are alike.
    unsafe { Invocation::run_for_each(device, &calls) }
}
