//! A kernel as PTX text. None of this needs a driver.

#[cfg(test)]
mod assembly_tests;
#[cfg(test)]
mod samples;
mod splice;

pub(crate) use self::splice::{Architecture, Form, splice};
