//! What all random sources share. Their settings are the seed, the key's place and one parameter,
//! and block `n` of a source is made from block `n` of Philox.

use super::philox::philox;
use crate::source::{Block, Settings, Source};

/// A distribution as a type, so that loops inline it. Made by `random_source!`.
pub(super) trait Distribution {
    /// Turns Philox's block `number` into the source's.
    fn shape(bits: Block, settings: Settings, number: u64) -> Block;
}

/// The CPU form of a random source.
pub(super) fn fill<D: Distribution>(settings: Settings, first: u64, out: &mut [Block]) {
    #[cfg(target_arch = "x86_64")]
    if crate::host::detect() {
        // SAFETY: the features were just checked.
        return unsafe { fill_with_avx2::<D>(settings, first, out) };
    }
    for (index, block) in out.iter_mut().enumerate() {
        let number = first + index as u64;
        *block = D::shape(philox(settings[0], settings[1], number), settings, number);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn fill_with_avx2<D: Distribution>(settings: Settings, first: u64, out: &mut [Block]) {
    super::avx2::blocks(settings[0], settings[1], first, out);
    // SAFETY: this function runs only with both features.
    unsafe { crate::host::assume_fma() };
    for (index, block) in out.iter_mut().enumerate() {
        *block = D::shape(*block, settings, first + index as u64);
    }
}

/// Makes a [`Source`] and exports its PTX snippet:
/// `random_source!("name", DType, |bits, settings, number| block)`.
macro_rules! random_source {
    ($name:literal, $dtype:ident, |$bits:pat_param, $settings:pat_param, $number:pat_param| $block:expr) => {{
        use $crate::fill::random::{Distribution, fill};
        use $crate::source::{Block, Settings, Source};
        struct This;
        impl Distribution for This {
            #[inline(always)]
            fn shape($bits: Block, $settings: Settings, $number: u64) -> Block {
                $block
            }
        }
        $crate::thread::export_snippet!(
            $name,
            (|thread| $crate::source::snippet(thread, This::shape))
        );
        Source { name: $name, dtype: $crate::dtype::DType::$dtype, fill: fill::<This> }
    }};
}

pub(super) use random_source;

pub static BITS_16: Source = random_source!("random_bits_16", U16, |bits, _, _| bits);
pub static BITS_32: Source = random_source!("random_bits_32", U32, |bits, _, _| bits);
pub static BITS_64: Source = random_source!("random_bits_64", U64, |bits, _, _| bits);
