//! Elements of any dtype, moved in and out of tensors without the library's own casts.

use stridewise::{DType, Device, Element, Result, Tensor, bf16, f8e4m3, f8e5m2, f16};
use stridewise_kernels::dtype::is_storage_only;

use super::fp8_reference::{decode, encode};
use super::measure::{self, Format};

/// A bool is the integer 0 or 1.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Int(i128),
    Float(f64),
}

/// Equal bits, except that all NaNs are alike.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => {
                a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
            }
            _ => false,
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Int(truth.into())
    }
}

impl Value {
    pub fn int(self) -> i128 {
        match self {
            Self::Int(x) => x,
            Self::Float(x) => x as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(x) => x as f64,
            Self::Float(x) => x,
        }
    }

    /// The reference for casts.
    pub fn cast(self, dtype: DType) -> Self {
        match self {
            _ if dtype == DType::Bool => (self.float() != 0.0).into(),
            _ if is_storage_only(dtype) => Self::Float(decode(encode(self.float(), dtype), dtype)),
            Self::Float(x) if dtype.is_float() => Self::Float(format(dtype).round(x)),
            Self::Int(x) if dtype.is_float() => Self::Float(round_integer(x, 0, format(dtype))),
            Self::Float(_) => Self::Int(self.int().clamp(range(dtype).0, range(dtype).1)),
            Self::Int(x) => {
                let (least, greatest) = range(dtype);
                Self::Int(x.wrapping_sub(least).rem_euclid(greatest - least + 1) + least)
            }
        }
    }
}

pub fn format(dtype: DType) -> Format {
    match dtype {
        DType::F16 => measure::F16,
        DType::BF16 => measure::BF16,
        DType::F32 => measure::F32,
        DType::F64 => measure::F64,
        // Near enough to draw values by. `Value::cast` does not round by these.
        DType::F8E4M3 => Format { name: "f8e4m3", precision: 4, max_exponent: 8 },
        DType::F8E5M2 => Format { name: "f8e5m2", precision: 3, max_exponent: 15 },
        _ => panic!("{dtype} is not a float"),
    }
}

pub fn width(dtype: DType) -> i128 {
    if dtype == DType::Bool { 1 } else { 8 * dtype.size() as i128 }
}

/// The least and greatest values of an integer dtype.
pub fn range(dtype: DType) -> (i128, i128) {
    let count = 1 << width(dtype);
    if dtype.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// The whole number `x * 2^exponent`, rounded once.
pub fn round_integer(x: i128, exponent: i32, format: Format) -> f64 {
    let excess = (128 - x.abs().leading_zeros() as i32 - format.precision).max(0);
    let (kept, twice_dropped) = (x >> excess, x.rem_euclid(1 << excess) * 2);
    let goes_up = twice_dropped + (kept & 1) > 1 << excess;
    format.round(libm::scalbn((kept + i128::from(goes_up)) as f64, excess + exponent))
}

/// A vector of `values`, which `dtype` must hold exactly.
pub fn tensor(values: &[Value], dtype: DType, device: &Device) -> Result<Tensor> {
    macro_rules! of {
        ($convert:expr) => {
            Tensor::from_slice(&Vec::from_iter(values.iter().map($convert)), [values.len()], device)
        };
    }
    match dtype {
        DType::Bool => of!(|x| x.int() != 0),
        DType::I8 => of!(|x| x.int() as i8),
        DType::I16 => of!(|x| x.int() as i16),
        DType::I32 => of!(|x| x.int() as i32),
        DType::I64 => of!(|x| x.int() as i64),
        DType::U8 => of!(|x| x.int() as u8),
        DType::U16 => of!(|x| x.int() as u16),
        DType::U32 => of!(|x| x.int() as u32),
        DType::U64 => of!(|x| x.int() as u64),
        DType::F16 => of!(|x| f16::from_f64(x.float())),
        DType::BF16 => of!(|x| bf16::from_f64(x.float())),
        DType::F32 => of!(|x| x.float() as f32),
        DType::F8E4M3 => of!(|x| f8e4m3::from_bits(encode(x.float(), dtype))),
        DType::F8E5M2 => of!(|x| f8e5m2::from_bits(encode(x.float(), dtype))),
        _ => of!(|x| x.float()),
    }
}

pub fn values(tensor: &Tensor) -> Result<Vec<Value>> {
    fn read<T: Element + Into<W>, W>(tensor: &Tensor, wrap: fn(W) -> Value) -> Result<Vec<Value>> {
        Ok(tensor.to_vec::<T>()?.into_iter().map(|x| wrap(x.into())).collect())
    }
    let decoded = |bits| Value::Float(decode(bits, tensor.dtype()));
    match tensor.dtype() {
        DType::Bool => read::<bool, _>(tensor, Value::Int),
        DType::I8 => read::<i8, _>(tensor, Value::Int),
        DType::I16 => read::<i16, _>(tensor, Value::Int),
        DType::I32 => read::<i32, _>(tensor, Value::Int),
        DType::I64 => read::<i64, _>(tensor, Value::Int),
        DType::U8 => read::<u8, _>(tensor, Value::Int),
        DType::U16 => read::<u16, _>(tensor, Value::Int),
        DType::U32 => read::<u32, _>(tensor, Value::Int),
        DType::U64 => read::<u64, _>(tensor, Value::Int),
        DType::F16 => read::<f16, _>(tensor, Value::Float),
        DType::BF16 => read::<bf16, _>(tensor, Value::Float),
        DType::F32 => read::<f32, _>(tensor, Value::Float),
        DType::F8E4M3 => {
            Ok(tensor.to_vec()?.into_iter().map(f8e4m3::to_bits).map(decoded).collect())
        }
        DType::F8E5M2 => {
            Ok(tensor.to_vec()?.into_iter().map(f8e5m2::to_bits).map(decoded).collect())
        }
        _ => read::<f64, _>(tensor, Value::Float),
    }
}

/// Asserts that two results agree, or names the first element that does not with `describe`.
#[track_caller]
pub fn assert_same(actual: &[Value], expected: &[Value], describe: impl Fn(usize) -> String) {
    assert_eq!(actual.len(), expected.len());
    if let Some(i) = (0..actual.len()).find(|&i| actual[i] != expected[i]) {
        panic!("{} is {:?}, not {:?}", describe(i), actual[i], expected[i]);
    }
}
