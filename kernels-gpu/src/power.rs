//! What stands in for `pow` when the exponent is one of a few constants.

use crate::dtype::DType;
use crate::function::{ForFloats, Function, function};
use crate::math::{cube, half_power, inverse_half_power, inverse_square};
use crate::registry::OpCode;

macro_rules! for_floats {
    ($name:ident) => {
        ForFloats::new([
            function!(concat!(stringify!($name), "_f32"), (x: f32) -> f32, $name),
            function!(concat!(stringify!($name), "_f64"), (x: f64) -> f64, $name),
        ])
    };
}

static POWERS: [(f64, ForFloats); 4] = [
    (3.0, for_floats!(cube)),
    (-2.0, for_floats!(inverse_square)),
    (0.5, for_floats!(half_power)),
    (-0.5, for_floats!(inverse_half_power)),
];

/// The function that raises an f32 or f64 to `exponent`, if there is one.
pub fn fixed_power(exponent: f64, dtype: DType) -> Option<&'static Function> {
    match exponent {
        2.0 => Some(OpCode::Square.function(dtype)),
        -1.0 => Some(OpCode::Reciprocal.function(dtype)),
        _ => POWERS.iter().find(|power| power.0 == exponent).map(|power| power.1.function(dtype)),
    }
}
