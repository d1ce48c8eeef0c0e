//! Operations whose results are exact or correctly rounded.

pub mod bits;
pub mod compare;
pub mod division;
pub mod float;
pub mod integer;
