//! Runs a case one step at a time, on dense CPU tensors that need no broadcasting.

use stridewise::{DType, Device, Expr, Result, Tensor};

use crate::case::{Buffer, Case, Node, Output, Scalar, Step, whole};
use crate::gathers::Array;
use crate::operations::value::{Value, tensor, values};
use crate::placement::broadcast_places;

/// The value of each node.
pub fn steps(case: &Case) -> Result<Vec<Tensor>> {
    let mut done: Vec<Tensor> = Vec::new();
    for node @ Node { step, dtype, shape } in &case.nodes {
        let read = |buffer: &Buffer| {
            gather(&buffer.contents(*dtype, shape), &buffer.placement.places(shape), *dtype, shape)
        };
        let result = match step {
            Step::Input(buffer) => read(buffer)?,
            Step::Old(output) => read(&case.outputs[*output].buffer)?,
            Step::Fill(_)
            | Step::Cast(_)
            | Step::Bitcast(_)
            | Step::Apply(..)
            | Step::Choose(..) => node
                .expr(|operand| broadcast(&done[operand], shape), Scalar::expr)
                .eval_on(&Device::cpu())?,
            Step::Gradient(_) => whole(&case.nodes[..=done.len()], |number| (&done[number]).into())
                .eval_row_major()?,
            &Step::Gather(how, [table, indices]) => {
                let [table, indices] = [table, indices].map(|operand| Array::of(&done[operand]));
                how.expected(&table?, &indices?).on(&Device::cpu())?
            }
            Step::Reduce(..) | Step::SumTo(_) | Step::Scan(..) | Step::CrossEntropy(..) => {
                node.expr(|operand| (&done[operand]).into(), Scalar::expr).eval_on(&Device::cpu())?
            }
        };
        assert_eq!((result.dtype(), result.shape()), (*dtype, &shape[..]), "{step:?}");
        done.push(result);
    }
    Ok(done)
}

/// The elements of `output`, in row-major order.
pub fn elements(output: &Output, steps: &[Tensor]) -> Result<Vec<Value>> {
    values(&broadcast(&steps[output.node], &output.shape).cast(output.dtype).eval()?)
}

fn broadcast<'a>(from: &'a Tensor, shape: &[usize]) -> Expr<'a> {
    if from.shape() == shape {
        return from.into();
    }
    let places = broadcast_places(from.shape(), shape);
    let repeated = values(from).and_then(|values| gather(&values, &places, from.dtype(), shape));
    repeated.expect("the CPU copies a tensor").into()
}

fn gather(from: &[Value], places: &[usize], dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let (elements, cpu) = (Vec::from_iter(places.iter().map(|&place| from[place])), Device::cpu());
    tensor(&elements, dtype, &cpu)?.reshape(shape)?.to_device(&cpu)
}
