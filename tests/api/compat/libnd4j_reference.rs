//! What each libnd4j operation means for one pair of values, in plain Rust arithmetic.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use stridewise::DType::{self, Bool, F32, F64, I64, U64};
use stridewise::{bf16, f16};

use self::Value::{Float, Int};

/// An element of any dtype. Bools are 0 and 1.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Int(i128),
    Float(f64),
}

pub fn limits(dtype: DType) -> (i128, i128) {
    let bits = if dtype == Bool { 1 } else { 8 * dtype.size() };
    let least = if dtype.is_signed() { -(1 << (bits - 1)) } else { 0 };
    (least, least + (1 << bits) - 1)
}

/// Rounds to `precision` bits, since the `half` crate would round twice.
fn rounded(value: f64, precision: i32, least_exponent: i32) -> f64 {
    let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
    let unit = 2f64.powi(exponent.max(least_exponent) + 1 - precision);
    (value / unit).round_ties_even() * unit
}

impl Value {
    pub fn float(self) -> f64 {
        match self {
            Int(value) => value as f64,
            Float(value) => value,
        }
    }

    /// The value after a cast to the integer type `dtype`.
    pub fn int(self, dtype: DType) -> i128 {
        let (least, most) = limits(dtype);
        match self {
            Int(value) => least + value.wrapping_sub(least).rem_euclid(most - least + 1),
            Float(value) => (value as i128).clamp(least, most),
        }
    }

    pub fn cast(self, dtype: DType) -> Self {
        match (dtype, self) {
            (Bool, _) => Int((self.float() != 0.0).into()),
            (F64, _) => Float(self.float()),
            (F32, Int(value)) => Float((value as f32).into()),
            (F32, Float(value)) => Float((value as f32).into()),
            (DType::F16, _) => Float(f16::from_f64(rounded(self.float(), 11, -14)).into()),
            (DType::BF16, _) => Float(bf16::from_f64(rounded(self.float(), 8, -126)).into()),
            _ => Int(self.int(dtype)),
        }
    }

    fn abs(self) -> Self {
        match self {
            Int(value) => Int(value.abs()),
            Float(value) => Float(value.abs()),
        }
    }

    fn is(self, orders: &[Ordering], other: Self) -> bool {
        let order = match (self, other) {
            (Int(a), Int(b)) => Some(a.cmp(&b)),
            // A float that equals a rounded integer is whole.
            (Int(a), Float(b)) if a as f64 == b => Some(a.cmp(&(b as i128))),
            (Float(a), Int(b)) if a == b as f64 => Some((a as i128).cmp(&b)),
            _ => self.float().partial_cmp(&other.float()),
        };
        order.is_some_and(|order| orders.contains(&order))
    }
}

pub enum Expected {
    Exactly(Value),
    /// Within a few ulp of this float type.
    About(f64, DType),
    /// The reference does not reach these arguments.
    Unknown,
}

/// One operation on X, Y and Z of three dtypes.
pub struct Reference<'a> {
    pub name: &'a str,
    pub parameters: &'a [f64],
    pub dtypes: [DType; 3],
}

impl Reference<'_> {
    pub fn is_refused(&self) -> bool {
        let [x, y, _] = self.dtypes;
        match self.name {
            "Divide" | "FloorMod" | "FloorDiv" => y == Bool,
            "ReverseDivide" => x == Bool,
            name if name.contains("Shift") || name.starts_with("Int") => {
                !x.is_integer() || !y.is_integer()
            }
            _ => false,
        }
    }

    /// The result before its cast to Z.
    pub fn result(&self, x: Value, y: Value) -> Expected {
        if let Some(truth) = self.predicate(x, y) {
            return Expected::Exactly(Int(truth.into()));
        }
        if let Some(value) = self.choice(x, y).or_else(|| self.bits(x, y).map(Int)) {
            return Expected::Exactly(value);
        }
        let wants_floats = self.name.starts_with("Pow") && self.dtypes[2].is_float();
        let wide = self.wide_integer();
        match (x, y) {
            (Int(_), Int(_)) if !wants_floats => match self.integer(x.int(wide), y.int(wide)) {
                Some(value) => Expected::Exactly(Int(value).cast(wide)),
                None => self.float(x, y, F64),
            },
            (Int(_), Int(_)) => self.float(x, y, F64),
            _ => self.float(x, y, if self.dtypes.contains(&F64) { F64 } else { F32 }),
        }
    }

    fn wide_integer(&self) -> DType {
        match self.dtypes {
            [U64, other, z] | [other, U64, z] if !(other.is_signed() && z.is_signed()) => U64,
            _ => I64,
        }
    }

    fn predicate(&self, x: Value, y: Value) -> Option<bool> {
        let narrow = self.dtypes[..2].iter().all(|&dtype| dtype.is_float() && dtype != F64);
        let round = |value| Float(value).cast(if narrow { F32 } else { F64 }).float();
        let distance = match (x, y) {
            (Int(x), Int(y)) => (x - y).abs() as f64,
            _ => round((x.float() - y.float()).abs()),
        };
        let first = self.parameters.first().copied().unwrap_or(0.0);
        let truth = |value: Value, dtype: DType| {
            value.float() != Float(first).cast(if dtype.is_float() { dtype } else { F64 }).float()
        };
        let (p, q) = (truth(x, self.dtypes[0]), truth(y, self.dtypes[1]));
        let mode = (self.name == "MatchCondition").then(|| self.parameters[2] as u8);
        Some(match (self.name, mode) {
            ("Epsilon", _) => distance <= round(first.max(1e-5)),
            (_, Some(0)) => distance <= round(self.parameters[1]),
            (_, Some(1)) => distance > round(self.parameters[1]),
            ("LessThan", _) | (_, Some(2)) => x.is(&[Less], y),
            ("GreaterThan", _) | (_, Some(3)) => x.is(&[Greater], y),
            ("LessThanOrEqual", _) | (_, Some(4)) => x.is(&[Less, Equal], y),
            ("GreaterThanOrEqual", _) | (_, Some(5)) => x.is(&[Greater, Equal], y),
            (_, Some(6)) => x.abs().is(&[Less], y),
            (_, Some(7)) => x.abs().is(&[Greater], y),
            (_, Some(8)) => x.float().is_infinite(),
            (_, Some(9)) => x.float().is_nan(),
            ("EqualTo", _) | (_, Some(10)) => x.is(&[Equal], y),
            ("NotEqualTo" | "Not", _) | (_, Some(11)) => !x.is(&[Equal], y),
            (_, Some(12)) => x.abs().is(&[Greater, Equal], y),
            (_, Some(13)) => x.abs().is(&[Less, Equal], y),
            (_, Some(14)) => x.float().is_finite(),
            (_, Some(15)) => !x.float().is_finite(),
            ("And", _) => p && q,
            ("Or", _) => p || q,
            ("Xor", _) => p != q,
            ("LogicalNot", _) => x.int(I64) == 0 || y.int(I64) == 0,
            _ => return None,
        })
    }

    fn choice(&self, x: Value, y: Value) -> Option<Value> {
        let takes_x = match self.name {
            "CopyPws" => false,
            "MinPairwise" => x.is(&[Less], y),
            "MaxPairwise" => x.is(&[Greater], y),
            "AMinPairwise" => x.abs().is(&[Less], y.abs()),
            "AMaxPairwise" => x.abs().is(&[Greater], y.abs()),
            _ => return None,
        };
        Some(if takes_x { x } else { y })
    }

    fn bits(&self, x: Value, y: Value) -> Option<i128> {
        let whole = |value| if let Int(value) = value { value } else { value.int(I64) };
        let (x, y, own) = (whole(x), whole(y), self.dtypes[0]);
        let width = 8 * own.size() as i128;
        let count = if (0..width).contains(&y) { y } else { width };
        let rotate = |by: i128| {
            let (bits, by) = (x.rem_euclid(1 << width), by.rem_euclid(width));
            bits << by | bits >> (width - by)
        };
        let (result, dtype) = match self.name {
            "LogicalOr" | "IntOr" => (x | y, self.wide_integer()),
            "LogicalXor" | "IntXor" => (x ^ y, self.wide_integer()),
            "LogicalAnd" | "IntAnd" => (x & y, self.wide_integer()),
            "ShiftLeft" => (x << count, own),
            "ShiftRight" => (x >> count, own),
            "CyclicShiftLeft" => (rotate(y), own),
            "CyclicShiftRight" => (rotate(-y), own),
            _ => return None,
        };
        Some(Int(result).int(dtype))
    }

    fn integer(&self, x: i128, y: i128) -> Option<i128> {
        let floored = || x.checked_div(y).map(|q| q - i128::from(x % y != 0 && (x < 0) != (y < 0)));
        let result = match self.name {
            "Add" => Some(x + y),
            "Subtract" => Some(x - y),
            "ReverseSubtract" => Some(y - x),
            "Multiply" => Some(x.wrapping_mul(y)),
            "SquaredSubtract" => Some((x - y).wrapping_mul(x - y)),
            "Divide" | "SafeDivide" | "DivideNoNan" | "TruncateDiv" | "Xdivy" => x.checked_div(y),
            "ReverseDivide" => y.checked_div(x),
            "FloorDiv" => floored(),
            "FloorMod" => floored().map(|quotient| x - quotient * y),
            "Mod" => x.checked_rem(y),
            "ReverseMod" => y.checked_rem(x),
            "Pow" => Some(power(x, y)),
            "PowDerivative" => Some(y.wrapping_mul(power(x, Int(y - 1).int(self.wide_integer())))),
            _ => return None,
        };
        Some(result.unwrap_or(0))
    }

    fn float(&self, x: Value, y: Value, dtype: DType) -> Expected {
        let round = |value| Float(value).cast(dtype).float();
        let (x, y) = (x.cast(dtype).float(), y.cast(dtype).float());
        let about = |value| Expected::About(value, dtype);
        let went_up = x % y != 0.0 && (x % y < 0.0) != (y < 0.0);
        Expected::Exactly(Float(round(match self.name {
            "SafeDivide" | "DivideNoNan" | "PowDerivative" if y == 0.0 => 0.0,
            "Xdivy" | "Xlogy" | "Xlog1py" if x == 0.0 => 0.0,
            "Add" => x + y,
            "Subtract" => x - y,
            "ReverseSubtract" => y - x,
            "Multiply" => x * y,
            "SquaredSubtract" => round(x - y) * round(x - y),
            "Divide" | "SafeDivide" | "DivideNoNan" | "Xdivy" => x / y,
            "ReverseDivide" => y / x,
            "TruncateDiv" => round(x / y).trunc(),
            "ReverseMod" => y % x,
            "FloorMod" | "Mod" if went_up => x % y + y,
            "FloorMod" | "Mod" => (x % y).copysign(y),
            "FloorDiv" if y == 0.0 => x / y,
            "FloorDiv" if x.is_infinite() => return Expected::Unknown,
            "FloorDiv" => return about(((x - x % y) / y).round() - f64::from(went_up)),
            "Pow" => return about(x.powf(y)),
            "PowDerivative" => return about(y * round(x.powf(round(y - 1.0)))),
            "Atan2" => return about(y.atan2(x)),
            "Xlogy" => return about(x * y.ln()),
            "Xlog1py" => return about(x * y.ln_1p()),
            "IGamma" => return poisson(x, y, |k| k >= x).map_or(Expected::Unknown, about),
            "IGammac" => return poisson(x, y, |k| k < x).map_or(Expected::Unknown, about),
            name => panic!("{name} has no reference"),
        })))
    }
}

fn power(x: i128, y: i128) -> i128 {
    match y {
        0 => 1,
        ..0 if x.abs() != 1 => 0,
        _ => power(x.wrapping_mul(x), y.abs() / 2).wrapping_mul(if y % 2 == 0 { 1 } else { x }),
    }
}

/// For a whole `a`, the incomplete gamma functions are the two tails of a Poisson distribution.
fn poisson(a: f64, mean: f64, is_in_tail: impl Fn(f64) -> bool) -> Option<f64> {
    let is_reached = a.fract() == 0.0 && (1.0..10.0).contains(&a) && (0.0..=8.0).contains(&mean);
    is_reached.then(|| {
        let (mut term, mut sum) = ((-mean).exp(), 0.0);
        for k in (0..70).map(f64::from) {
            sum += if is_in_tail(k) { term } else { 0.0 };
            term *= mean / (k + 1.0);
        }
        sum
    })
}
