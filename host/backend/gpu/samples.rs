//! Jobs for unit tests, which need no memory behind them.

use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType::{self, BF16, F32};
use stridewise_kernels::registry::OpCode;

use crate::base::layout::Layout;
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::operand::{Buffer, Operand};
use crate::job::reduce::op::{Reducer, Rule};
use crate::job::{Job, Kind};

/// A job of one input, whose output is its last step. `layouts` are the output's and the input's.
pub(super) fn job(
    input: Input,
    steps: &[(Work, &[Value])],
    layouts: [&Layout; 2],
    axes: u64,
) -> Job {
    let steps = steps.iter().map(|&(work, args)| Step { work, args: args.into() }).collect();
    let mut graph = Graph { steps, ..Graph::default() };
    graph.inputs.push(input);
    graph.outputs.push(Value::Step(graph.steps.len() - 1));
    let shape = layouts[1].shape.clone();
    let operand =
        |at| Operand::new(Buffer::None, graph.operand(at).width(), layouts[at], shape.len());
    let operands = vec![operand(0), operand(1)];
    Job { kind: Kind::reducing(axes), graph, scalars: Vec::new(), shape, operands }
}

pub(super) fn sum_of(dtype: DType) -> Work {
    Work::Reduce(Reducer { rule: Rule::Sum, dtype }, 0)
}

/// The sums in f32 of a matrix, over the axes that have a bit in `axes`.
pub(super) fn row_sums(dtype: DType, shape: [usize; 2], strides: [isize; 2], axes: u64) -> Job {
    let from = Layout { shape: shape[..].into(), strides: strides[..].into(), offset: 0 };
    let to =
        Layout::row_major(&[0, 1].map(|axis| if axes >> axis & 1 == 1 { 1 } else { shape[axis] }));
    let steps: [(_, &[_]); 2] =
        [(Work::Call(cast(dtype, F32)), &[Value::Input(0)]), (sum_of(F32), &[Value::Step(0)])];
    job(Input::Memory(dtype), &steps, [&to.unwrap(), &from], axes)
}

/// Each element of a bf16 matrix times its row's sum.
pub(super) fn times_row_sums(shape: [usize; 2]) -> Job {
    let steps: [(_, &[_]); 4] = [
        (Work::Call(cast(BF16, F32)), &[Value::Input(0)]),
        (sum_of(F32), &[Value::Step(0)]),
        (Work::Call(OpCode::Multiply.function(F32)), &[Value::Step(0), Value::Step(1)]),
        (Work::Call(cast(F32, BF16)), &[Value::Step(2)]),
    ];
    job(Input::Memory(BF16), &steps, [&Layout::row_major(&shape).unwrap(); 2], 0b10)
}
