//! The scatters, the count and the compaction among the rows of `benches/gpu/ordering.py`.

use stridewise::DType::{self, BF16, F32, I64, U8};
use stridewise::{Device, Expr, Fill, Generator, Result, Tensor};

use crate::Outcome;
use crate::rows::{N, bytes};
use crate::timing::median_ms;

const REPEATS: usize = 7;

#[derive(Clone, Copy)]
enum Spread {
    Even,
    /// As a text's tokens are: the share of index k falls as 1 / (k + 1).
    Words,
}

pub struct Scattering(Task);

enum Task {
    /// Of `len` rows into a table.
    Sum {
        table: &'static [usize],
        len: usize,
        spread: Spread,
        dtype: DType,
    },
    Bincount,
    Compress,
}

pub fn rows() -> Vec<(String, Scattering)> {
    use Spread::{Even, Words};
    let sum = |table, len, spread, dtype| Task::Sum { table, len, spread, dtype };
    let rows = [
        ("compress_f32", Task::Compress),
        ("scatter_sum_tokens_bf16", sum(&[128_256, 4096], 1 << 16, Words, BF16)),
        ("scatter_sum_tokens_f32", sum(&[50_257, 768], 1 << 16, Words, F32)),
        ("scatter_sum_edges_f32", sum(&[1 << 18, 128], 1 << 21, Even, F32)),
        ("scatter_sum_clusters_f32", sum(&[100, 32], 1 << 22, Even, F32)),
        ("scatter_sum_points_f32", sum(&[1 << 20, 3], 1 << 24, Even, F32)),
        ("scatter_sum_weights_f32", sum(&[1 << 16], 1 << 26, Even, F32)),
        ("bincount_u8", Task::Bincount),
    ];
    rows.map(|(name, task)| (name.to_owned(), Scattering(task))).into()
}

impl Scattering {
    /// The milliseconds, and the bytes of the operands and the result.
    pub fn time(&self, device: &Device) -> Outcome<(f64, usize)> {
        let inputs =
            self.inputs().iter().map(|own| own.eval_on(device)).collect::<Result<Vec<_>>>()?;
        let x = &inputs[0];
        let run = || match self.0 {
            Task::Sum { table, .. } => x.scatter_sum(0, &inputs[1], table[0]).eval(),
            Task::Bincount => x.bincount(256).eval(),
            Task::Compress => x.compress(0, x.greater(0)).eval(),
        };
        let (ms, result) = (median_ms(device, REPEATS, || run().map(drop))?, run()?);
        let is_right = match self.0 {
            Task::Sum { .. } => agrees(&result, |at| x.compress(0, inputs[1].equal(at)).sum(0))?,
            Task::Bincount => agrees(&result, |at| x.equal(at).count_nonzero(0))?,
            Task::Compress => {
                x.to_vec::<f32>()?.into_iter().filter(|&x| x > 0.0).eq(result.to_vec::<f32>()?)
            }
        };
        if !is_right {
            return Err("the result is wrong".into());
        }
        Ok((ms, inputs.iter().chain([&result]).map(|tensor| bytes(&tensor.view())).sum()))
    }

    fn inputs(&self) -> Vec<Expr<'static>> {
        let mut generator = Generator::new(0);
        let (normal, key) = (Fill::gaussian(0.0, 3.0, generator.next_key()), generator.next_key());
        match self.0 {
            Task::Sum { table, len, spread, dtype } => {
                let size = table[0] as i64;
                let indices = match spread {
                    Spread::Even => Fill::uniform_int(0..size, key).expr([len], I64),
                    Spread::Words => {
                        let logs = Fill::uniform(0.0, (size as f64).ln(), key).expr([len], F32);
                        logs.exp().cast(I64) - 1
                    }
                };
                vec![normal.expr([&[len], &table[1..]].concat(), F32).cast(dtype), indices]
            }
            Task::Bincount => vec![Fill::uniform_int(0..255, key).expr([N], U8)],
            Task::Compress => vec![normal.expr([N / 2], F32)],
        }
    }
}

/// Whether some targets, the first and the last among them, are what each should be.
fn agrees<'a>(result: &Tensor, expected: impl Fn(usize) -> Expr<'a>) -> Result<bool> {
    let size = result.shape()[0];
    [0, 1, 7, size / 3, size - 1].into_iter().try_fold(true, |so_far, at| {
        Ok(so_far && result.index(0, at)?.equal(expected(at)).all(..).eval()?.item()?)
    })
}
