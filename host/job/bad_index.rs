//! An index out of range, in the two words with which a kernel reports it.

use crate::base::error::{Error, error};

/// The calls that check indices.
const CALLS: &[&str] = &[
    "take",
    "take_along_axis",
    "cross_entropy",
    "categorical",
    "put",
    "put_along_axis",
    "bincount",
    "histogram",
    "scatter_sum",
    "scatter_sum_along_axis",
    "scatter_mean",
    "scatter_mean_along_axis",
    "scatter_min",
    "scatter_min_along_axis",
    "scatter_max",
    "scatter_max_along_axis",
];
/// A site's low bits hold the size of the axis. Then come the call's number, from 1, and the sign.
const SIZE_BITS: u32 = 57;

#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(crate) struct BadIndex {
    pub index: u64,
    /// What [`site`] gave, or 0 while no index was bad.
    pub site: u64,
}

/// All that the error says but the index itself. `call` must be one that checks indices.
pub(crate) fn site(call: &str, is_signed: bool, size: usize) -> u64 {
    let number = 1 + CALLS.iter().position(|known| *known == call).expect("it checks indices");
    u64::from(is_signed) << 63 | (number as u64) << SIZE_BITS | size as u64
}

impl BadIndex {
    #[cold]
    pub fn error(self) -> Error {
        let call = CALLS[(self.site << 1 >> (SIZE_BITS + 1)) as usize - 1];
        let size = self.site % (1 << SIZE_BITS);
        let index: i128 =
            if self.site >> 63 == 1 { self.index.cast_signed().into() } else { self.index.into() };
        let mistake = match call {
            "cross_entropy" => {
                format!("the label {index} is out of range for an axis of size {size}")
            }
            "categorical" => "a row of logits has a NaN, or only -inf".to_owned(),
            "histogram" => format!("edge {index} of {size} is NaN, or below the one before it"),
            _ => format!("the index {index} is out of range for an axis of size {size}"),
        };
        error!(Argument, "{call}: {mistake}")
    }
}
