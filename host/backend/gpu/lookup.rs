//! When a GPU looks results up in a table, and how: by a gather, whose table stays in the caches.

use smallvec::smallvec;
use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType;

use super::ptx::PartText;
use crate::job::Job;
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::walk::{ExtraAxis, Operand};

/// The instructions that an H100 runs while a lookup moves one byte.
const COST_OF_A_BYTE: usize = 9;
/// How often each entry must be used on average to repay its making.
const MIN_USES: usize = 4;

/// The instructions that looking up would save over the whole job.
pub(super) fn saving(job: &Job) -> usize {
    let len: usize = job.shape.iter().product();
    if job.table_len().is_none_or(|entries| len < MIN_USES * entries) {
        return 0;
    }
    let cost = |step: &Step| match step.work {
        Work::Call(function) => PartText::named(function.name).cost,
        _ => 0,
    };
    let bytes: usize = job.operands.iter().map(|operand| operand.width).sum();
    let cost: usize = job.graph.steps.iter().map(cost).sum();
    cost.saturating_sub(COST_OF_A_BYTE * bytes).saturating_mul(len)
}

/// The job that gathers the outputs of `job` from the tables at these addresses.
pub(super) fn from_tables(mut job: Job, tables: impl Iterator<Item = u64>) -> Job {
    let bits =
        |width: usize| [DType::U8, DType::U16, DType::U32, DType::U64][width.ilog2() as usize];
    let (key, last) = (bits(job.graph.inputs[0].width()), job.table_len().map_or(0, |len| len - 1));
    let index = Step { work: Work::Call(cast(key, DType::U64)), args: smallvec![Value::Input(0)] };
    let mut graph = Graph {
        inputs: smallvec![Input::Memory(key)],
        scalars: smallvec![DType::Bool],
        steps: smallvec![index],
        outputs: smallvec![],
    };
    // Every key is in range, so no fallback is taken.
    let mut scalars = vec![true.into()];
    for (place, address) in (1..).zip(tables) {
        let width = job.operands[place - 1].width;
        graph.inputs.push(Input::Table(bits(width)));
        graph.scalars.push(bits(width));
        scalars.push(0);
        let args = [Value::Step(0), Value::Scalar(0), Value::Scalar(place), Value::Input(place)];
        graph.steps.push(Step { work: Work::Gather, args: args.into() });
        graph.outputs.push(Value::Step(place));
        job.operands.push(Operand {
            extra: ExtraAxis { last, stride: width as i64, is_chunks: false },
            ..Operand::new(address, width, &Default::default(), job.shape.len())
        });
    }
    Job { graph, scalars, ..job }
}
