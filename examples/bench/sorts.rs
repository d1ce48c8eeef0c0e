//! The sorts, selections, searches and sampling among the rows of `benches/gpu/ordering.py`.

use stridewise::DType::{self, BF16, F32, I64};
use stridewise::{Axes, Device, Expr, Fill, Generator, Key, Result, Side, Tensor, eval_all};

use crate::Outcome;
use crate::rows::{N, bytes};
use crate::timing::median_ms;

const VOCABULARY: usize = 128_256;
const REPEATS: usize = 7;
const TEMPERATURE: f64 = 0.8;
const TOP_P: f64 = 0.9;

#[derive(Clone, Copy)]
enum Task {
    Sort,
    TopK(usize),
    /// Among this many sorted edges.
    Search(usize),
    /// Top-p sampling among the best k, or among all.
    Sample(Option<usize>),
}

/// A task on each row of a matrix.
pub struct Sorting {
    task: Task,
    shape: [usize; 2],
    dtype: DType,
}

pub fn rows() -> Vec<(String, Sorting)> {
    use Task::{Sample, Search, Sort, TopK};
    let rows = [
        ("sort_all_f32", Sort, [1, 1 << 26], F32),
        ("sort_all_i64", Sort, [1, 1 << 25], I64),
        ("sort_all_1m_f32", Sort, [1, 1 << 20], F32),
        ("sort_rows_64_f32", Sort, [1 << 19, 64], F32),
        ("sort_rows_1000_f32", Sort, [1 << 15, 1000], F32),
        ("sort_rows_4096_bf16", Sort, [8192, 4096], BF16),
        ("sort_vocabulary_f32", Sort, [64, VOCABULARY], F32),
        ("sort_vocabulary_one_f32", Sort, [1, VOCABULARY], F32),
        ("top_k_experts_bf16", TopK(8), [1 << 17, 256], BF16),
        ("top_k_vocabulary_bf16", TopK(50), [256, VOCABULARY], BF16),
        ("top_k_vocabulary_one_f32", TopK(50), [1, VOCABULARY], F32),
        ("top_k_neighbours_f32", TopK(100), [256, 1 << 20], F32),
        ("top_k_all_f32", TopK(1000), [1, N], F32),
        ("searchsorted_f32", Search(4096), [1, N / 4], F32),
        ("sample_top_k_1", Sample(Some(50)), [1, VOCABULARY], BF16),
        ("sample_top_p_1", Sample(None), [1, VOCABULARY], BF16),
        ("sample_top_k_64", Sample(Some(50)), [64, VOCABULARY], BF16),
        ("sample_top_p_64", Sample(None), [64, VOCABULARY], BF16),
    ];
    rows.map(|(name, task, shape, dtype)| (name.to_owned(), Sorting { task, shape, dtype })).into()
}

impl Sorting {
    /// The milliseconds, and the bytes of the operands and results.
    pub fn time(&self, device: &Device) -> Outcome<(f64, usize)> {
        let mut generator = Generator::new(0);
        let mut draw = |shape: &[usize]| {
            let key = generator.next_key();
            match self.dtype {
                I64 => Fill::uniform_int(0..1i64 << 62, key).expr(shape, I64),
                dtype => Fill::gaussian(0.0, 3.0, key).expr(shape, F32).cast(dtype),
            }
        };
        let mut inputs = vec![draw(&self.shape).eval_on(device)?];
        if let Task::Search(edges) = self.task {
            inputs.push(draw(&[edges]).sort(0).eval_on(device)?);
        }
        let (x, key) = (&inputs[0], generator.next_key());
        let run = || match self.task {
            Task::Sort => eval_all(vec![x.sort(1), x.argsort(1)]),
            Task::TopK(k) => eval_all(x.top_k(1, k).to_vec()),
            Task::Search(_) => eval_all(vec![inputs[1].searchsorted(x, Side::Left)]),
            Task::Sample(k) => eval_all(vec![sample(x, k, key)]),
        };
        let (ms, results) = (median_ms(device, REPEATS, || run().map(drop))?, run()?);
        let is_right = match self.task {
            Task::Sort => is_sorted(x, &results, |a, b| a.less(b)),
            Task::TopK(k) => {
                is_sorted(x, &results, |a, b| a.greater(b)) & misses_none(x, &results, k)
            }
            Task::Search(_) => lies_between(x, &inputs[1], &results[0]),
            Task::Sample(k) => is_in_nucleus(x, k, &results[0]),
        };
        if !holds(is_right)? {
            return Err("the result is wrong".into());
        }
        Ok((ms, inputs.iter().chain(&results).map(|tensor| bytes(&tensor.view())).sum()))
    }
}

fn sample(logits: &Tensor, k: Option<usize>, key: Key) -> Expr<'_> {
    let [values, tokens] = logits.top_k(1, k.unwrap_or(VOCABULARY));
    let values = values.cast(F32) / TEMPERATURE;
    let shares = values.softmax(1);
    let values = (shares.cumsum(1) - shares).less(TOP_P).select(values, f64::NEG_INFINITY);
    tokens.take_along_axis(1, values.categorical(1, key).unsqueeze(1))
}

/// Whether the tokens that are better than each drawn one are few enough, and have little enough mass.
fn is_in_nucleus<'a>(logits: &'a Tensor, k: Option<usize>, tokens: &'a Tensor) -> Expr<'a> {
    let is_better = logits.greater(logits.take_along_axis(1, tokens));
    let mass = is_better.select((logits.cast(F32) / TEMPERATURE).softmax(1), 0).sum(1);
    (mass.less(TOP_P) & is_better.sum(1).less(k.unwrap_or(VOCABULARY))).all(..)
}

fn holds(condition: Expr<'_>) -> Result<bool> {
    condition.eval()?.item()
}

/// Whether the values are those at the indices, in order, and equal ones in the order of their indices.
fn is_sorted<'a>(
    x: &'a Tensor,
    results: &'a [Tensor],
    precedes: fn(&Expr<'a>, &Expr<'a>) -> Expr<'a>,
) -> Expr<'a> {
    let [values, indices] = [&results[0], &results[1]].map(Expr::from);
    let len = results[0].shape()[1];
    let [(a, b), (i, j)] =
        [&values, &indices].map(|own| (own.slice(1, ..len - 1), own.slice(1, 1..)));
    let in_order = precedes(&a, &b) | (a.equal(&b) & i.less(j));
    in_order.all(..) & x.take_along_axis(1, indices).equal(values).all(..)
}

/// Whether every value above the last of the `k` is among them.
fn misses_none<'a>(x: &'a Tensor, results: &'a [Tensor], k: usize) -> Expr<'a> {
    let values = Expr::from(&results[0]);
    let above = |own: Expr<'a>| own.greater(values.slice(1, k - 1..)).sum(Axes::keep(1));
    above(x.into()).equal(above(values.clone())).all(..)
}

fn lies_between<'a>(x: &'a Tensor, edges: &'a Tensor, indices: &'a Tensor) -> Expr<'a> {
    let is_after = indices.equal(0) | edges.take(0, indices - 1).less(x);
    (is_after & edges.take_or(0, indices, f32::INFINITY).greater_equal(x)).all(..)
}
