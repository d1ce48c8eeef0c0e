//! Fills. Each is a rule that becomes an expression once its shape and dtype are known.

mod device_generator;
mod generator;
mod lengths;
mod pattern;
mod random;
mod target;
mod weights;

use std::ops::{Bound, RangeBounds};

use stridewise_kernels::dtype::DType;

pub use self::device_generator::DeviceGenerator;
pub use self::generator::Generator;
pub use self::weights::{Fan, Gain};
pub use crate::expr::key::Key;

use self::lengths::Segments;
use self::target::{Shard, Target};
use self::weights::Scheme;
use crate::base::element::{Number, Scalar};
use crate::base::error::Result;
use crate::base::layout::Shape;
use crate::device::Device;
use crate::expr::Expr;
use crate::tensor::Tensor;
use crate::tensor::view::{View, ViewMut};

/// A rule that gives each element a value from its row-major index.
///
/// The values do not depend on the device, the strides or the number of threads, and those of a
/// random fill are the same in every release. A bad argument is reported where the fill is used,
/// and nothing is written.
///
/// ```
/// # use stridewise::{DType, Device, Fill, Generator, Tensor};
/// let mut rng = Generator::new(42);
/// let mut x = Tensor::from_fill(Fill::range(0, 1), [2, 3], DType::F32, &Device::cpu())?;
/// x.view_mut().index(0, 1)?.fill(Fill::uniform(-1.0, 1.0, rng.next_key()))?;
///
/// // Noise is added in one pass, and is never held in memory.
/// let noise = Fill::gaussian(0.0, 0.1, rng.next_key()).expr(x.shape(), x.dtype());
/// x.update(|x| x + noise)?;
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a fill does nothing until it is given to a tensor"]
pub struct Fill {
    name: &'static str,
    rule: Rule,
    shard: Option<Shard>,
}

#[derive(Clone, Debug)]
enum Rule {
    Constant(Scalar),
    Range { start: Scalar, step: Scalar },
    Diagonal { value: Scalar, wraps: bool },
    Lengths(Result<Segments>),
    Uniform { low: f64, high: f64, key: Key },
    UniformInt { low: Bound<i128>, high: Bound<i128>, key: Key },
    Gaussian { mean: f64, std: f64, key: Key },
    Bernoulli { probability: f64, key: Key },
    UniformWeights(Scheme, Key),
    NormalWeights(Scheme, Key),
}

impl Fill {
    fn new(name: &'static str, rule: Rule) -> Self {
        Self { name, rule, shard: None }
    }

    /// `value` everywhere, converted as [`assign`](ViewMut::assign) does.
    pub fn constant(value: impl Number) -> Self {
        Self::new("constant", Rule::Constant(Scalar::new(value)))
    }

    /// `start + i * step` at row-major index `i`, computed exactly and rounded once.
    ///
    /// An integer dtype needs integer arguments, and must hold every value.
    pub fn range(start: impl Number, step: impl Number) -> Self {
        Self::new("range", Rule::Range { start: Scalar::new(start), step: Scalar::new(step) })
    }

    /// `value` where all indices are equal, and zero elsewhere.
    ///
    /// The shape is any matrix, or has more axes that are all of one size.
    pub fn diagonal(value: impl Number) -> Self {
        Self::new("diagonal", Rule::Diagonal { value: Scalar::new(value), wraps: false })
    }

    /// A diagonal that starts again in a tall matrix, one row after it leaves the last column.
    pub(crate) fn wrapping_diagonal(value: impl Number) -> Self {
        Self::new("diagonal", Rule::Diagonal { value: Scalar::new(value), wraps: true })
    }

    /// `0..length` for each of `lengths`, joined. The shape must have as many elements as their
    /// sum, and the tensor must be on their device.
    ///
    /// This reads the lengths now, and so waits for the device. [`lengths_range`] says which are
    /// allowed, and makes a tensor of the right size.
    pub fn lengths_range<'a>(lengths: impl Into<View<'a>>) -> Self {
        Self::new("lengths_range", Rule::Lengths(Segments::read(&lengths.into())))
    }

    /// Uniform floats from `low` up to `high`, which is never drawn, even by rounding.
    ///
    /// The bounds must be finite in the dtype. Equal bounds give that value everywhere.
    pub fn uniform(low: f64, high: f64, key: Key) -> Self {
        Self::new("uniform", Rule::Uniform { low, high, key })
    }

    /// Integers of `range`, all equally likely, such as `0..10` or `i64::MIN..=i64::MAX`.
    ///
    /// The dtype must hold each of them exactly, and does not affect which are drawn. An open end
    /// stands for the dtype's own limit.
    pub fn uniform_int<T: Copy + TryInto<i128>>(range: impl RangeBounds<T>, key: Key) -> Self {
        // Only a huge u128 fails to convert, and no dtype holds its stand-in either.
        let widen = |bound: Bound<&T>| bound.map(|&end| end.try_into().unwrap_or(i128::MAX));
        let (low, high) = (widen(range.start_bound()), widen(range.end_bound()));
        Self::new("uniform_int", Rule::UniformInt { low, high, key })
    }

    /// Normal floats with this mean and standard deviation, which may be 0.
    ///
    /// An f16 or bf16 fill is the f32 fill, rounded. `docs/fills.md` says how far the tails reach.
    pub fn gaussian(mean: f64, std: f64, key: Key) -> Self {
        Self::new("gaussian", Rule::Gaussian { mean, std, key })
    }

    /// 1 (or `true`) with this probability, rounded to a multiple of 2^-32, and otherwise 0.
    pub fn bernoulli(probability: f64, key: Key) -> Self {
        Self::new("bernoulli", Rule::Bernoulli { probability, key })
    }

    /// Caffe2's `XavierFill`: uniform within `±sqrt(3 / fan)`, where `fan` is the product of all
    /// sizes but the first.
    ///
    /// What PyTorch calls `xavier_uniform_` is [`glorot_uniform`](Self::glorot_uniform).
    pub fn xavier(key: Key) -> Self {
        Self::new("xavier", Rule::UniformWeights(Scheme::Xavier, key))
    }

    /// Caffe2's `MSRAFill`: normal with standard deviation `sqrt(2 / fan)`, where `fan` is the
    /// product of all sizes but the second.
    pub fn msra(key: Key) -> Self {
        Self::new("msra", Rule::NormalWeights(Scheme::Msra, key))
    }

    /// PyTorch's `xavier_uniform_`: uniform within `±gain * sqrt(6 / (fan_in + fan_out))`.
    /// [`Fan`] defines the fans.
    pub fn glorot_uniform(gain: Gain, key: Key) -> Self {
        Self::new("glorot_uniform", Rule::UniformWeights(Scheme::Glorot(gain), key))
    }

    /// PyTorch's `xavier_normal_`: standard deviation `gain * sqrt(2 / (fan_in + fan_out))`.
    pub fn glorot_normal(gain: Gain, key: Key) -> Self {
        Self::new("glorot_normal", Rule::NormalWeights(Scheme::Glorot(gain), key))
    }

    /// PyTorch's `kaiming_uniform_`: uniform within `±gain * sqrt(3 / fan)`.
    pub fn kaiming_uniform(fan: Fan, gain: Gain, key: Key) -> Self {
        Self::new("kaiming_uniform", Rule::UniformWeights(Scheme::Kaiming(fan, gain), key))
    }

    /// PyTorch's `kaiming_normal_`: standard deviation `gain * sqrt(1 / fan)`.
    pub fn kaiming_normal(fan: Fan, gain: Gain, key: Key) -> Self {
        Self::new("kaiming_normal", Rule::NormalWeights(Scheme::Kaiming(fan, gain), key))
    }

    /// Treats what is filled as the block that starts at `offsets` in a tensor of shape `whole`.
    ///
    /// The block gets exactly the values that filling the whole would put there, and fans are the
    /// whole's. A second call replaces the first.
    ///
    /// ```
    /// # use stridewise::{DType, Device, Fill, Generator, Tensor};
    /// let (fill, cpu) = (Fill::msra(Generator::new(1).next_key()), Device::cpu());
    /// let whole = Tensor::from_fill(fill.clone(), [8, 6], DType::F32, &cpu)?;
    /// let right = Tensor::from_fill(fill.shard([8, 6], [0, 3]), [8, 3], DType::F32, &cpu)?;
    /// assert_eq!(right.to_vec::<f32>()?, whole.slice(1, 3..)?.to_vec::<f32>()?);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn shard(self, whole: impl AsRef<[usize]>, offsets: impl AsRef<[usize]>) -> Self {
        let [whole, offsets] = [whole.as_ref(), offsets.as_ref()].map(Shape::from_slice);
        Self { shard: Some(Shard { whole, offsets }), ..self }
    }

    /// The values of a tensor of this shape and dtype, as an operand that takes no memory.
    ///
    /// It broadcasts as that tensor would, by repeating its values.
    pub fn expr(&self, shape: impl AsRef<[usize]>, dtype: DType) -> Expr<'static> {
        Target::new(self.name, shape.as_ref(), dtype, self.shard.as_ref())
            .and_then(|target| self.rule.values(&target))
            .map_or_else(Expr::failed, |values| values.cast(dtype))
    }
}

impl Rule {
    /// An expression that needs only a cast to the target's dtype.
    fn values(&self, target: &Target<'_>) -> Result<Expr<'static>> {
        match *self {
            Self::Constant(value) => pattern::constant(target, value),
            Self::Range { start, step } => pattern::range(target, start, step),
            Self::Diagonal { value, wraps } => pattern::diagonal(target, value, wraps),
            Self::Lengths(ref segments) => segments.clone()?.values(target),
            Self::Uniform { low, high, key } => random::uniform(target, low, high, key),
            Self::UniformInt { low, high, key } => random::uniform_int(target, low, high, key),
            Self::Gaussian { mean, std, key } => random::gaussian(target, mean, std, key),
            Self::Bernoulli { probability, key } => random::bernoulli(target, probability, key),
            Self::UniformWeights(scheme, key) => {
                let bound = scheme.spread(target, 3.0)?;
                random::uniform(target, -bound, bound, key)
            }
            Self::NormalWeights(scheme, key) => {
                random::gaussian(target, 0.0, scheme.spread(target, 1.0)?, key)
            }
        }
    }
}

impl Tensor {
    /// A row-major tensor with the values of `fill`.
    pub fn from_fill(
        fill: Fill,
        shape: impl AsRef<[usize]>,
        dtype: DType,
        device: &Device,
    ) -> Result<Self> {
        fill.expr(shape, dtype).eval_on(device)
    }

    /// See [`ViewMut::fill`].
    pub fn fill(&mut self, fill: Fill) -> Result<()> {
        self.view_mut().fill(fill)
    }
}

impl ViewMut<'_> {
    /// Writes the values of `fill`. Indices count from this view's own first element, unless the
    /// fill is a [`shard`](Fill::shard).
    pub fn fill(&mut self, fill: Fill) -> Result<()> {
        self.assign(fill.expr(self.shape(), self.dtype()))
    }
}

/// `0..length` for each of `lengths`, joined in a new tensor of their dtype and on their device.
///
/// The lengths are a 1-D tensor of integers, none negative, whose dtype also holds their sum. They
/// are read on the host to size the result, so this waits for the device.
/// [`Fill::lengths_range`] writes the same values into memory that exists, in any dtype.
///
/// ```
/// # use stridewise::{Tensor, lengths_range};
/// let lengths = Tensor::from_vec(vec![4, 3, 1], [3])?;
/// assert_eq!(lengths_range(&lengths)?.to_vec::<i32>()?, [0, 1, 2, 3, 0, 1, 2, 0]);
/// # Ok::<(), stridewise::Error>(())
/// ```
pub fn lengths_range<'a>(lengths: impl Into<View<'a>>) -> Result<Tensor> {
    let lengths = lengths.into();
    let segments = Segments::read(&lengths)?;
    let shape = [segments.total];
    let fill = Fill::new("lengths_range", Rule::Lengths(Ok(segments)));
    Tensor::from_fill(fill, shape, lengths.dtype(), lengths.device())
}
