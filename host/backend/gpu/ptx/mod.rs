//! A kernel as PTX text. None of this needs a driver.

#[cfg(all(test, feature = "cuda"))]
mod assembly_tests;
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
mod parts;
#[cfg(all(test, feature = "cuda"))]
mod samples;
#[cfg(feature = "cuda")]
mod splice;

pub(super) use self::parts::PartText;
#[cfg(feature = "cuda")]
pub(crate) use self::splice::{Architecture, splice};
