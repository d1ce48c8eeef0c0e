//! Runs a case as one call on a device.

use stridewise::{
    DType, Device, Expr, Op, Program, Result, Tensor, View, ViewMut, eval_all, update_all,
};

use crate::case::{Buffer, Call, Case, Operand, Scalar, Step};
use crate::operations::inputs::FIXED_EXPONENTS;
use crate::operations::value::tensor;

/// For each output, the new tensor or the whole buffer that it lies in.
pub fn run(case: &Case, device: &Device) -> Result<Vec<Tensor>> {
    // A call's third time is from a kept plan.
    let earlier = if case.nodes.len().is_multiple_of(5) { 2 } else { 0 };
    let _keeps_addresses_apart = Vec::from_iter((0..earlier).map(|_| run_once(case, device)));
    run_once(case, device)
}

fn run_once(case: &Case, device: &Device) -> Result<Vec<Tensor>> {
    let upload = |buffer: &Buffer, dtype: DType, shape: &[usize]| {
        tensor(&buffer.contents(dtype, shape), dtype, device)
    };
    let mut sources = Vec::new();
    for node in &case.nodes {
        if let Step::Input(buffer) = &node.step {
            sources.push((upload(buffer, node.dtype, &node.shape)?, buffer, &node.shape[..]));
        }
    }
    let inputs = views(&sources)?;
    let results = |old| exprs(case, inputs.iter().cloned().map(Expr::from), old, Scalar::expr);
    match case.call {
        Call::Eval => return eval(results(Vec::new())),
        Call::EvalOn => return Ok(vec![results(Vec::new())[0].eval_on(device)?]),
        Call::Assign | Call::Update | Call::Program => {}
    }

    let new_buffers = || -> Result<Vec<_>> {
        case.outputs.iter().map(|out| upload(&out.buffer, out.dtype, &out.shape)).collect()
    };
    let mut buffers = new_buffers()?;
    let mut targets = mutable_views(case, &mut buffers)?;
    match case.call {
        Call::Assign => targets[0].assign(&results(Vec::new())[0])?,
        Call::Update => update(&mut targets, results)?,
        _ => {
            let (program, floats, integers) = program(case, &inputs)?;
            // Prepared for other memory and other numbers, so that the run is one of a kept plan.
            let other_sources =
                sources.iter().map(|(x, buffer, shape)| Ok((x.try_clone()?, *buffer, *shape)));
            let other_sources = other_sources.collect::<Result<Vec<_>>>()?;
            let mut other_buffers = new_buffers()?;
            // The zeros that stand in for integers may give one that does not fit.
            _ = program
                .prepare(&views(&other_sources)?, &mut mutable_views(case, &mut other_buffers)?);
            program.run_with(&inputs, &floats, &integers, &[], &mut targets)?
        }
    }
    drop(targets);
    Ok(buffers)
}

fn views<'a>(sources: &'a [(Tensor, &Buffer, &[usize])]) -> Result<Vec<View<'a>>> {
    let views = sources.iter().map(|(memory, buffer, shape)| {
        buffer.placement.view(memory.view(), shape)?.broadcast_to(shape)
    });
    views.collect()
}

fn mutable_views<'a>(case: &Case, buffers: &'a mut [Tensor]) -> Result<Vec<ViewMut<'a>>> {
    let targets = buffers.iter_mut().zip(&case.outputs);
    targets.map(|(memory, out)| out.buffer.placement.view(memory.view_mut(), &out.shape)).collect()
}

/// The expression of each output.
fn exprs<'a>(
    case: &Case,
    mut inputs: impl Iterator<Item = Expr<'a>>,
    old: Vec<Expr<'a>>,
    mut scalar: impl FnMut(Scalar) -> Expr<'a>,
) -> Vec<Expr<'a>> {
    let mut built: Vec<Expr<'a>> = Vec::new();
    for node in &case.nodes {
        built.push(match node.step {
            Step::Input(_) => inputs.next().unwrap(),
            Step::Old(output) => old[output].clone(),
            // A slot's last bit may differ from that of these literals.
            Step::Apply(Op::Pow, ref operands) if is_fixed_exponent(operands[1]) => {
                node.expr(|operand| built[operand].clone(), Scalar::expr)
            }
            _ => node.expr(|operand| built[operand].clone(), &mut scalar),
        });
    }
    case.outputs.iter().map(|output| built[output.node].clone()).collect()
}

fn is_fixed_exponent(operand: Operand) -> bool {
    match operand {
        Operand::Scalar(Scalar::F64(exponent)) => FIXED_EXPONENTS.contains(&exponent),
        Operand::Scalar(Scalar::I64(exponent)) => FIXED_EXPONENTS.contains(&(exponent as f64)),
        _ => false,
    }
}

fn eval(results: Vec<Expr<'_>>) -> Result<Vec<Tensor>> {
    match &results[..] {
        [only] => Ok(vec![only.eval()?]),
        several => eval_all(several),
    }
}

fn update<'a>(
    targets: &'a mut [ViewMut<'_>],
    change: impl FnOnce(Vec<Expr<'a>>) -> Vec<Expr<'a>>,
) -> Result<()> {
    macro_rules! by_count {
        ($($count:literal: $($target:ident)*,)*) => {
            match targets {
                [only] => only.update(|old| change(vec![old]).remove(0)),
                $([$($target),*] => update_all(($($target),*), |old| {
                    let new = change(<[_; $count]>::from(old).into());
                    <[_; $count]>::try_from(new).unwrap().into()
                }),)*
                _ => unreachable!("update_all takes one to eight targets"),
            }
        };
    }
    by_count!(2: a b, 3: a b c, 4: a b c d, 5: a b c d e, 6: a b c d e f, 7: a b c d e f g,
        8: a b c d e f g h,)
}

/// With the values for its slots.
fn program(case: &Case, inputs: &[View<'_>]) -> Result<(Program, Vec<f64>, Vec<i64>)> {
    let (mut floats, mut integers) = (Vec::new(), Vec::new());
    let program = Program::new(|slots| {
        let inputs = Vec::from_iter(inputs.iter().map(|input| slots.input(input.dtype())));
        let old = case.outputs.iter().map(|output| slots.output(output.dtype)).collect();
        exprs(case, inputs.into_iter(), old, |scalar| match scalar {
            Scalar::F64(float) => {
                floats.push(float);
                slots.scalar()
            }
            Scalar::I64(integer) if integer % 3 != 0 => {
                integers.push(integer);
                slots.integer()
            }
            _ => scalar.expr(),
        })
    })?;
    Ok((program, floats, integers))
}
