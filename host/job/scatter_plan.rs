//! Gives a back end a scatter or a put.

use super::backend::Backend;
use super::iter_space::IterSpace;
use super::operand::{ExtraAxis, Operand};
use super::plan::PlanBuilder;
use super::scatter::{Put, PutJob, Scatter, ScatterJob};
use super::unfused::{Array, UnfusedJob};
use crate::base::layout::Shape;

/// The result, and then the inputs.
fn arrays(UnfusedJob { inputs, results, .. }: UnfusedJob) -> Vec<Array> {
    results.into_iter().flatten().chain(inputs).collect()
}

pub(super) fn add_scatter<B: Backend>(
    backend: &B,
    Scatter { rule, indexing }: Scatter,
    job: UnfusedJob,
    plan: &mut PlanBuilder<B::Config>,
) {
    let arrays = arrays(job);
    let (Array { dtype, shape, .. }, indices) = (&arrays[0], &arrays[1]);
    let (outer, len, inner) = (shape[0], indices.shape[0], shape[2]);
    let job =
        ScatterJob { rule, indexing, index_dtype: indices.dtype, dtype: *dtype, outer, len, inner };
    backend.plan_scatter(job, arrays.into_iter().map(|array| array.operand).collect(), plan);
}

pub(super) fn add_put<B: Backend>(
    backend: &B,
    Put { axis, indexing }: Put,
    job: UnfusedJob,
    plan: &mut PlanBuilder<B::Config>,
) {
    let arrays = arrays(job);
    let (mut shape, indices) = (arrays[0].shape.clone(), &arrays[1]);
    shape[axis] = indices.shape[axis];
    let index_shape = [0..axis, axis..axis + 1, axis + 1..shape.len()]
        .map(|axes| indices.shape[axes].iter().product());
    let job = PutJob { indexing, index_dtype: indices.dtype, index_shape };
    let mut operands = Vec::from_iter(arrays.into_iter().map(broadcast));
    let stride = std::mem::take(&mut operands[0].strides[axis]);
    operands[0].extra = ExtraAxis::Table { last: indexing.size - 1, stride };
    let order = Shape::from_iter((0..shape.len()).rev().filter(|&axis| shape[axis] > 1));
    backend.plan_put(job, IterSpace::merged(&shape, &order, operands), plan);
}

/// The array's operand, which repeats along each axis of size 1.
fn broadcast(Array { shape, mut operand, .. }: Array) -> Operand {
    for (stride, size) in operand.strides.iter_mut().zip(shape) {
        *stride *= i64::from(size > 1);
    }
    operand
}
