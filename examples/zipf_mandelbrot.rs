//! Fits the Zipf-Mandelbrot law P(k) = (k + q)^-s / zeta(s, q + 1), for ranks k from 1, to the word
//! counts of a text. Newton's method follows the gradient of the likelihood.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use stridewise::{DType, Device, Fill, Tensor, eval_all};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// How often each rank was seen, from rank 1, when no text is given.
const SAMPLE: [f64; 12] = [402.0, 197.0, 111.0, 69.0, 45.0, 31.0, 23.0, 17.0, 13.0, 10.0, 8.0, 6.0];

/// Fits the Zipf-Mandelbrot law to the word counts of a text.
#[derive(Parser)]
struct Args {
    /// A UTF-8 text. Without one, a small table of counts is fitted.
    text: Option<PathBuf>,
    /// cpu, cuda or cuda:N. The default is the first GPU, else the CPU.
    #[arg(long)]
    device: Option<Device>,
}

/// The greatest count comes first. A word is what stands between spaces, in lower case and without
/// the punctuation at its ends.
fn count_words(path: &Path) -> Result<Vec<f64>> {
    let text = std::fs::read_to_string(path)?.to_lowercase();
    if text.contains('\0') {
        return Err("it has NUL bytes, so it is not UTF-8 text".into());
    }
    let words =
        text.split_whitespace().map(|word| word.trim_matches(|c| !char::is_alphanumeric(c)));
    let mut counts = HashMap::<_, f64>::new();
    words.filter(|word| !word.is_empty()).for_each(|word| *counts.entry(word).or_default() += 1.0);
    if counts.is_empty() {
        return Err("it has no words".into());
    }
    let mut counts = Vec::from_iter(counts.into_values());
    counts.sort_by(|a, b| b.total_cmp(a));
    Ok(counts)
}

/// The law at `place`, which is `[ln(s - 1), ln(q + 1)]` so that no step can leave the domain.
struct Point {
    place: [f64; 2],
    /// The negative log-likelihood of a word, on average.
    loss: f64,
    gradient: [f64; 2],
}

impl Point {
    /// `shares` holds each rank's share of all the words.
    fn at(place: [f64; 2], shares: &Tensor) -> Result<Self> {
        let parameters = Tensor::from_slice(&place, [2], shares.device())?;
        let (u, v) = (parameters.index(0, 0)?, parameters.index(0, 1)?);
        let (s, first) = (u.exp() + 1, v.exp());
        let shifted_ranks = Fill::range(0, 1).expr(shares.shape(), DType::F64) + &first;
        let loss = &s * (shares * shifted_ranks.log()).sum(..) + s.zeta(first).log();

        let [by_u, by_v] = loss.gradients([&u, &v]);
        let [loss, by_u, by_v] = eval_all([loss, by_u, by_v])?.map(|x| x.to_vec::<f64>());
        Ok(Self { place, loss: loss?[0], gradient: [by_u?[0], by_v?[0]] })
    }

    /// Newton's step, with `damping` added to the curvature. None unless that then curves upward.
    /// The curvature is a difference of gradients, since zeta has no second derivative by s.
    fn step(&self, damping: f64, shares: &Tensor) -> Result<Option<[f64; 2]>> {
        const NUDGE: f64 = 1e-6;
        let ([u, v], [by_u, by_v]) = (self.place, self.gradient);
        let [after_u, after_v] = [[u + NUDGE, v], [u, v + NUDGE]].map(|to| Self::at(to, shares));
        let (after_u, after_v) = (after_u?.gradient, after_v?.gradient);
        let uu = (after_u[0] - by_u) / NUDGE + damping;
        let uv = (after_u[1] - by_v) / NUDGE;
        let vv = (after_v[1] - by_v) / NUDGE + damping;
        let determinant = uu * vv - uv * uv;
        let step = [uv * by_v - vv * by_u, uv * by_u - uu * by_v].map(|x| x / determinant);
        Ok((uu > 0.0 && determinant > 0.0).then_some(step))
    }
}

fn fit(shares: &Tensor) -> Result<Point> {
    let (mut point, mut damping) = (Point::at([-1.0, 1.0], shares)?, 1.0);
    for _ in 0..200 {
        if let Some([du, dv]) = point.step(damping, shares)? {
            let next = Point::at([point.place[0] + du, point.place[1] + dv], shares)?;
            if damping < 1e-6 && du.abs().max(dv.abs()) < 1e-9 {
                return Ok(next);
            }
            // Near the optimum, the loss changes by less than its rounding.
            if next.loss.is_finite() && next.loss < point.loss + 1e-12 {
                (point, damping) = (next, damping / 4.0);
                continue;
            }
        }
        damping *= 8.0;
    }
    Err("the likelihood has no maximum in reach: the counts do not fall like a power law".into())
}

fn run(Args { text, device }: Args) -> Result<()> {
    let counts = match text {
        Some(path) => count_words(&path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => SAMPLE.into(),
    };
    let (device, total) = (device.unwrap_or_else(Device::best), counts.iter().sum::<f64>());
    let shares = Vec::from_iter(counts.iter().map(|count| count / total));
    let best = fit(&Tensor::from_slice(&shares, [shares.len()], &device)?)?;

    let powers = Tensor::from_vec(best.place.into(), [2])?.exp().eval()?.to_vec::<f64>()?;
    let (s, q) = (powers[0] + 1.0, powers[1] - 1.0);
    println!("{total} words, {} distinct", counts.len());
    println!("s = {s}, q = {q}: log-likelihood {}", -total * best.loss);
    Ok(())
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
