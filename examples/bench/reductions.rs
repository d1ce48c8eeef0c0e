//! The rows of `benches/gpu/reductions.py`.

use stridewise::DType::{self, BF16, Bool, F8E4M3, F16, F32, F64, I8, I64, U8};
use stridewise::{Axes, Device, Fill, INFER, Result, Tensor, View, concat, eval_all};

use crate::Outcome;
use crate::rows::{IMAGE, N, SIDE, bytes};
use crate::timing::{Data, USUAL, median_ms};

const VOCABULARY: usize = 128_256;

type Formula = Box<dyn Fn(&[View<'_>]) -> Result<Vec<Tensor>>>;

pub struct Reduction {
    formula: Formula,
    /// Each operand's shape. A bool one is a causal mask, and an i64 one holds tokens.
    operands: Vec<(Vec<usize>, DType)>,
    range: (f64, f64),
    /// The first axis that is not reduced.
    kept: Option<usize>,
}

pub fn rows() -> Vec<(String, Reduction)> {
    let mut rows = Vec::new();
    let mut row = |name: &str, operands: &[(&[usize], DType)], kept, formula| {
        let name = format!("{name}_{}", operands[0].1);
        let operands = operands.iter().map(|&(shape, dtype)| (shape.to_vec(), dtype)).collect();
        let range = if name.starts_with("grad_pow") { USUAL } else { (-4.0, 4.0) };
        rows.push((name, Reduction { formula, operands, range, kept }));
    };
    macro_rules! outputs {
        (|$x:ident| $($output:expr),*) => {
            Box::new(move |$x: &[View<'_>]| Ok(Vec::from(eval_all([$($output),*])?))) as Formula
        };
    }
    let rows_of = |len: usize| [N / len, len];
    for t in [F32, BF16] {
        let sums: [(_, &[_], &'static [usize]); 10] = [
            ("all", &[N], &[0]),
            ("rows", &[SIDE, SIDE], &[1]),
            ("rows_64", &[N / 64, 64], &[1]),
            ("rows_3", &[N / 4, 3], &[1]),
            ("rows_50257", &rows_of(50_257), &[1]),
            ("rows_few", &[24, N / 32], &[1]),
            ("columns", &[SIDE, SIDE], &[0]),
            ("columns_48", &[N / 64, 48], &[0]),
            ("columns_short", &[8, N / 8], &[0]),
            ("channels", IMAGE, &[0, 2, 3]),
        ];
        for (name, shape, axes) in sums {
            let kept = (0..shape.len()).find(|axis| !axes.contains(axis));
            row(&format!("sum_{name}"), &[(shape, t)], kept, outputs!(|x| x[0].sum(axes)));
        }
        let var_mean = outputs!(|x| x[0].var_corrected([0, 2, 3], 1.0), x[0].mean([0, 2, 3]));
        row("var_mean_channels", &[(IMAGE, t)], Some(1), var_mean);
        row(
            "squared_error",
            &[(&[N][..], t); 2],
            None,
            outputs!(|x| (&x[0] - &x[1]).square().mean(..)),
        );
        row(
            "argmax_vocabulary",
            &[(&rows_of(VOCABULARY), t)],
            Some(0),
            outputs!(|x| x[0].argmax(1)),
        );
        row("logsumexp", &[(&rows_of(4096), t)], Some(0), outputs!(|x| x[0].logsumexp(1)));
    }
    row("sum_all", &[(&[N], F64)], None, outputs!(|x| x[0].sum(..)));
    row("max_all", &[(&[N], F16)], None, outputs!(|x| x[0].max(..)));
    row("count_positive", &[(&[N], F32)], None, outputs!(|x| x[0].greater(0).sum(..)));
    row("sum_pixels", &[(&[1024, 512, 512, 3], U8)], Some(3), outputs!(|x| x[0].sum([0, 1, 2])));

    let lengths = [128, 1024, 4096, 32_768, 50_257, 131_072].map(|len| (len, BF16));
    for (len, t) in lengths.into_iter().chain([(4096, F32)]) {
        row(
            &format!("softmax_{len}"),
            &[(&rows_of(len), t)],
            Some(0),
            outputs!(|x| x[0].softmax(1)),
        );
    }
    row("softmax_channels", &[(&[48, 21, 512, 512], F32)], Some(0), outputs!(|x| x[0].softmax(1)));
    let masked = outputs!(|x| x[1].select(&x[0] * 0.125, f64::NEG_INFINITY).softmax(-1));
    row("softmax_masked", &[(&[64, 2048, 2048], BF16), (&[2048, 2048], Bool)], Some(0), masked);
    for len in [768, 4096] {
        let operands = [(&rows_of(len)[..], BF16), (&[len], BF16), (&[len], BF16)];
        row(
            &format!("rms_norm_{len}"),
            &operands[..2],
            Some(0),
            outputs!(|x| x[0].rms_norm(1, &x[1], 1e-6)),
        );
        row(
            &format!("layer_norm_{len}"),
            &operands,
            Some(0),
            outputs!(|x| x[0].layer_norm(1, &x[1], &x[2], 1e-5)),
        );
    }
    let wide = (&rows_of(4096)[..], BF16);
    let residual = outputs!(|x| &x[0] + &x[1], (&x[0] + &x[1]).rms_norm(1, &x[2], 1e-6));
    row("add_rms_norm", &[wide, wide, (&[4096], BF16)], Some(0), residual);
    let quantise = |x: &[View<'_>]| {
        let scale = x[0].abs().max(Axes::keep(1)).cast(F32) / 127;
        Ok(Vec::from(eval_all([(&x[0] / &scale).round().cast(I8), scale])?))
    };
    row("quantise_rows", &[wide], Some(0), Box::new(quantise));

    // The value and the gradient of each operand but the first, which is the incoming gradient.
    macro_rules! with_gradients {
        (|$x:ident| $value:expr, $($by:literal => $gradient:ident),*) => {
            Box::new(|$x: &[View<'_>]| {
                let value = $value;
                let [$($gradient),*] = value.gradients_from(&$x[0], [$(&$x[$by]),*]);
                Ok(Vec::from(eval_all([value, $($gradient),*])?))
            }) as Formula
        };
    }
    let pow = || with_gradients!(|x| x[1].pow(&x[2]), 1 => base, 2 => exponent);
    row("grad_pow", &[(&[N / 2][..], F32); 3], Some(0), pow());
    for t in [F32, BF16] {
        row("grad_pow_channel", &[(IMAGE, t), (IMAGE, t), (&[256, 1, 1], t)], Some(0), pow());
    }
    let weighted = [wide, wide, (&[4096], BF16)];
    row(
        "grad_bias_gelu",
        &weighted,
        Some(0),
        with_gradients!(|x| (&x[1] + &x[2]).gelu(), 1 => input, 2 => bias),
    );
    row("grad_softmax", &[wide, wide], Some(0), with_gradients!(|x| x[1].softmax(1), 1 => input));
    row(
        "grad_rms_norm",
        &weighted,
        Some(0),
        with_gradients!(|x| x[1].rms_norm(1, &x[2], 1e-6), 1 => input, 2 => weight),
    );

    let table = [(&[VOCABULARY, 4096][..], BF16), (&[65_536], I64)];
    row("embedding", &table, None, outputs!(|x| x[0].take(0, &x[1])));
    let logits = [(&rows_of(VOCABULARY)[..], BF16), (&[N / VOCABULARY], I64)];
    row("cross_entropy", &logits, None, outputs!(|x| x[0].cross_entropy(&x[1], None)));
    let parts = [1024, 501, 523].map(|width| [1 << 17, width]);
    let join = |x: &[View<'_>]| Ok(vec![concat(1, x).eval()?]);
    row("concat", &parts.each_ref().map(|shape| (&shape[..], BF16)), Some(0), Box::new(join));

    let (tokens, half) = ([64, 1024, 32, 128], [1024, 1, 64]);
    let rotary = |x: &[View<'_>]| {
        let ((a, b), [cos, sin]) = (x[0].view().split_at(-1, 64)?, [&x[1], &x[2]]);
        Ok(vec![concat(-1, [&a * cos - &b * sin, &a * sin + &b * cos]).eval()?])
    };
    row("rotary", &[(&tokens, BF16), (&half, BF16), (&half, BF16)], Some(0), Box::new(rotary));
    let heads = |x: &[View<'_>]| {
        Ok(vec![(&x[0] + &x[1]).reshape([INFER, 1024, 32, 128]).transpose(1, 2).eval_row_major()?])
    };
    row("bias_heads", &[(&[64, 1024, 4096], BF16), (&[4096], BF16)], Some(0), Box::new(heads));
    let pool =
        outputs!(|x| (&x[0] + &x[1]).maximum(0).windows(2, 2, 2).windows(3, 2, 2).max([4, 5]));
    row("pool", &[(IMAGE, BF16), (&[256, 1, 1], BF16)], Some(0), pool);
    let group_norm = outputs!(|x| {
        let groups = x[0].cast(F32).reshape([x[0].shape()[0], 32, INFER]);
        (groups.layer_norm(-1, 1, 0, 1e-5).reshape(x[0].shape()) * &x[1] + &x[2]).cast(BF16)
    });
    row(
        "group_norm",
        &[(IMAGE, BF16), (&[256, 1, 1], BF16), (&[256, 1, 1], BF16)],
        Some(0),
        group_norm,
    );
    let quantise = |x: &[View<'_>]| {
        let blocks = x[0].cast(F32).reshape([INFER, 32, 128]);
        let scale = blocks.abs().max(Axes::keep(-1)) / 448;
        eval_all(vec![(blocks / &scale).cast(F8E4M3).flatten(1..), scale.squeeze(-1)])
    };
    row("quantise_blocks", &[wide], Some(0), Box::new(quantise));
    let stencil = outputs!(|x| {
        let at =
            |row, column| x[0].square().slice(1, row..row + 2046).slice(2, column..column + 2046);
        at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - at(1, 1) * 4
    });
    row("stencil", &[(&[64, 2048, 2048], F32)], Some(0), stencil);
    rows
}

fn operand(data: &mut Data, shape: &[usize], dtype: DType, range: (f64, f64)) -> Result<Tensor> {
    let indices = |shape: [usize; 2]| Fill::range(0, 1).expr(shape, DType::I32);
    match dtype {
        Bool => indices([1, shape[1]]).less_equal(indices([shape[0], 1])).eval_on(&data.device),
        U8 => data.uniform(shape, dtype, (0.0, 255.0)),
        I64 => data.uniform(shape, dtype, (0.0, VOCABULARY as f64)),
        _ => data.uniform(shape, dtype, range),
    }
}

impl Reduction {
    /// The median time in milliseconds, and the bytes of the operands and results.
    pub fn time(&self, device: &Device) -> Outcome<(f64, usize)> {
        let mut data = Data::new(device);
        let tensors = self
            .operands
            .iter()
            .map(|(shape, dtype)| operand(&mut data, shape, *dtype, self.range));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let views: Vec<_> = tensors.iter().map(Tensor::view).collect();
        let ms = median_ms(device, 15, || (self.formula)(&views).map(drop))?;
        let results = (self.formula)(&views)?;
        self.check(&views, &results)?;
        Ok((ms, tensors.iter().chain(&results).map(|tensor| bytes(&tensor.view())).sum()))
    }

    /// Holds the last rows to what the CPU makes of them alone.
    fn check(&self, views: &[View<'_>], results: &[Tensor]) -> Outcome {
        let last = |view: View<'_>, axis: Option<usize>| match axis {
            Some(axis) => {
                view.clone().slice(axis, view.shape()[axis] - 1..)?.to_device(&Device::cpu())
            }
            None => view.to_device(&Device::cpu()),
        };
        let part = |view: &View<'_>| {
            last(view.clone(), self.kept.filter(|_| view.rank() == views[0].rank()))
        };
        let parts = views.iter().map(part).collect::<Result<Vec<_>>>()?;
        let expected = (self.formula)(&parts.iter().map(Tensor::view).collect::<Vec<_>>())?;
        // A weight's gradient is a sum over all rows, of which the CPU has only the last.
        let is_weight = |result: &Tensor| {
            views.iter().any(|view| view.rank() < views[0].rank() && view.shape() == result.shape())
        };
        for (result, expected) in
            results.iter().zip(expected).filter(|pair| self.kept.is_none() || !is_weight(pair.0))
        {
            let found = last(result.view(), self.kept.map(|_| 0))?;
            if !found.cast(F64).equal(expected.cast(F64)).all(..).eval()?.item::<bool>()? {
                return Err(format!("the last rows are {found}, but should be {expected}").into());
            }
        }
        Ok(())
    }
}
