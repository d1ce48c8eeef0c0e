//! Numbers on the command line.

use std::ffi::OsString;
use std::str::FromStr;

use stridewise::DType;

/// A number in the widest type of its kind, so that large integers stay exact.
#[derive(Clone, Copy)]
pub enum Number {
    Bool(bool),
    Integer(i128),
    Float(f64),
}

/// Evaluates `$body` with `$value` bound to the number as a tensor's element type.
macro_rules! with_element {
    ($number:expr, $value:ident => $body:expr) => {
        match $number {
            Number::Bool($value) => $body,
            Number::Float($value) => $body,
            Number::Integer(integer) => match (i64::try_from(integer), u64::try_from(integer)) {
                (Ok($value), _) => $body,
                (_, Ok($value)) => $body,
                _ => {
                    let $value = integer as f64;
                    $body
                }
            },
        }
    };
}

pub(crate) use with_element;

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The value, if it is whole.
    pub fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            _ => (self.to_f64().fract() == 0.0).then(|| self.to_f64() as i128),
        }
    }

    /// The same value in the kind of `dtype` if it has one there, so that `1e3` can fill integers.
    pub fn suited_to(self, dtype: DType) -> Self {
        match self.to_integer() {
            Some(value @ (0 | 1)) if dtype == DType::Bool => Self::Bool(value == 1),
            Some(value) if dtype.is_integer() => Self::Integer(value),
            _ => self,
        }
    }
}

impl FromStr for Number {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        (text.parse().map(Self::Bool))
            .or_else(|_| text.parse().map(Self::Integer))
            .or_else(|_| text.parse().map(Self::Float))
            .map_err(|_| "it is not a number")
    }
}

/// Numbers between commas. There may be none.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T: FromStr> FromStr for List<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        let items = text.split_terminator(',').map(|item| item.trim().parse());
        items.collect::<Result<_, _>>().map(Self)
    }
}

/// Puts a space before negative numbers, since clap takes `-1e-3` and `-inf` for options.
pub fn shield(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(text) if text.starts_with('-') && text.parse::<List<f64>>().is_ok() => {
            format!(" {text}").into()
        }
        _ => argument,
    }
}
