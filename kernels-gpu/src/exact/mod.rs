//! Operations whose results are exact or correctly rounded.

pub mod float;
pub mod integer;
pub mod logic;
