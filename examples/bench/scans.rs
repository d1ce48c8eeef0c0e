//! The scans among the rows of `benches/gpu/ordering.py`.

use stridewise::DType::{self, BF16, F32, F64, I64};
use stridewise::{Device, Expr, Fill, Tensor};

use crate::Outcome;
use crate::rows::{N, SIDE, bytes};
use crate::timing::{Data, median_ms};

pub struct Scanning {
    /// `logcumsumexp`, or else `cumsum`.
    is_logarithmic: bool,
    shape: &'static [usize],
    axis: usize,
    dtype: DType,
}

pub fn rows() -> Vec<(String, Scanning)> {
    let rows: [(&str, &[usize], _, _); 10] = [
        ("cumsum_all", &[N], 0, F32),
        ("cumsum_all", &[N / 2], 0, F64),
        ("cumsum_all", &[N / 2], 0, I64),
        ("cumsum_rows_64", &[N / 64, 64], 1, F32),
        ("cumsum_rows_4096", &[N / 4096, 4096], 1, F32),
        ("cumsum_rows_4096", &[N / 4096, 4096], 1, BF16),
        ("cumsum_vocabulary", &[2048, 50_257], 1, F32),
        ("cumsum_columns", &[SIDE, SIDE], 0, F32),
        ("cumsum_time", &[16, 4096, 2048], 1, F32),
        ("logcumsumexp", &[SIDE, 4096], 1, F32),
    ];
    Vec::from(rows.map(|(name, shape, axis, dtype)| {
        let is_logarithmic = name == "logcumsumexp";
        (format!("{name}_{dtype}"), Scanning { is_logarithmic, shape, axis, dtype })
    }))
}

impl Scanning {
    /// The milliseconds, and the bytes of the operand and the result.
    pub fn time(&self, device: &Device) -> Outcome<(f64, usize)> {
        let Self { is_logarithmic, shape, axis, dtype } = *self;
        let mut data = Data::new(device);
        let x = if is_logarithmic {
            Fill::gaussian(0.0, 3.0, data.generator.next_key())
                .expr(shape, dtype)
                .eval_on(device)?
        } else {
            data.uniform(shape, dtype, (0.0, 9.0))?
        };
        let run = || if is_logarithmic { x.logcumsumexp(axis) } else { x.cumsum(axis) }.eval();
        let (ms, result) = (median_ms(device, 7, || run().map(drop))?, run()?);
        self.check(&x, &result)?;
        Ok((ms, bytes(&x.view()) + bytes(&result.view())))
    }

    /// Holds two elements of each row to the reduction up to them.
    fn check(&self, x: &Tensor, result: &Tensor) -> Outcome {
        let (axis, len) = (self.axis, self.shape[self.axis]);
        for at in [len / 3, len - 1] {
            let part = Expr::from(x).slice(axis, ..=at);
            let expected = if self.is_logarithmic { part.logsumexp(axis) } else { part.sum(axis) };
            let is_right = expected.eval()?.equal(result.index(axis, at)?).all(..).eval()?;
            if !is_right.item::<bool>()? {
                return Err(format!("element {at} of some row is wrong").into());
            }
        }
        Ok(())
    }
}
