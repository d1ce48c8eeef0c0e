//! What the tests share.

use stridewise::{Error, ErrorKind};

/// A test's result. `?` on any error fails the test with its message.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs each named `fn(&Device) -> Outcome` as three tests: `name::cpu`, `name::simulator` and
/// `name::cuda`.
macro_rules! on_every_device {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn cpu() -> $crate::support::Outcome {
                super::$name(&stridewise::Device::cpu())
            }

            #[test]
            fn simulator() -> $crate::support::Outcome {
                super::$name(&stridewise::Device::simulator())
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn cuda() -> $crate::support::Outcome {
                super::$name(&stridewise::Device::cuda(0)?)
            }
        }
    )*};
}

/// Checks that a call was refused with an error of `kind` whose message has all of `words`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("expected an error with {words:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in {error:?}");
    }
}
