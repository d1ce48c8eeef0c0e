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

/// Whether this is a process for the calling test alone, with `variables` set. If not, runs the
/// test in one and checks that it passes.
pub fn is_in_own_process(variables: &[(&str, &str)]) -> bool {
    const MARK: &str = "STRIDEWISE_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--include-ignored", "--test-threads=1", "--exact"])
        .args(std::thread::current().name())
        .envs(variables.iter().copied().chain([(MARK, "1")]))
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    false
}
