//! Kernels for many kinds of layout, which between them call every snippet that is not arithmetic.

use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType::{self, BF16, F32, F64, I16, I64, U8, U64};
use stridewise_kernels::fill::random::BITS_16;
use stridewise_kernels::registry::OpCode;

use crate::backend::gpu::DeviceProperties;
use crate::backend::gpu::ir::kernel::Kernel;
use crate::backend::gpu::samples::{job, row_sums, sum_of, times_row_sums};
use crate::base::layout::Layout;
use crate::job::graph::{Input, KeyIn, Value, Work};
use crate::job::planner::plan;
use crate::job::reduce::op::{Reducer, Rule};
use crate::job::{Job, Kind};

pub(super) fn sample_kernels() -> Vec<Kernel> {
    let mut jobs = casts();
    let padded = Layout { shape: [512, 511][..].into(), strides: [513, 1][..].into(), offset: 0 };
    jobs.extend([U8, I16, F32].map(|dtype| {
        job(
            Input::Memory(F32),
            &[(Work::Call(cast(F32, dtype)), &[Value::Input(0)])],
            [&padded; 2],
            0,
        )
    }));
    jobs.extend([sum_of_gathered_rows(), times_row_sums([100, 50_001]), division_by_a_scalar()]);
    jobs.extend([[1001, 1], [1, 33]].map(|strides| row_sums(BF16, [33, 1001], strides, 0b11)));
    jobs.extend([[2, 1 << 20], [4096, 50_000]].map(running_sums));
    let jobs = jobs.into_iter().map(Into::into).collect();
    let plan = plan(&DeviceProperties::new(8 << 20, false, 0.0), jobs, Default::default()).unwrap();
    plan.launches.iter().map(|launch| launch.config.key.emit()).collect()
}

/// Casts from each width to each width, over each kind of layout.
fn casts() -> Vec<Job> {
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
    let (dtypes, mut jobs) = ([U8, I16, F32, I64], Vec::new());
    let generated = [Input::Index, Input::Source(&BITS_16, KeyIn::Memory)];
    for (shape, strides, offset) in layouts {
        let from = Layout { shape: shape.into(), strides: strides.into(), offset };
        let to = Layout::row_major(shape).unwrap();
        for input in dtypes.map(Input::Memory).into_iter().chain(generated) {
            for dtype in dtypes {
                // A function with a rare path stands in for the cast that would do nothing.
                let is_same = [input.dtype(), dtype] == [F32; 2];
                let first =
                    if is_same { OpCode::Sin.function(F32) } else { cast(input.dtype(), dtype) };
                let steps: [(_, &[_]); 2] = [
                    (Work::Call(first), &[Value::Input(0)]),
                    (Work::Call(cast(dtype, dtype)), &[Value::Step(0)]),
                ];
                jobs.push(job(input, &steps, [&to, &from], 0));
            }
        }
    }
    jobs
}

fn division_by_a_scalar() -> Job {
    let steps: [(_, &[_]); 1] =
        [(Work::Call(OpCode::Divide.function(F32)), &[Value::Input(0), Value::Scalar(0)])];
    let mut job = job(Input::Memory(F32), &steps, [&Layout::row_major(&[4096]).unwrap(); 2], 0);
    job.graph.scalars.push(F32);
    job
}

fn running_sums(shape: [usize; 2]) -> Job {
    let work = Work::Scan(Reducer { rule: Rule::Sum, dtype: F32 }, 0);
    let layout = Layout::row_major(&shape).unwrap();
    let job = job(Input::Memory(F32), &[(work, &[Value::Input(0)])], [&layout; 2], 0);
    Job { kind: Kind::Scan { axes: 0b10 }, ..job }
}

/// Each row takes several warps.
fn sum_of_gathered_rows() -> Job {
    let steps: [(_, &[_]); 3] = [
        (Work::CheckIndex, &[0, 1, 2].map(Value::Scalar)),
        (Work::Gather, &[Value::Scalar(1), Value::Input(0)]),
        (sum_of(F64), &[Value::Step(1)]),
    ];
    let [to, from] = [[8, 1], [8, 5000]].map(|shape| Layout::row_major(&shape).unwrap());
    let mut job = job(Input::Table(F64), &steps, [&to, &from], 0b10);
    job.graph.scalars.extend([DType::Bool, U64, U64]);
    job
}
