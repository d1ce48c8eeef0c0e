//! The verifying mode: each job of a GPU is repeated on the CPU, and the results compared.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use stridewise_kernels::dtype::DType;

use crate::base::element::Scalar;
use crate::base::error::{Result, error};
use crate::base::layout::{Layout, indices_of};
use crate::base::memory::{HostBuffer, pointer_to};
use crate::device::{Device, storage};
use crate::job::graph::{Step, Value, Work};
use crate::job::walk::Operand;
use crate::job::{Action, Job};

pub(super) static IS_ON: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("STRIDEWISE_VERIFY").is_some_and(|value| !value.is_empty() && value != "0")
});

/// The last steps of an expression that an error lists.
const LISTED_STEPS: usize = 40;

/// Runs the job, whose outputs the caller knows under `shapes`.
///
/// # Safety
/// The job must be [sound](Job) for the device.
pub(super) unsafe fn execute(
    device: &Device,
    job: Job,
    shapes: &[&[usize]],
    action: Action,
) -> Result<()> {
    // SAFETY: passed on from the caller.
    unsafe {
        // During a capture nothing runs yet.
        if *IS_ON && action == Action::Run && *device != Device::cpu() && !device.is_capturing()? {
            return verified(device, job, shapes);
        }
        device.execute(job, action)
    }
}

/// # Safety
/// As for [`execute`].
#[cold]
unsafe fn verified(device: &Device, job: Job, shapes: &[&[usize]]) -> Result<()> {
    let (cpu, outputs) = (Device::cpu(), job.graph.outputs.len());
    let shape_of =
        |operand| if job.is_per_row(operand) { job.shape_of_rows() } else { job.shape.clone() };
    let (mut repeat, mut memory) = (job.clone(), Vec::new());
    // SAFETY: the caller vouches for the job, and the repeat's memory is our own.
    unsafe {
        for (place, operand) in job.operands.iter().enumerate() {
            let (buffer, own) = match place.checked_sub(outputs) {
                None => dense(&shape_of(operand), operand.width)?,
                Some(input) if job.graph.inputs[input].is_memory() => fetch(device, &job, operand)?,
                Some(_) => continue,
            };
            repeat.operands[place] = own;
            memory.push(buffer);
        }
        device.execute(job.clone(), Action::Run)?;
        cpu.execute(repeat, Action::Run)?;
        for (output, (operand, expected)) in
            job.operands.iter().zip(&memory).enumerate().take(outputs)
        {
            let (value, shape) = (job.graph.outputs[output], shape_of(operand));
            let dtype = job.graph.dtype(value);
            let ((_fetched, from), (found, to)) =
                (fetch(device, &job, operand)?, dense(&shape, operand.width)?);
            cpu.execute(Job::copy(dtype, &shape, from, to), Action::Run)?;
            let pair = |at| [&found, expected].map(|buffer| element(buffer, dtype, at));
            let differ = |[a, b]: [Scalar; 2]| {
                a.word != b.word && !(a.to_f64().is_nan() && b.to_f64().is_nan())
            };
            if let Some(at) = (0..shape.iter().product()).find(|&at| differ(pair(at))) {
                let [found, expected] =
                    pair(at).map(|scalar| format!("{scalar} ({:#x})", scalar.word));
                return Err(error!(
                    Driver,
                    "verification failed on {}: element {:?} is {found}, but the CPU gives {expected}, in {}",
                    device.description(),
                    indices_of(at, shapes[output]),
                    listing(&job, value)
                ));
            }
        }
    }
    Ok(())
}

/// New row-major memory on the host.
fn dense(shape: &[usize], width: usize) -> Result<(HostBuffer, Operand)> {
    let layout = Layout::row_major(shape)?;
    let buffer = HostBuffer::new(layout.len() * width)?;
    let operand = Operand::new(buffer.address(), width, &layout, shape.len());
    Ok((buffer, operand))
}

/// A copy of all the memory that the operand spans. No kernel takes part, since none is trusted.
///
/// # Safety
/// The operand must be the job's, in live memory of the device.
unsafe fn fetch(device: &Device, job: &Job, operand: &Operand) -> Result<(HostBuffer, Operand)> {
    let extent = operand.extent(&job.shape);
    let bytes = (extent.end - extent.start) as usize;
    let buffer = HostBuffer::new(bytes)?;
    // SAFETY: an operand lies in one allocation, and the buffer is new.
    unsafe { storage::copy((device, extent.start), (&Device::cpu(), buffer.address()), bytes)? };
    let address = buffer.address() + (operand.address - extent.start);
    Ok((buffer, Operand { address, ..operand.clone() }))
}

/// # Safety
/// The buffer must hold more than `at` elements.
unsafe fn element(buffer: &HostBuffer, dtype: DType, at: usize) -> Scalar {
    let mut bytes = [0; 8];
    // SAFETY: passed on from the caller.
    unsafe {
        pointer_to(buffer.address())
            .add(at * dtype.size())
            .copy_to(bytes.as_mut_ptr(), dtype.size())
    };
    Scalar { dtype, word: u64::from_le_bytes(bytes) }
}

/// The steps that lead to `result`.
fn listing(job: &Job, result: Value) -> String {
    let graph = &job.graph;
    let name = |value: Value| match value {
        Value::Input(input) => format!("{}_input{input}", graph.dtype(value)),
        Value::Scalar(scalar) => {
            Scalar { dtype: graph.dtype(value), word: job.scalars[scalar] }.to_string()
        }
        Value::Step(step) => format!("t{step}"),
    };
    let (mut waiting, mut lines) =
        (BTreeSet::from_iter(result.step()), vec![format!("result = {}", name(result))]);
    while let Some(step) = waiting.pop_last().filter(|_| lines.len() <= LISTED_STEPS) {
        let Step { work, args } = &graph.steps[step];
        let callee = match work {
            Work::Call(function) => function.name.to_owned(),
            Work::Fold(fold, _) => format!("{:?}", fold.rule),
            Work::Gather => "gather".to_owned(),
        };
        lines.push(format!(
            "t{step} = {callee}({})",
            Vec::from_iter(args.iter().map(|&arg| name(arg))).join(", ")
        ));
        waiting.extend(args.iter().filter_map(|arg| arg.step()));
    }
    lines.reverse();
    lines.join("; ")
}
