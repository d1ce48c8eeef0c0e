//! When the CPU looks results up in a table, and how.

use smallvec::smallvec;
use stridewise_kernels::dtype::DType::{self, U8, U16, U64};
use stridewise_kernels::function::{Columns, Function};
use stridewise_kernels::registry::{OPERATIONS, Row};

use super::{Cpu, mapping};
use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::memory::pointer_to;
use crate::job::Job;
use crate::job::graph::{Graph, Step, Value, Work};

/// How often each entry must be used on average to repay its making.
const MIN_USES: usize = 8;
/// A shorter job would not repay a second one's setting up.
const MIN_LEN: usize = 1 << 14;
/// A lookup takes about as long as cheap steps that write this many bytes.
const LOOKUP_COST: usize = 16;

/// Of a key and a table's address. By the logarithm of the key's width, and then of the entry's.
static LOOKUPS: [[Function; 4]; 2] = [lookups::<u8>(&[U8, U64]), lookups::<u16>(&[U16, U64])];

const fn lookups<Key: Element + Into<usize>>(args: &'static [DType]) -> [Function; 4] {
    const fn of<Key: Element + Into<usize>, Entry: Element>(args: &'static [DType]) -> Function {
        Function {
            name: "lookup",
            args,
            result: Entry::DTYPE,
            patch: None,
            run: look_up::<Key, Entry>,
        }
    }
    [of::<Key, u8>(args), of::<Key, u16>(args), of::<Key, u32>(args), of::<Key, u64>(args)]
}

/// # Safety
/// As for [`Function::run`]. The table must have an entry for each key, and be one for all elements.
unsafe fn look_up<Key: Element + Into<usize>, Entry: Element>(
    columns: Columns,
    out: *mut u8,
    len: usize,
) {
    // SAFETY: passed on from the caller.
    unsafe {
        let table = pointer_to(columns[1].cast::<u64>().read()).cast::<Entry>();
        let entry = |key: Key| table.add(key.into()).read();
        let (groups, rest) = std::slice::from_raw_parts(columns[0].cast(), len).as_chunks::<8>();
        for (at, group) in groups.iter().enumerate() {
            out.cast::<[Entry; 8]>().add(at).write(group.map(entry));
        }
        for (at, &key) in (len - rest.len()..).zip(rest) {
            out.cast::<Entry>().add(at).write(entry(key));
        }
    }
}

/// The divisions, and the inexact operations, which follow the exact ones in the table.
fn is_costly(function: &'static Function) -> bool {
    let divisions = [Row::FloorDivide, Row::Remainder, Row::Fmod].map(Row::operation);
    let inexact =
        OPERATIONS[Row::Pow as usize..].iter().filter(|operation| operation.row != Row::Relu);
    inexact.chain(divisions).any(|operation| {
        [function.result, DType::F16]
            .into_iter()
            .any(|dtype| operation.function(dtype) == Some(function))
    })
}

pub(super) fn is_worthwhile(job: &Job) -> bool {
    let graph = &job.graph;
    let Some(entries) = job.table_len() else { return false };
    let cost = |step: &Step| match step.work {
        Work::Call(function) if !is_costly(function) => function.result.size(),
        _ => LOOKUP_COST,
    };
    job.shape.iter().product::<usize>() >= (MIN_USES * entries).max(MIN_LEN)
        && graph.steps.iter().map(cost).sum::<usize>() >= LOOKUP_COST * graph.outputs.len()
}

/// # Safety
/// The job must be [sound](Job) for the CPU, and [`is_worthwhile`].
pub(super) unsafe fn run(job: Job) -> Result<()> {
    let (graph, tables) = (&job.graph, job.tabulate(&Cpu)?);
    let step = |(table, &output): (usize, &Value)| Step {
        work: Work::Call(
            &LOOKUPS[graph.inputs[0].width() - 1][graph.dtype(output).size().ilog2() as usize],
        ),
        args: smallvec![Value::Input(0), Value::Scalar(table)],
    };
    let graph = Graph {
        inputs: graph.inputs.clone(),
        scalars: smallvec![U64; tables.len()],
        steps: graph.outputs.iter().enumerate().map(step).collect(),
        outputs: (0..tables.len()).map(Value::Step).collect(),
    };
    let scalars = tables.iter().map(|table| table.1).collect();
    // SAFETY: the tables have an entry for each key. The caller vouches for the rest.
    unsafe { mapping::run(Job { graph, scalars, ..job }) }
}
