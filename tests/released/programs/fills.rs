//! Fills, and the values that seeds give.

use stridewise::DType::{self, BF16, Bool, F16, F32, F64, I8, I32, I64, U64};
use stridewise::{Device, Expr, Fan, Fill, Gain, Generator, Key, Result, Tensor, lengths_range};

use crate::{tensor, values};

fn made(fill: Fill, shape: &[usize], dtype: DType) -> Tensor {
    Tensor::from_fill(fill, shape, dtype, &Device::best()).unwrap()
}

/// The second key of a seed that fills both of Philox's words.
fn key() -> Key {
    let mut generator = Generator::new(0x0123_4567_89ab_cdef);
    generator.next_key();
    generator.next_key()
}

/// FNV-1a of the elements that `fill` gives each of `dtypes`, widened to eight bytes.
fn digest(fill: &Fill, dtypes: &[DType]) -> u64 {
    let words = dtypes.iter().flat_map(|&dtype| {
        let x = made(fill.clone(), &[12, 7, 3], dtype);
        assert_eq!(x.dtype(), dtype);
        if dtype.is_float() {
            values(x).into_iter().map(f64::to_bits).collect()
        } else {
            x.cast(U64).eval().unwrap().to_vec::<u64>().unwrap()
        }
    });
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    words.flat_map(u64::to_le_bytes).fold(0xcbf2_9ce4_8422_2325, mix)
}

#[test]
fn seeds_give_the_same_values() {
    let (key, floats) = (key(), &[F16, BF16, F32, F64][..]);
    for (fill, dtypes, expected) in [
        (Fill::uniform(-1.0, 2.5, key), floats, 0xf518_87f9_15f5_741a),
        (Fill::uniform_int(-3..10, key), &[I8, I32, F16], 0x21bb_c64b_b2d5_0065),
        (Fill::uniform_int(0..=3u64 << 30, key), &[I64], 0x7ff0_f821_0f86_91de),
        (Fill::uniform_int(5u64 << 60.., key), &[U64], 0x7846_cbfa_6448_d2e9),
        (Fill::uniform_int::<i32>(.., key), &[I8, I64], 0x8f2d_06a0_5f1c_c9a5),
        (Fill::gaussian(0.5, 2.0, key), floats, 0x9a26_e565_c71c_a875),
        (Fill::bernoulli(0.3, key), &[Bool, I8, F32], 0x121c_1d8d_9145_5118),
        (Fill::xavier(key), floats, 0x1b79_638f_fee7_2003),
        (Fill::msra(key), floats, 0x8b1a_d585_5e93_cbc8),
        (Fill::glorot_uniform(Gain::Linear, key), floats, 0xaaf2_652c_3c40_3d1a),
        (Fill::glorot_uniform(Gain::Tanh, key), floats, 0x097e_e0a2_2710_4add),
        (Fill::glorot_normal(Gain::Sigmoid, key), floats, 0xb9c5_26d0_a9ff_c6e8),
        (Fill::kaiming_uniform(Fan::In, Gain::Relu, key), floats, 0xa2af_31ef_8baf_1947),
        (Fill::kaiming_uniform(Fan::Out, Gain::Selu, key), floats, 0xba5c_9192_6e9c_0681),
        (Fill::kaiming_normal(Fan::In, Gain::LeakyRelu(0.2), key), floats, 0xbba7_f8f5_73d0_d28d),
        (Fill::kaiming_normal(Fan::Out, Gain::Factor(1.5), key), floats, 0xe0fc_ed98_5917_4281),
        (Fill::msra(key).shard([1 << 33, 9, 3], [1 << 32, 1, 0]), floats, 0x1bae_baad_e84b_60d9),
    ] {
        assert_eq!(digest(&fill, dtypes), expected, "{fill:?}");
    }
}

#[test]
fn patterns() -> Result<()> {
    assert_eq!(values(made(Fill::constant(7u8), &[2], F16)), [7.0; 2]);
    assert_eq!(values(made(Fill::range(1, -0.5), &[2, 2], F32)), [1.0, 0.5, 0.0, -0.5]);
    assert_eq!(values(made(Fill::diagonal(2), &[4, 1], I8)), [2.0, 0.0, 0.0, 0.0]);
    let lengths = tensor(&[2, 0, 3], [3]);
    assert_eq!(lengths_range(&lengths)?.to_vec::<i32>()?, [0, 1, 0, 1, 2]);
    assert_eq!(values(made(Fill::lengths_range(&lengths), &[5], F32)), [0.0, 1.0, 0.0, 1.0, 2.0]);
    Ok(())
}

#[test]
fn filling_what_exists() -> Result<()> {
    let mut x = tensor(&[0; 4], [2, 2]);
    x.fill(Fill::constant(9))?;
    x.view_mut().index(1, 1)?.fill(Fill::range(1, 1))?;
    let tens: Expr<'static> = Fill::range(10, 10).expr([2], I32);
    assert_eq!((&x + tens).eval()?.to_vec::<i32>()?, [19, 21, 19, 22]);
    Ok(())
}

#[test]
fn a_saved_generator_goes_on() -> Result<()> {
    let saved = include_bytes!("../ad0181e/saved/generator.bin");
    let mut generator = Generator::from_bytes(saved)?;
    let bytes: Vec<u8> = generator.to_bytes();
    assert_eq!((&bytes[..], generator.next_key()), (&saved[..], key()));
    Ok(())
}
