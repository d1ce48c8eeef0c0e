//! Caffe2's conventions.

mod fill;
mod pow;

pub use self::fill::{
    constant_fill, diagonal_fill, input_as_shape, shape_of_input, uniform_fill, uniform_int_fill,
};
pub use self::pow::Pow;
