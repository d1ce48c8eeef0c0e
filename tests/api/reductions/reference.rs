//! What each reduction of a row truly is, and how far rounding may take a result from that.
//!
//! Bounds count roundings to first order. Each costs `unit`, the working type's relative error,
//! and an element passes through at most `depth` levels of the tree.

use stridewise::DType::{self, Bool, F32, F64, I64, U64};

use super::table::{EPSILON, Reduction};
use crate::operations::precise::{exp, of, sqrt, unscaled};
use crate::operations::value::Value;
use crate::operations::wide::{Wide, log1p};

pub enum Truth {
    Exact(Value),
    /// With a bound on the error before the result is rounded to its dtype.
    Near(Wide, f64),
}

/// In roundings: `exp` is under 1 ulp, and `log1p` and `rsqrt` under 1.5.
const EXP: f64 = 2.0;
const LOG1P: f64 = 3.0;
const RSQRT: f64 = 3.0;

pub fn result_dtype(reduction: Reduction, dtype: DType) -> DType {
    use Reduction::*;
    match reduction {
        Argmin | Argmax | CountNonzero => I64,
        Any | All => Bool,
        Min | Max => dtype,
        _ if dtype.is_float() => dtype,
        Sum | Prod if dtype.is_signed() || dtype == Bool => I64,
        Sum | Prod => U64,
        _ => F32,
    }
}

pub fn working_dtype(dtype: DType) -> DType {
    if dtype == F32 || dtype.size() < 4 { F32 } else { F64 }
}

fn total(terms: impl Iterator<Item = Wide>) -> Wide {
    terms.fold(of(0.0), |sum, term| sum + term)
}

/// Finite elements, at least one.
pub struct Row {
    dtype: DType,
    elements: Vec<Value>,
    /// As in NumPy, 64-bit integers are rounded to these first.
    floats: Vec<f64>,
    /// `x - max`, and its exponential.
    powers: Vec<(Wide, Wide)>,
    unit: f64,
    depth: f64,
}

impl Row {
    pub fn new(elements: Vec<Value>, dtype: DType) -> Self {
        let floats = Vec::from_iter(elements.iter().map(|x| x.float()));
        let max = of(floats.iter().copied().fold(f64::MIN, f64::max));
        let powers = floats.iter().map(|&x| (of(x) - max, unscaled(exp(of(x) - max)))).collect();
        let unit =
            if working_dtype(dtype) == F32 { f32::EPSILON.into() } else { f64::EPSILON } / 2.0;
        let depth = floats.len().next_power_of_two().ilog2().into();
        Self { dtype, elements, floats, powers, unit, depth }
    }

    /// One result, or one for each element.
    pub fn truths(&self, reduction: Reduction) -> Vec<Truth> {
        use Reduction::*;
        let Self { dtype, ref elements, ref floats, ref powers, unit, depth } = *self;
        let exact = |value| vec![Truth::Exact(value)];
        let near = |(value, bound)| vec![Truth::Near(value, bound)];
        let rounded = |value: Wide, roundings: f64| (value, roundings * unit * value.0.abs());
        let wrapped = |first, join| {
            let whole = elements.iter().map(|x| x.int()).fold(first, join);
            exact(Value::Int(whole).cast(result_dtype(reduction, dtype)))
        };
        let nonzero = floats.iter().filter(|&&x| x != 0.0).count();
        match reduction {
            Sum if dtype.is_float() => near(self.sum()),
            Sum => wrapped(0, i128::wrapping_add as fn(_, _) -> _),
            Prod if dtype.is_float() => {
                let product = floats.iter().fold(of(1.0), |product, &x| product * of(x));
                near(rounded(product, self.len() - 1.0))
            }
            Prod => wrapped(1, i128::wrapping_mul),
            Mean => near(self.mean()),
            Var | SampleVar => near(self.variance(reduction == SampleVar)),
            Std | SampleStd => {
                let (variance, bound) = self.variance(reduction == SampleStd);
                let (root, own) = rounded(sqrt(variance), 1.0);
                near((root, own + (bound / (2.0 * root.0)).min(bound.sqrt())))
            }
            Min | Max => exact(elements[self.first_extreme(reduction == Max)]),
            Argmin | Argmax => exact(Value::Int(self.first_extreme(reduction == Argmax) as i128)),
            Any => exact((nonzero > 0).into()),
            All => exact((nonzero == floats.len()).into()),
            CountNonzero => exact(Value::Int(nonzero as i128)),
            // A root halves the error of the squares and their sum.
            Norm => near(rounded(sqrt(self.squares(of(0.0))), (1.0 + depth) / 2.0 + 1.0)),
            Logsumexp => {
                let (_, log, bound) = self.exponentials();
                let (value, own) = rounded(of(floats[self.first_extreme(true)]) + log, 1.0);
                near((value, bound + own))
            }
            Softmax => {
                // The sum may be a plain one. Then come a reciprocal and a product.
                let (sum, _, bound) = self.exponentials();
                Vec::from_iter(powers.iter().map(|&(gap, power)| {
                    let (value, own) = rounded(power / sum, -gap.0 + EXP + depth + 2.0);
                    Truth::Near(value, own + value.0 * bound)
                }))
            }
            LogSoftmax => {
                let (_, log, bound) = self.exponentials();
                Vec::from_iter(powers.iter().map(|&(gap, _)| {
                    let (value, own) = rounded(gap - log, 1.0);
                    Truth::Near(value, own + bound - gap.0 * unit)
                }))
            }
            LayerNorm => self.normalised(self.mean(), 2.0),
            RmsNorm => self.normalised((of(0.0), 0.0), 0.0),
        }
    }

    fn len(&self) -> f64 {
        self.floats.len() as f64
    }

    fn first_extreme(&self, is_greatest: bool) -> usize {
        let key = |at: usize| (self.floats[at], self.elements[at].int());
        let beats = |a, b| if is_greatest { key(a) > key(b) } else { key(a) < key(b) };
        (0..self.floats.len()).fold(0, |best, at| if beats(at, best) { at } else { best })
    }

    fn sum(&self) -> (Wide, f64) {
        let magnitudes: f64 = self.floats.iter().map(|x| x.abs()).sum();
        (total(self.floats.iter().copied().map(of)), self.depth * self.unit * magnitudes)
    }

    fn mean(&self) -> (Wide, f64) {
        let (sum, bound) = self.sum();
        (sum / of(self.len()), (bound + self.unit * sum.0.abs()) / self.len())
    }

    fn squares(&self, centre: Wide) -> Wide {
        total(self.floats.iter().map(|&x| (of(x) - centre) * (of(x) - centre)))
    }

    /// A merge's term has five roundings, each level adds two, and the division one. The means'
    /// errors add the condition number for each level (Chan, Golub and LeVeque, 1983).
    fn variance(&self, is_corrected: bool) -> (Wide, f64) {
        let (squares, divisor) =
            (self.squares(self.mean().0), self.len() - f64::from(is_corrected));
        let drift = self.depth * self.unit * self.squares(of(0.0)).0.sqrt();
        let own = (2.0 * self.depth + 6.0) * self.unit * squares.0;
        (squares / of(divisor), (own + drift * (squares.0.sqrt() + drift)) / divisor)
    }

    /// The sum of `exp(x - max)`, its logarithm, and the bound on that. At each level a term meets
    /// an exponential and two additions, and the gaps that it is scaled by add up to its own.
    fn exponentials(&self) -> (Wide, Wide, f64) {
        let greatest = self.first_extreme(true);
        let others = self.powers[..greatest].iter().chain(&self.powers[greatest + 1..]);
        let excess = total(others.clone().map(|&(_, power)| power));
        let roundings: f64 =
            others.map(|(gap, power)| power.0 * ((EXP + 2.0) * self.depth - gap.0)).sum();
        let sum = of(1.0) + excess;
        let log = unscaled(log1p(excess.0)) + of(excess.1) / sum;
        (sum, log, self.unit * (roundings / sum.0 + LOG1P * log.0))
    }

    /// Under the root are a square, the sum, a division and epsilon's addition. `centring` counts
    /// the roundings of `x - centre`, above and below the line.
    fn normalised(&self, (centre, drift): (Wide, f64), centring: f64) -> Vec<Truth> {
        let spread = sqrt(self.squares(centre) / of(self.len()) + of(EPSILON));
        let (roundings, shift) =
            ((self.depth + 3.0) / 2.0 + RSQRT + 1.0 + centring, drift / spread.0);
        Vec::from_iter(self.floats.iter().map(|&x| {
            let value = (of(x) - centre) / spread;
            Truth::Near(
                value,
                shift + value.0.abs() * (roundings * self.unit + shift * shift / 2.0),
            )
        }))
    }
}
