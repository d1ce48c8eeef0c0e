//! The seeded sequence of keys.

use super::Key;
use crate::base::error::{Result, ensure, error};

const MAGIC: [u8; 4] = *b"SWRG";
const VERSION: u32 = 1;

/// A seeded sequence of [`Key`]s, one for each random [`Fill`](crate::Fill).
///
/// Its whole state is the seed and the number of keys taken, so what a fill draws does not depend
/// on the sizes of the fills before it. The values come from Philox4x32-10, and are not fit for
/// cryptography.
///
/// ```
/// # use stridewise::Generator;
/// let mut rng = Generator::new(42);
/// let saved = rng.to_bytes();
/// assert_eq!(Generator::from_bytes(&saved)?.next_key(), rng.next_key());
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generator {
    pub(super) seed: u64,
    /// The number of keys taken.
    pub(super) position: u64,
}

impl Generator {
    /// The start of the sequence for `seed`. Nearby seeds are as unrelated as any others.
    pub fn new(seed: u64) -> Self {
        Self { seed, position: 0 }
    }

    /// Takes the next key. The sequence repeats after 2^64 keys.
    pub fn next_key(&mut self) -> Key {
        let key = Key::new(self.seed, self.position);
        self.position = self.position.wrapping_add(1);
        key
    }

    /// The state, in a versioned format that every later release reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { seed, position } = self;
        [&MAGIC[..], &VERSION.to_le_bytes(), &seed.to_le_bytes(), &position.to_le_bytes()].concat()
    }

    /// The generator that [`to_bytes`](Self::to_bytes) saved.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (version, state) = bytes
            .strip_prefix(&MAGIC)
            .and_then(<[u8]>::split_first_chunk)
            .ok_or_else(|| error!(Argument, "from_bytes: this is not a saved generator"))?;
        let version = u32::from_le_bytes(*version);
        ensure!(
            version == VERSION,
            Argument,
            "from_bytes: the generator was saved in version {version}; this release reads {VERSION}"
        );
        let (&[seed, position], []) = state.as_chunks() else {
            return Err(error!(
                Argument,
                "from_bytes: a saved generator has 24 bytes, not {}",
                bytes.len()
            ));
        };
        Ok(Self { seed: u64::from_le_bytes(seed), position: u64::from_le_bytes(position) })
    }
}
