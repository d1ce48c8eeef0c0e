//! Recipes for many kinds of layout, which need no memory behind them.

use smallvec::smallvec;
use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::fill::random::BITS_16;
use stridewise_kernels::registry::Row;

use crate::backend::gpu::recipe::{Folding, Form, Teams};
use crate::backend::gpu::{KernelKey, teams, tuning};
use crate::base::layout::Layout;
use crate::job::graph::{Graph, Input, KeyIn, Step, Value, Work};
use crate::job::iter_space::IterSpace;
use crate::job::operand::{Buffer, Operand};
use crate::job::reduce::op::{Reducer, Rule};
use crate::job::reduce::rows::RowMatrix;
use crate::job::{Job, Kind};

const CACHE_BYTES: usize = 8 << 20;

/// Casts from each width to each width, over each kind of layout.
pub(super) fn sample_recipes() -> Vec<KernelKey> {
    // The shape, and the input's strides and offset.
    let layouts: [(&[usize], &[isize], isize); 10] = [
        (&[512, 512], &[512, 1], 0),
        (&[512, 512], &[512, 1], 1),
        (&[512, 512], &[-512, -1], 512 * 512 - 1),
        (&[512, 512], &[1, 0], 0),
        (&[512, 511], &[0, 1], 0),
        (&[512, 3], &[0, 1], 0),
        (&[512, 512], &[1, 512], 0),
        (&[511, 511], &[1, 511], 0),
        (&[8, 64, 64], &[4096, 1, 64], 0),
        (&[2, 512], &[1 << 32, 1], 0),
    ];
    let dtypes = [DType::U8, DType::I16, DType::F32, DType::I64];
    let mut recipes = Vec::new();
    // A function with a rare path stands in for the cast that would do nothing.
    let sin = Row::Sin.function(DType::F32);
    for (shape, strides, offset) in layouts {
        let from = Layout { shape: shape.into(), strides: strides.into(), offset };
        let to = Layout::row_major(shape).unwrap();
        for input in dtypes
            .map(Input::Memory)
            .into_iter()
            .chain([Input::Index, Input::Source(&BITS_16, KeyIn::Memory)])
        {
            for dtype in dtypes {
                let function = if [input.dtype(), dtype] == [DType::F32; 2] {
                    sin
                } else {
                    cast(input.dtype(), dtype)
                };
                let step =
                    |function, arg| Step { work: Work::Call(function), args: smallvec![arg] };
                let back = cast(dtype, input.dtype());
                let graph = Graph {
                    inputs: smallvec![input],
                    scalars: smallvec![],
                    steps: smallvec![step(function, Value::Input(0)), step(back, Value::Step(0))],
                    outputs: smallvec![Value::Step(0)],
                };
                let operands = vec![
                    Operand::new(Buffer::None, dtype.size(), &to, shape.len()),
                    Operand::new(Buffer::None, input.width(), &from, shape.len()),
                ];
                recipes.push(tuning::choose(graph, &IterSpace::new(shape, operands), 1));
            }
        }
    }
    let padded = Layout { shape: smallvec![512, 511], strides: smallvec![513, 1], offset: 0 };
    for dtype in [DType::U8, DType::I16, DType::F32] {
        let graph = Graph {
            inputs: smallvec![Input::Memory(DType::F32)],
            steps: smallvec![Step {
                work: Work::Call(cast(DType::F32, dtype)),
                args: smallvec![Value::Input(0)]
            }],
            outputs: smallvec![Value::Step(0)],
            ..Graph::default()
        };
        let operands = [dtype.size(), 4].map(|width| Operand::new(Buffer::None, width, &padded, 2));
        recipes.push(tuning::choose(graph, &IterSpace::new(&padded.shape, operands.into()), 1));
    }
    recipes.extend([folding(), ragged_row_program(), division_by_a_scalar()]);
    for (graph, matrix) in [[1001, 1], [1, 33]].map(narrow_sum) {
        let teams = teams::for_chunks(&graph, &matrix, usize::MAX, true).unwrap();
        recipes.push(folded_by(teams, graph, &matrix));
    }
    recipes
}

fn division_by_a_scalar() -> KernelKey {
    let graph = Graph {
        inputs: smallvec![Input::Memory(DType::F32)],
        scalars: smallvec![DType::F32],
        steps: smallvec![Step {
            work: Work::Call(Row::Divide.function(DType::F32)),
            args: smallvec![Value::Input(0), Value::Scalar(0)]
        }],
        outputs: smallvec![Value::Step(0)],
    };
    let operands = vec![Operand::new(Buffer::None, 4, &Layout::row_major(&[4096]).unwrap(), 1); 2];
    tuning::choose(graph, &IterSpace::new(&[4096], operands), 1)
}

/// A sum of all of an odd matrix with these strides.
fn narrow_sum(strides: [isize; 2]) -> (Graph, RowMatrix) {
    let layout = Layout { shape: smallvec![33, 1001], strides: strides[..].into(), offset: 0 };
    let sum = Work::Reduce(Reducer { rule: Rule::Sum, dtype: DType::F32 }, 0);
    let graph = Graph {
        inputs: smallvec![Input::Memory(DType::BF16)],
        steps: smallvec![
            Step {
                work: Work::Call(cast(DType::BF16, DType::F32)),
                args: smallvec![Value::Input(0)]
            },
            Step { work: sum, args: smallvec![Value::Step(0)] },
        ],
        outputs: smallvec![Value::Step(1)],
        ..Graph::default()
    };
    let operands = vec![
        Operand::new(Buffer::None, 4, &Layout::default(), 2),
        Operand::new(Buffer::None, 2, &layout, 2),
    ];
    let job = Job {
        graph,
        scalars: Vec::new(),
        shape: layout.shape,
        kind: Kind::Reduce { axes: 0b11 },
        operands,
    };
    let matrix = RowMatrix::new(&job);
    (job.graph, matrix)
}

/// A sum of gathered rows that each take several warps.
fn folding() -> KernelKey {
    let shape = [8, 5000];
    let sum = Work::Reduce(Reducer { rule: Rule::Sum, dtype: DType::F64 }, 0);
    let graph = Graph {
        inputs: smallvec![Input::Table(DType::F64)],
        scalars: smallvec![DType::Bool, DType::U64, DType::U64],
        steps: smallvec![
            Step { work: Work::Gather, args: smallvec![Value::Scalar(1), Value::Input(0)] },
            Step { work: sum, args: smallvec![Value::Step(0)] },
            Step { work: Work::CheckIndex, args: (0..3).map(Value::Scalar).collect() },
        ],
        outputs: smallvec![Value::Step(1)],
    };
    let operands = [[8, 1], shape]
        .map(|own| Operand::new(Buffer::None, 8, &Layout::row_major(&own).unwrap(), 2));
    let job = Job {
        graph,
        scalars: Vec::new(),
        shape: shape[..].into(),
        kind: Kind::Reduce { axes: 0b10 },
        operands: operands.into(),
    };
    let matrix = RowMatrix::new(&job);
    let teams = teams::for_rows(&job.graph, &matrix).unwrap();
    folded_by(teams, job.graph, &matrix)
}

/// Each element times its row's sum, in rows that fill a block and start anywhere.
fn ragged_row_program() -> KernelKey {
    let layout = Layout::row_major(&[100, 50_001]).unwrap();
    let (wide, narrow) = (DType::F32, DType::BF16);
    let step = |work, args: &[Value]| Step { work, args: args.into() };
    let graph = Graph {
        inputs: smallvec![Input::Memory(narrow)],
        steps: smallvec![
            step(Work::Call(cast(narrow, wide)), &[Value::Input(0)]),
            step(Work::Reduce(Reducer { rule: Rule::Sum, dtype: wide }, 0), &[Value::Step(0)]),
            step(Work::Call(Row::Multiply.function(wide)), &[Value::Step(0), Value::Step(1)]),
            step(Work::Call(cast(wide, narrow)), &[Value::Step(2)]),
        ],
        outputs: smallvec![Value::Step(3)],
        ..Graph::default()
    };
    let operands = vec![Operand::new(Buffer::None, 2, &layout, 2); 2];
    let job = Job {
        graph,
        scalars: Vec::new(),
        shape: layout.shape,
        kind: Kind::Reduce { axes: 0b10 },
        operands,
    };
    let matrix = RowMatrix::new(&job);
    folded_by(teams::for_rows(&job.graph, &matrix).unwrap(), job.graph, &matrix)
}

fn folded_by(teams: Teams, graph: Graph, matrix: &RowMatrix) -> KernelKey {
    KernelKey {
        form: Form::Folding(Box::new(Folding::new(teams, &graph, matrix, CACHE_BYTES))),
        graph,
    }
}
