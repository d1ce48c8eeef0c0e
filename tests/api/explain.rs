//! Which kernels a call takes on a GPU. The simulator plans as one does, with a smaller cache.

use stridewise::DType::{self, BF16, F32, U8};
use stridewise::{Axes, Device, Expr, Program, Result, Side, Tensor, View, explain_all};

use crate::support::Outcome;

type Formula = for<'a> fn(View<'a>) -> Result<Expr<'a>>;

const MAP: &str = "map";
const ROWS: &str = "reduce rows";
const COLUMNS: &str = "reduce columns";
const INTERLEAVED: &str = "reduce interleaved";
const SCAN_ROWS: &str = "scan rows";
const SCAN_COLUMNS: &str = "scan columns";
const BLOCK: &str = "block sort";
const RADIX: &str = "radix sort";
const SELECT: &str = "radix select";

const CASES: &[(DType, &[usize], Formula, &[&str])] = &[
    (F32, &[256, 256], |x| Ok((x * 2).exp() + 1), &[MAP]),
    (F32, &[256, 256], |x| Ok(x.clone() + x.transpose(0, 1)?), &["transpose"]),
    (U8, &[512, 512], |x| Ok(x.lgamma()), &[MAP, MAP]),
    (F32, &[64, 1024], |x| Ok(x.sum(1)), &[ROWS]),
    (F32, &[4096, 3], |x| Ok(x.sum(1)), &[COLUMNS]),
    (F32, &[1 << 17], |x| Ok(x.sum(0)), &[ROWS, ROWS]),
    (F32, &[16, 4096], |x| Ok(x.sum(0)), &[COLUMNS]),
    (F32, &[2048, 512], |x| Ok(x.sum(0)), &[COLUMNS, COLUMNS]),
    (BF16, &[64, 4096], |x| Ok(x.layer_norm(1, 1, 0, 1e-5)), &[ROWS]),
    (F32, &[1, 1 << 17], |x| Ok(x.softmax(1)), &[ROWS, ROWS, MAP]),
    (F32, &[64, 64], |x| Ok(x.clone() - x.sum(1)), &[ROWS, MAP]),
    (F32, &[4, 49, 100], |x| Ok(x.transpose(1, 2)?.sum([1, 2])), &[INTERLEAVED]),
    (F32, &[301, 301], |x| Ok(x.transpose(0, 1)?.sum(..)), &[INTERLEAVED, ROWS]),
    (F32, &[512, 256], |x| Ok(x.transpose(0, 1)?.sum(..)), &[COLUMNS, ROWS]),
    (F32, &[4096, 3], |x| Ok(x.cumsum(1)), &[SCAN_ROWS]),
    (BF16, &[3, 4096], |x| Ok((x * 2).flip(1).logcumsumexp(1).flip(1).exp()), &[SCAN_ROWS]),
    (F32, &[16, 1 << 16], |x| Ok(x.cumsum(1)), &[SCAN_ROWS]),
    (F32, &[1 << 17], |x| Ok(x.cumsum(0)), &[ROWS, SCAN_ROWS, SCAN_ROWS]),
    (F32, &[2048, 512], |x| Ok(x.cummax(0)), &[SCAN_COLUMNS]),
    (F32, &[2048, 32], |x| Ok(x.cumsum(0)), &[COLUMNS, SCAN_COLUMNS, SCAN_COLUMNS]),
    (F32, &[3, 4096], |x| Ok(x.sort(1)), &[BLOCK]),
    (F32, &[100, 3], |x| Ok((x * 2).argsort(1)), &[MAP, BLOCK]),
    (BF16, &[3, 4097], |x| Ok(x.sort(1)), &[RADIX; 4]),
    (U8, &[32 * 4096 + 1], |x| Ok(x.argsort(0)), &[RADIX; 3]),
    (U8, &[9000], |x| Ok(x.top_k(0, 9)[1].clone()), &[SELECT, SELECT, SELECT, SELECT, BLOCK]),
    (F32, &[4096], |x| Ok(x.searchsorted(x.clone(), Side::Left)), &[MAP]),
];

#[test]
fn each_shape_takes_its_strategy() -> Outcome {
    for (number, &(dtype, shape, formula, strategies)) in CASES.iter().enumerate() {
        let x = Tensor::zeros(shape, dtype, &Device::cpu())?.to_device(&Device::simulator())?;
        let explanation = formula(x.view())?.explain()?;
        assert_eq!(explanation.strategies(), strategies, "case {number}: {explanation}");
        assert_eq!(explanation.scratch_bytes() > 0, strategies.len() > 1, "case {number}");
    }
    Ok(())
}

#[test]
fn each_scatter_takes_its_strategy() -> Outcome {
    const SORTED: &str = "sorted scatter";
    let zeros = |shape: &[usize], dtype| Tensor::zeros(shape, dtype, &Device::simulator());
    let (rows, ids) = (zeros(&[5000, 4], F32)?, zeros(&[5000], U8)?);
    let sum = |len: usize| -> Result<_> {
        Ok(rows.slice(0, ..len)?.scatter_sum(0, ids.slice(0, ..len)?, 256))
    };
    let put =
        |len: usize| -> Result<_> { Ok(rows.put(0, ids.slice(0, ..len)?, rows.slice(0, ..len)?)) };
    let cases: [(Expr<'_>, &[&str]); 7] = [
        (sum(1)?, &[MAP]),
        (sum(32)?, &[SORTED, BLOCK, SORTED, SORTED, SORTED]),
        (sum(5000)?, &[SORTED, RADIX, RADIX, SORTED, SORTED, SORTED, SORTED, SORTED]),
        (put(32)?, &[MAP, "put"]),
        (put(33)?, &[MAP, "put", "put", "put"]),
        (ids.bincount(9), &["histogram"; 2]),
        ((&ids + 1).bincount(9), &[MAP, "histogram", "histogram"]),
    ];
    for (number, (expr, strategies)) in cases.into_iter().enumerate() {
        assert_eq!(expr.explain()?.strategies(), strategies, "case {number}");
    }
    Ok(())
}

#[test]
fn results_that_share_rows_share_a_kernel() -> Outcome {
    for device in [Device::cpu(), Device::simulator()] {
        let mut x = Tensor::zeros([8, 256], F32, &device)?;
        let doubled = &x * 2;
        let centred = &doubled - doubled.mean(Axes::keep(1));
        assert_eq!(explain_all([doubled.max(1), centred, doubled.clone()])?.kernels(), 1);
        assert_eq!(explain_all([doubled.max(1), doubled.max(0)])?.kernels(), 2);

        let program = Program::new(|slots| [slots.output(F32).softmax(-1) * slots.scalar()])?;
        assert_eq!(program.explain(&[], &[x.view_mut()])?.kernels(), 1);
    }
    Ok(())
}

#[test]
fn an_explanation_prints_a_line_for_each_kernel() -> Outcome {
    let x = Tensor::zeros([4, 8], F32, &Device::cpu())?;
    assert_eq!(
        (&x * &x).sum(1).explain()?.to_string(),
        "kernels: 1, scratch bytes: 0\n1. reduce, 32 elements, 1 in, 1 out: multiply_f32, Sum"
    );
    Ok(())
}

#[test]
fn temporaries_that_are_done_with_are_used_again() -> Outcome {
    let x = Tensor::zeros([64, 64], F32, &Device::cpu())?;
    let scratch = |rounds: isize| {
        let result =
            (0..rounds).fold(Expr::from(&x), |x, round| &x - x.mean(Axes::keep(round % 2)));
        result.explain().map(|explanation| explanation.scratch_bytes())
    };
    assert!(scratch(400)? <= 2 * scratch(40)?);
    Ok(())
}
