//! An index out of range, in the two words with which a kernel reports it.

use crate::base::error::{Error, error};

/// The calls that check indices, each with its word for one.
const CALLS: [(&str, &str); 4] = [
    ("take", "index"),
    ("take_along_axis", "index"),
    ("cross_entropy", "label"),
    ("categorical", ""),
];
/// A site's low bits hold the size of the axis. Then come the call's number, from 1, and the sign.
const SIZE_BITS: u32 = 60;

#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(crate) struct BadIndex {
    pub index: u64,
    /// What [`site`] gave, or 0 while no index was bad.
    pub site: u64,
}

/// All that the error says but the index itself. `call` must be one that checks indices.
pub(crate) fn site(call: &str, is_signed: bool, size: usize) -> u64 {
    let number = 1 + CALLS.iter().position(|known| known.0 == call).expect("it checks indices");
    u64::from(is_signed) << 63 | (number as u64) << SIZE_BITS | size as u64
}

impl BadIndex {
    #[cold]
    pub fn error(self) -> Error {
        let (call, word) = CALLS[(self.site << 1 >> (SIZE_BITS + 1)) as usize - 1];
        if call == "categorical" {
            return error!(Argument, "{call}: a row of logits has a NaN, or only -inf");
        }
        let size = self.site % (1 << SIZE_BITS);
        let index: i128 =
            if self.site >> 63 == 1 { self.index.cast_signed().into() } else { self.index.into() };
        error!(Argument, "{call}: the {word} {index} is out of range for an axis of size {size}")
    }
}
