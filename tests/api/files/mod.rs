//! Reading and writing files. scripts/file_fixtures.py wrote the fixtures with the Python packages.

mod npy;
mod replacing;
mod safetensors;
mod shards;

use std::path::{Path, PathBuf};

use stridewise::{DType, Device, Result, Tensor};

use crate::support::Outcome;

/// The fixtures are compiled in, since the tests also run on machines without the sources.
macro_rules! fixture {
    ($name:expr) => {
        include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/files/", $name)).as_slice()
    };
}

use fixture;

/// A path in a folder of its own, which is removed on drop.
struct Scratch {
    folder: tempfile::TempDir,
    path: PathBuf,
}

impl Scratch {
    const NAME: &str = "scratch.bin";

    fn new() -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self { path: folder.path().join(Self::NAME), folder })
    }

    fn holding(bytes: &[u8]) -> Outcome<Self> {
        let scratch = Self::new()?;
        std::fs::write(&scratch, bytes)?;
        Ok(scratch)
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

/// What most fixtures hold.
fn sample(dtype: DType) -> Result<Tensor> {
    Tensor::from_vec((-5..19i64).collect(), [2, 3, 4])?.cast(dtype).eval()
}

#[track_caller]
fn assert_same(actual: &Tensor, expected: &Tensor) -> Outcome {
    assert_eq!((actual.dtype(), actual.shape()), (expected.dtype(), expected.shape()));
    let exact = if expected.dtype().is_float() { DType::F64 } else { DType::I64 };
    let widen = |tensor: &Tensor| tensor.to_device(&Device::cpu())?.cast(exact).eval();
    let (actual, expected) = (widen(actual)?, widen(expected)?);
    match exact {
        DType::F64 => assert_eq!(actual.to_vec::<f64>()?, expected.to_vec::<f64>()?),
        _ => assert_eq!(actual.to_vec::<i64>()?, expected.to_vec::<i64>()?),
    }
    Ok(())
}

/// Checks that every prefix of a valid file is refused, and that no changed byte causes a panic.
fn assert_survives_damage<T>(bytes: &[u8], load: impl Fn(&Scratch) -> Result<T>) -> Outcome {
    let scratch = Scratch::new()?;
    let mut rng = fastrand::Rng::with_seed(1);
    for place in 0..bytes.len() {
        std::fs::write(&scratch, &bytes[..place])?;
        crate::support::assert_refused(
            load(&scratch),
            stridewise::ErrorKind::File,
            &[Scratch::NAME],
        );
        for byte in [rng.u8(..), rng.choice(*b"9,()[]{}'\"\\-\n").unwrap()] {
            let mut changed = bytes.to_vec();
            changed[place] = byte;
            std::fs::write(&scratch, changed)?;
            if let Err(error) = load(&scratch) {
                assert!(error.to_string().contains(Scratch::NAME), "{error}");
                assert_eq!(error.to_string().lines().count(), 1, "{error}");
            }
        }
    }
    Ok(())
}
