//! The rows of `benches/gpu/workloads.py`, and the running of all rows.

use serde_json::{Map, Value, json};
use stridewise::DType::{self, BF16, F16, F32, F64, I32};
use stridewise::{Device, Expr, Fill, Generator, Op, Result, Tensor, View};

use crate::Outcome;
use crate::reductions::{self, Reduction};
use crate::scans::{self, Scanning};
use crate::scatters::{self, Scattering};
use crate::sorts::{self, Sorting};
use crate::timing::{Data, USUAL, median_ms};

pub const SIDE: usize = 16384;
pub const N: usize = SIDE * SIDE;
const HEAVY: usize = 1 << 24;
const SQUARE: &[usize] = &[SIDE, SIDE];
pub const IMAGE: &[usize] = &[256, 256, 56, 56];
const CHANNELS: &[usize] = &[256, 1, 1];

#[derive(Clone, Copy)]
struct Operand {
    shape: &'static [usize],
    dtype: DType,
    range: (f64, f64),
    view: fn(&Tensor) -> Result<View<'_>>,
}

type Formula = Box<dyn for<'a> Fn(&'a [View<'a>]) -> Expr<'a>>;

enum Work {
    Map(Formula, Vec<Operand>),
    Fill(Fill, &'static [usize], DType),
    Reduction(Reduction),
    Scanning(Scanning),
    Sorting(Sorting),
    Scattering(Scattering),
}

fn operand(shape: &'static [usize], dtype: DType) -> Operand {
    Operand { shape, dtype, range: USUAL, view: |tensor| Ok(tensor.view()) }
}

fn ranged(shape: &'static [usize], dtype: DType, low: f64, high: f64) -> Operand {
    Operand { range: (low, high), ..operand(shape, dtype) }
}

fn map(
    formula: impl for<'a> Fn(&'a [View<'a>]) -> Expr<'a> + 'static,
    operands: &[Operand],
) -> Work {
    Work::Map(Box::new(formula), operands.to_vec())
}

fn apply(op: Op, operands: &[Operand]) -> Work {
    map(move |views| op.apply(views), operands)
}

fn rows() -> Vec<(String, Work)> {
    let mut rows = Vec::new();
    let mut row = |name: &str, dtype: DType, work| rows.push((format!("{name}_{dtype}"), work));
    let key = Generator::new(1).next_key();
    row("copy", F32, map(|x| (&x[0]).into(), &[operand(&[N], F32)]));
    for t in [F32, BF16, F64] {
        row("constant", t, Work::Fill(Fill::constant(1.5), &[N], t));
        row("uniform", t, Work::Fill(Fill::uniform(-1.0, 1.0, key), &[N], t));
        row("gaussian", t, Work::Fill(Fill::gaussian(0.0, 1.0, key), &[N], t));
    }
    row("uniform_int", I32, Work::Fill(Fill::uniform_int(0..1000, key), &[N], I32));
    row("range", F32, Work::Fill(Fill::range(0.0, 1.0), &[N], F32));
    row("diagonal", F32, Work::Fill(Fill::diagonal(1.0), SQUARE, F32));
    for t in [F32, F16, F64] {
        row("trunc", t, apply(Op::Trunc, &[ranged(&[N], t, -100.0, 100.0)]));
        row("pow", t, apply(Op::Pow, &[operand(&[N], t); 2]));
        row("pow_scalar", t, map(|x| x[0].pow(1.7), &[operand(&[N], t)]));
    }
    for t in [F32, F16] {
        let (flat, square) = (operand(&[N], t), operand(SQUARE, t));
        let (one_row, one_column) = (operand(&[SIDE], t), operand(&[SIDE, 1], t));
        let transposed = Operand { view: |x| x.permute([1, 0]), ..square };
        let unaligned = [
            Operand { view: |x| x.slice(0, 1..), ..flat },
            Operand { view: |x| x.slice(0, ..N - 1), ..flat },
        ];
        row("add", t, apply(Op::Add, &[flat, flat]));
        row("add_row", t, apply(Op::Add, &[square, one_row]));
        row("add_col", t, apply(Op::Add, &[square, one_column]));
        row("add_outer", t, apply(Op::Add, &[one_column, one_row]));
        row("add_inner3", t, apply(Op::Add, &[operand(&[N / 4, 3], t), operand(&[3], t)]));
        row("add_transposed", t, apply(Op::Add, &[square, transposed]));
        row("add_unaligned", t, apply(Op::Add, &unaligned));
        row("pow_channel", t, apply(Op::Pow, &[operand(IMAGE, t), operand(CHANNELS, t)]));
    }
    for op in [Op::Exp, Op::Log, Op::Sin] {
        row(op.name(), F32, apply(op, &[ranged(&[N], F32, 0.01, 20.0)]));
    }
    for (op, reach) in [(Op::Tanh, 4.0), (Op::Sigmoid, 8.0), (Op::Erf, 3.0)] {
        row(op.name(), F16, apply(op, &[ranged(&[N], F16, -reach, reach)]));
    }
    row("add_mixed_f16", F32, apply(Op::Add, &[operand(&[N], F16), operand(&[N], F32)]));
    for t in [F32, F64] {
        row(
            "zeta",
            t,
            apply(Op::Zeta, &[ranged(&[HEAVY], t, 1.1, 10.0), ranged(&[HEAVY], t, 0.1, 10.0)]),
        );
        row("igamma", t, apply(Op::Igamma, &[ranged(&[HEAVY], t, 0.1, 30.0); 2]));
    }
    row(
        "chain5",
        F32,
        map(|x| (&x[0] * &x[1] + &x[2]).trunc() * &x[0] + &x[1], &[operand(&[N], F32); 3]),
    );
    let statistic = operand(CHANNELS, BF16);
    let operands = [operand(IMAGE, BF16), statistic, statistic, statistic];
    row(
        "normalise",
        BF16,
        map(|x| ((&x[0] - &x[1]) * &x[2] + &x[3]).maximum(0).pow(1.7), &operands),
    );
    rows.extend(reductions::rows().into_iter().map(|(name, row)| (name, Work::Reduction(row))));
    rows.extend(scans::rows().into_iter().map(|(name, row)| (name, Work::Scanning(row))));
    rows.extend(sorts::rows().into_iter().map(|(name, row)| (name, Work::Sorting(row))));
    rows.extend(scatters::rows().into_iter().map(|(name, row)| (name, Work::Scattering(row))));
    rows
}

pub fn run(names: &[String], device: &Device) -> Outcome<Map<String, Value>> {
    let rows = rows();
    if let Some(unknown) = names.iter().find(|&name| rows.iter().all(|row| row.0 != *name)) {
        let known: Vec<_> = rows.iter().map(|row| row.0.as_str()).collect();
        return Err(format!("there is no row {unknown}; the rows are {}", known.join(" ")).into());
    }
    let mut results = Map::new();
    for (name, work) in rows.into_iter().filter(|row| names.is_empty() || names.contains(&row.0)) {
        let (ms, bytes) = match work {
            Work::Map(formula, operands) => time_map(&formula, &operands, device),
            Work::Fill(fill, shape, dtype) => time_fill(fill, shape, dtype, device),
            Work::Reduction(reduction) => reduction.time(device),
            Work::Scanning(scanning) => scanning.time(device),
            Work::Sorting(sorting) => sorting.time(device),
            Work::Scattering(scattering) => scattering.time(device),
        }
        .map_err(|error| format!("{name}: {error}"))?;
        println!("{name:26} {ms:8.4} ms {:5.0} GB/s", bytes as f64 / ms / 1e6);
        results.insert(name, json!({ "ms": ms, "bytes": bytes }));
    }
    Ok(results)
}

pub fn bytes(view: &View<'_>) -> usize {
    view.len() * view.dtype().size()
}

fn time_map(formula: &Formula, operands: &[Operand], device: &Device) -> Outcome<(f64, usize)> {
    let mut data = Data::new(device);
    let tensors = operands
        .iter()
        .map(|x| data.uniform(x.shape, x.dtype, x.range))
        .collect::<Result<Vec<_>>>()?;
    let views = operands
        .iter()
        .zip(&tensors)
        .map(|(x, tensor)| (x.view)(tensor))
        .collect::<Result<Vec<_>>>()?;
    let mut out = Tensor::zeros(formula(&views).shape()?, formula(&views).dtype()?, device)?;
    let ms = median_ms(device, 15, || out.assign(formula(&views)))?;
    check(&out, |index| {
        let elements =
            views.iter().map(|view| element(view.view().broadcast_to(out.shape())?, index));
        let elements = elements.collect::<Result<Vec<_>>>()?;
        formula(&elements.iter().map(Tensor::view).collect::<Vec<_>>()).eval()
    })?;
    Ok((ms, bytes(&out.view()) + views.iter().map(bytes).sum::<usize>()))
}

fn time_fill(fill: Fill, shape: &[usize], dtype: DType, device: &Device) -> Outcome<(f64, usize)> {
    let mut out = Tensor::full(shape, true, dtype, device)?;
    let ms = median_ms(device, 15, || out.fill(fill.clone()))?;
    check(&out, |index| {
        fill.clone().shard(shape, index).expr(vec![1; index.len()], dtype).eval_on(&Device::cpu())
    })?;
    Ok((ms, bytes(&out.view())))
}

/// A copy of one element on the CPU.
fn element(view: View<'_>, index: &[usize]) -> Result<Tensor> {
    index.iter().try_fold(view, |view, &at| view.index(0, at))?.to_device(&Device::cpu())
}

/// Holds the first, the last and some random elements to what the CPU makes of each alone.
fn check(out: &Tensor, expected: impl Fn(&[usize]) -> Result<Tensor>) -> Outcome {
    let mut rng = fastrand::Rng::with_seed(0);
    for sample in 0..64 {
        let place =
            |&size: &usize| [0, size - 1].get(sample).copied().unwrap_or_else(|| rng.usize(..size));
        let index: Vec<_> = out.shape().iter().map(place).collect();
        let (found, expected) = (element(out.view(), &index)?, expected(&index)?);
        if found.equal(&expected).eval()?.to_vec::<bool>()? != [true] {
            return Err(format!("element {index:?} is {found}, but should be {expected}").into());
        }
    }
    Ok(())
}
