//! The accuracy of the elementary functions, with most samples where each is hardest to compute.
//! Run with `--nocapture` to see the worst errors.

mod measure;
mod pow;
mod unary;
mod wide;

/// Joins a function's common and rare paths, as the engine does.
macro_rules! whole {
    ($common:path, $rare:path, $($argument:ident),+) => {
        |$($argument),+| match $common($($argument),+) {
            (value, false) => value,
            (_, true) => $rare($($argument),+),
        }
    };
}
use whole;
