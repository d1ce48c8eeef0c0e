//! Edge values, and seeded random ones that gather where operations are hard.

use std::f64::consts::{FRAC_PI_2, LN_2};

use fastrand::Rng;
use libm::scalbn;
use stridewise::DType;
use stridewise_kernels::dtype::{is_half, is_storage_only};

use super::fp8_reference::{decode, magnitudes};
use super::value::{Value, format, range, width};

/// The first this many edges are enough for every triple.
const CORE_EDGES: usize = 19;

/// The scalars for which `pow` takes a product or a root.
pub const FIXED_EXPONENTS: [f64; 6] = [2.0, 3.0, -1.0, -2.0, 0.5, -0.5];

/// Arguments by column.
pub struct Table(pub Vec<Vec<Value>>);

impl Table {
    /// Every combination of edge values, then `count` random rows.
    pub fn new(dtype: DType, arity: usize, count: usize) -> Self {
        let mut table = Self(vec![Vec::new(); arity]);
        let edges = edges(dtype);
        table.push_combinations(&edges, arity.min(2));
        if arity > 2 {
            table.push_combinations(&edges[..CORE_EDGES.min(edges.len())], arity);
        }
        let rng = &mut Rng::with_seed(1);
        for _ in 0..count {
            let mut row = Vec::new();
            for column in &mut table.0 {
                let is_related = !row.is_empty() && rng.u8(..4) == 0;
                let value = if is_related { related(rng, &row, dtype) } else { random(rng, dtype) };
                row.push(value);
                column.push(value);
            }
        }
        table
    }

    /// Adds each value of a float of 8 or 16 bits.
    pub fn with_every_narrow_float(self, dtype: DType) -> Self {
        match dtype {
            _ if is_half(dtype) => self.with(format(dtype).every_value(), dtype),
            _ if is_storage_only(dtype) => self.with((0..=255).map(|x| decode(x, dtype)), dtype),
            _ => self,
        }
    }

    /// Adds each tie between two 8-bit floats, and values just to either side.
    pub fn with_fp8_ties(self, dtype: DType) -> Self {
        let pairs = [DType::F8E4M3, DType::F8E5M2].map(magnitudes).map(|list| list.windows(2));
        let ties = pairs.into_iter().flatten().map(|pair| pair[0].midpoint(pair[1]));
        let nudges = [0.0, f32::EPSILON.into(), f64::EPSILON];
        let around = |x: f64| nudges.map(|by| [x * (1.0 + by), x * (1.0 - by)]);
        self.with(ties.flat_map(|x| [x, -x]).flat_map(around).flatten(), dtype)
    }

    /// Adds `values` to the first column, beside random ones.
    fn with(mut self, values: impl Iterator<Item = f64>, dtype: DType) -> Self {
        let rng = &mut Rng::with_seed(2);
        for x in values {
            self.0[0].push(Value::Float(x).cast(dtype));
            self.0[1..].iter_mut().for_each(|column| column.push(random(rng, dtype)));
        }
        self
    }

    /// Columns past the first `varied` repeat earlier ones.
    fn push_combinations(&mut self, values: &[Value], varied: usize) {
        let base = values.len();
        for (place, column) in self.0.iter_mut().enumerate() {
            let period = base.pow((place % varied) as u32);
            column.extend((0..base.pow(varied as u32)).map(|i| values[i / period % base]));
        }
    }

    pub fn rows(&self) -> usize {
        self.0[0].len()
    }

    pub fn row(&self, index: usize) -> Vec<Value> {
        self.0.iter().map(|column| column[index]).collect()
    }
}

pub fn edges(dtype: DType) -> Vec<Value> {
    if !dtype.is_float() {
        let ((least, greatest), width) = (range(dtype), width(dtype));
        let mut edges = vec![0, 1, -1, 2, -2, 3, -3, least, least + 1, greatest, greatest - 1];
        edges.extend([
            width - 1,
            width,
            width + 1,
            -width,
            2 * width,
            greatest / 2,
            greatest / 2 + 1,
        ]);
        edges.extend([(1 << 24) + 1, 1 << 32, (1 << 32) + 1, (1 << 53) + 1]);
        return edges
            .into_iter()
            .filter(|x| (least..=greatest).contains(x))
            .map(Value::Int)
            .collect();
    }
    let format = format(dtype);
    let (least, epsilon) = (scalbn(1.0, format.min_exponent()), scalbn(1.0, 1 - format.precision));
    let (normal, largest, whole) = (least / epsilon, format.largest(), 1.0 / epsilon);
    let mut edges = vec![0.0, 1.0, f64::INFINITY, largest, least, normal, 0.5, 3.0, 1.0 + epsilon];
    edges.extend([
        normal - least,
        3.0 * least,
        epsilon,
        0.1,
        0.5 - epsilon / 4.0,
        1.0 - epsilon / 2.0,
    ]);
    edges.extend([1.5, 2.0, 2.5, 10.0, FRAC_PI_2, whole - 0.5, whole + 1.0, 2.0 * whole, 1e10]);
    edges.extend([largest.sqrt(), largest.ln(), largest.ln() + LN_2, least.sqrt(), -f64::NAN]);
    let signed = edges.into_iter().flat_map(|x| [x, -x]);
    [f64::NAN].into_iter().chain(signed).map(|x| Value::Float(x).cast(dtype)).collect()
}

pub fn random(rng: &mut Rng, dtype: DType) -> Value {
    if dtype == DType::Bool {
        return rng.bool().into();
    }
    let sign = if rng.bool() { 1 } else { -1 };
    // A number half-way between two of some float type.
    let precision = rng.choice([8, 11, 24]).unwrap();
    let tie = rng.i128(1 << precision..2 << precision) | 1;
    if dtype.is_integer() {
        let shift = rng.i128(0..width(dtype));
        let magnitude = match rng.u8(..4) {
            0 => rng.i128(0..70),
            1 => (tie << (shift - precision).max(0)) + rng.i128(-1..=1),
            _ => rng.i128(0..2 << shift),
        };
        return Value::Int(sign * magnitude).cast(dtype);
    }
    let format = format(dtype);
    let (digits, least, greatest) = (format.precision, format.min_exponent(), format.max_exponent);
    let nudge = 1.0 + scalbn(f64::from(rng.i8(-1..=1)), rng.i32(1 - digits..4 - digits));
    let near_one = 1.0 + f64::from(rng.i8(-1..=1)) * magnitude(rng, -digits, -2);
    let magnitude = match rng.u8(..12) {
        0 | 1 => magnitude(rng, least, greatest),
        2 | 3 => magnitude(rng, -digits - 4, digits + 4),
        4 | 5 => magnitude(rng, -3, 4),
        6 => near_one * rng.choice([1.0, 1.0, f64::from(greatest + 2) * LN_2]).unwrap(),
        7 => rng.f64() * f64::from(2 - least) * LN_2,
        8 => f64::from(rng.u8(..20)) / 2.0,
        9 => magnitude(rng, 0, digits).round() * FRAC_PI_2,
        10 => scalbn(nudge, rng.i32(0..66)),
        _ => scalbn(tie as f64 * nudge, rng.i32(-160..40).max(rng.i32(-160..40))),
    };
    Value::Float(sign as f64 * magnitude).cast(dtype)
}

/// Equally likely in each binade from `2^low` up to `2^(high + 1)`.
fn magnitude(rng: &mut Rng, low: i32, high: i32) -> f64 {
    scalbn(1.0 + rng.f64(), rng.i32(low..=high))
}

/// A value that ties with, divides or cancels the arguments before it.
fn related(rng: &mut Rng, row: &[Value], dtype: DType) -> Value {
    if !dtype.is_float() {
        return Value::Int(row[0].int() / rng.i128(1..4) + rng.i128(-1..=1)).cast(dtype);
    }
    let product: f64 = row.iter().map(|x| x.float()).product();
    let value = match rng.u8(..5) {
        0 => product,
        1 => -product,
        2 => product * (1.0 + magnitude(rng, -30, 0)),
        3 => product / magnitude(rng, 0, 2 * format(dtype).precision).round(),
        // The root of logaddexp.
        _ => (-(-product.abs()).exp_m1()).ln(),
    };
    Value::Float(value).cast(dtype)
}
