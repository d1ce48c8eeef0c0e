//! Looks for cliffs beside the rows. Each case is written out with its layouts, so that
//! `benches/gpu/sweep.py` can time PyTorch on the very same operands.

use serde_json::{Value, json};
use stridewise::DType::{self, F16, F32, U8};
use stridewise::{Device, Expr, Result, Tensor, View, ViewMut};

use crate::timing::{Data, median_ms};

/// Elements in a case's output, roughly. In one-byte types a case then moves over 256 MiB.
const LEN: usize = 140_000_000;
const EVEN: [usize; 4] = [96, 128, 80, 144];
const ODD: [usize; 4] = [97, 127, 83, 139];
const ODD_MATRIX: [usize; 2] = [8209, 17_053];

/// A view of a row-major tensor: some leading elements skipped, axes permuted, one reversed.
#[derive(Clone, Default)]
struct Operand {
    shape: Vec<usize>,
    skipped: usize,
    axes: Option<Vec<usize>>,
    reversed: Option<usize>,
}

/// A copy of one operand, the sum of two, or a power of one.
struct Case {
    name: String,
    operands: Vec<Operand>,
    exponent: Option<f64>,
    window: Window,
}

/// Where a result's rows lie in the longer rows of the output.
#[derive(Clone, Copy)]
struct Window {
    before: usize,
    step: usize,
    after: usize,
}

const WHOLE: Window = Window { before: 0, step: 1, after: 0 };

fn dense(shape: &[usize]) -> Operand {
    Operand { shape: shape.to_vec(), ..Operand::default() }
}

fn permuted(shape: &[usize], axes: &[usize]) -> Operand {
    Operand { axes: Some(axes.to_vec()), ..dense(shape) }
}

fn cases(dtype: DType) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut case = |name: String, operands: &[Operand], exponent| {
        let (name, operands) = (format!("{name}/{dtype}"), operands.to_vec());
        cases.push(Case { name, operands, exponent, window: WHOLE });
    };
    let [rows, columns] = ODD_MATRIX;
    case("odd/flat".into(), &[dense(&[LEN + 1]), dense(&[LEN + 1])], None);
    case("odd/offset".into(), &[dense(&[LEN]), Operand { skipped: 3, ..dense(&[LEN]) }], None);
    case("odd/row".into(), &[dense(&ODD_MATRIX), dense(&[columns])], None);
    case("odd/column".into(), &[dense(&ODD_MATRIX), dense(&[rows, 1])], None);
    case("odd/transposed".into(), &[dense(&ODD_MATRIX), permuted(&[columns, rows], &[1, 0])], None);
    for (parity, shape) in [("even", EVEN), ("odd", ODD)] {
        let orders = (0..256).map(|code| [6, 4, 2, 0].map(|shift| code >> shift & 3));
        for axes in orders.filter(|axes| (0..4).all(|axis| axes.contains(&axis))) {
            let digits: String = axes.iter().map(usize::to_string).collect();
            case(format!("permute-{parity}/{digits}"), &[permuted(&shape, &axes)], None);
        }
        for axis in 0..4 {
            let (mut without, mut only) = (shape, [1; 4]);
            (without[axis], only[axis]) = (1, shape[axis]);
            case(
                format!("broadcast-{parity}/without{axis}"),
                &[dense(&shape), dense(&without)],
                None,
            );
            case(format!("broadcast-{parity}/only{axis}"), &[dense(&shape), dense(&only)], None);
            case(
                format!("reverse-{parity}/{axis}"),
                &[Operand { reversed: Some(axis), ..dense(&shape) }],
                None,
            );
        }
    }
    for inner in 1..=17 {
        let outer = (LEN / inner).next_multiple_of(64);
        case(format!("inner-row/{inner}"), &[dense(&[outer, inner]), dense(&[inner])], None);
        case(format!("inner-column/{inner}"), &[dense(&[outer, inner]), dense(&[outer, 1])], None);
        case(format!("interleave/{inner}"), &[permuted(&[inner, outer], &[1, 0])], None);
        case(format!("deinterleave/{inner}"), &[permuted(&[outer, inner], &[1, 0])], None);
    }
    for side in [3, 8, 17, 32] {
        let shape = [LEN / (side * side), side, side];
        case(format!("small-matrices/{side}"), &[permuted(&shape, &[0, 2, 1])], None);
    }
    for exponent in
        [2.0, 3.0, -1.0, -2.0, 0.5, -0.5, 0.3, 7.25].into_iter().filter(|_| dtype.is_float())
    {
        case(format!("exponent/{exponent}"), &[dense(&[LEN])], Some(exponent));
    }
    for row in [126, 1000, 4096, 4099] {
        for (before, step, after) in [(1, 1, 1), (3, 1, 0), (0, 1, 5), (16, 1, 16), (0, 2, 0)] {
            let kind = if step == 1 { "into-slice" } else { "into-stepped" };
            cases.push(Case {
                name: format!("{kind}/{before}+{row}+{after}/{dtype}"),
                operands: vec![dense(&[LEN / (before + row * step + after), row])],
                exponent: None,
                window: Window { before, step, after },
            });
        }
    }
    cases
}

impl Window {
    fn view<'a>(self, pool: &'a mut Tensor, shape: &[usize]) -> Result<ViewMut<'a>> {
        let (mut whole, last) = (shape.to_vec(), shape.len() - 1);
        let end = self.before + shape[last] * self.step;
        whole[last] = end + self.after;
        let rows = pool.view_mut().slice(0, ..whole.iter().product::<usize>())?.reshape(whole)?;
        rows.slice_step(last, self.before..end, self.step as isize)
    }
}

impl Operand {
    fn view<'a>(&self, pool: &'a Tensor) -> Result<View<'a>> {
        let len: usize = self.shape.iter().product();
        let mut view = pool.slice(0, self.skipped..self.skipped + len)?.reshape(&self.shape)?;
        if let Some(axes) = &self.axes {
            view = view.permute(axes)?;
        }
        self.reversed.into_iter().try_fold(view, |view, axis| view.slice_step(axis, .., -1))
    }
}

pub fn run(filters: &[String], device: &Device) -> Result<Vec<Value>> {
    let (mut data, mut results) = (Data::new(device), Vec::new());
    for dtype in [F32, F16, U8] {
        let mut pool = |low| data.uniform(&[LEN + LEN / 20], dtype, (low, 3.5));
        let (positive, other, signed, mut out) = (pool(0.5)?, pool(0.5)?, pool(-3.5)?, pool(0.5)?);
        let copy_ms = median_ms(device, 5, || out.assign(&positive))?;
        let copy_rate = (2 * out.len() * dtype.size()) as f64 / copy_ms;
        let is_wanted = |case: &Case| crate::is_wanted(filters, &case.name);
        for Case { name, operands, exponent, window } in cases(dtype).into_iter().filter(is_wanted)
        {
            let is_signed = exponent.is_some_and(|exponent| exponent.fract() == 0.0);
            let pools = [if is_signed { &signed } else { &positive }, &other];
            let views = operands
                .iter()
                .zip(pools)
                .map(|(x, pool)| x.view(pool))
                .collect::<Result<Vec<_>>>()?;
            let expr = || match (&views[..], exponent) {
                ([x, y], _) => x + y,
                (x, Some(exponent)) => x[0].pow(exponent),
                (x, None) => Expr::from(&x[0]),
            };
            let mut target = window.view(&mut out, views[0].shape())?;
            let ms = median_ms(device, 3, || target.assign(expr()))?;
            let bytes = (target.len() + views.iter().map(View::len).sum::<usize>()) * dtype.size();
            let of_copy = bytes as f64 / ms / copy_rate;
            println!("{name:32} {ms:7.3} ms {:4.0}% of copy speed", 100.0 * of_copy);
            let layouts = operands.iter().map(|Operand { shape, skipped, axes, reversed }| {
                json!({ "shape": shape, "skipped": skipped, "axes": axes, "reversed": reversed })
            });
            results.push(json!({
                "name": name, "dtype": dtype.name(), "operands": layouts.collect::<Vec<_>>(),
                "exponent": exponent, "signed": is_signed, "ms": ms, "of_copy": of_copy,
                "window": [window.before, window.step, window.after],
            }));
        }
    }
    Ok(results)
}
