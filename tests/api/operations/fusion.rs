//! Random fused expressions equal their steps run one by one, bit for bit.

use std::fmt::Write;

use fastrand::Rng;
use rayon::prelude::*;
use stridewise::{DType, Device, Expr, Op, Result, eval_all};

use super::inputs::random;
use super::value::{assert_same, tensor, values};
use crate::support::Outcome;

on_every_device!(random_expressions_equal_their_steps);

const SHAPE: [usize; 2] = [5, 37];

/// One value in two forms: lazy on the device, and already computed on the CPU.
#[derive(Clone)]
struct Twin {
    name: String,
    fused: Expr<'static>,
    stepwise: Expr<'static>,
}

fn random_dtype(rng: &mut Rng) -> DType {
    let floats_only = rng.bool();
    let dtypes = DType::ALL.iter().filter(|dtype| dtype.is_float() || !floats_only);
    *rng.choice(Vec::from_iter(dtypes)).unwrap()
}

fn leaf(rng: &mut Rng, shape: [usize; 2], place: usize, device: &Device) -> Result<Twin> {
    let dtype = random_dtype(rng);
    let elements = Vec::from_iter((0..shape[0] * shape[1]).map(|_| random(rng, dtype)));
    let on = |device| tensor(&elements, dtype, &Device::cpu())?.reshape(shape)?.to_device(device);
    let (name, cpu) = (format!("{dtype}_{place}"), Device::cpu());
    Ok(Twin { name, fused: on(device)?.into(), stepwise: on(&cpu)?.into() })
}

fn scalar(rng: &mut Rng) -> Twin {
    let (whole, fraction) = (rng.i8(-2..9), rng.f64() * 4.0 - 1.0);
    let (name, expr) = match rng.bool() {
        true => (whole.to_string(), Expr::from(whole)),
        false => (fraction.to_string(), Expr::from(fraction)),
    };
    Twin { name, fused: expr.clone(), stepwise: expr }
}

fn check(seed: u64, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let shapes = [[1, SHAPE[1]], [SHAPE[0], 1], SHAPE, SHAPE].into_iter().enumerate();
    let leaves = shapes.map(|(place, shape)| leaf(rng, shape, place, device));
    let mut twins = leaves.collect::<Result<Vec<_>>>()?;
    let (mut listing, length) = (String::new(), twins.len() + rng.usize(3..12));
    while twins.len() < length {
        let (op, cast) =
            (*rng.choice(Op::ALL).unwrap(), (rng.u8(..6) == 0).then(|| random_dtype(rng)));
        // Each step uses the one before it, so that none is dead.
        let mut args = vec![twins[twins.len() - 1].clone()];
        while cast.is_none() && args.len() < op.arity() {
            args.push(if rng.u8(..4) == 0 {
                scalar(rng)
            } else {
                rng.choice(&twins).unwrap().clone()
            });
        }
        rng.shuffle(&mut args);
        let step = |form: fn(&Twin) -> &Expr<'static>| match cast {
            Some(dtype) => form(&args[0]).cast(dtype),
            None => op.apply(args.iter().map(form)),
        };
        // A refused step, such as a shift of floats, is drawn again.
        let Ok(result) = step(|twin| &twin.stepwise).eval() else { continue };
        let name = format!("t{}", twins.len());
        let (label, names) =
            (cast.map_or(op.name(), DType::name), args.iter().map(|arg| &arg.name));
        writeln!(listing, "{name} = {label}{:?}", Vec::from_iter(names)).unwrap();
        twins.push(Twin { name, fused: step(|twin| &twin.fused), stepwise: result.into() });
    }
    // Earlier steps are outputs too, since a later comparison would hide most of their bits.
    let outputs = [length - 1, rng.usize(4..length), rng.usize(4..length)].map(|i| &twins[i]);
    for (twin, actual) in outputs.iter().zip(eval_all(outputs.map(|twin| twin.fused.clone()))?) {
        let expected = twin.stepwise.eval()?;
        let describe = |i| format!("seed {seed}:\n{listing}{}[{i}]", twin.name);
        assert_eq!(actual.dtype(), expected.dtype(), "{}", describe(0));
        assert_same(&values(&actual)?, &values(&expected)?, describe);
    }
    Ok(())
}

fn random_expressions_equal_their_steps(device: &Device) -> Outcome {
    let seeds = if device.is_cuda() { 32 } else { 1000 };
    Ok((0..seeds).into_par_iter().try_for_each(|seed| check(seed, device))?)
}
