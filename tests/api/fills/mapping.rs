//! The stable formats: the values that a seed gives, and a generator's saved state.

use stridewise::{DType, Device, ErrorKind, Fill, Generator, Key, Tensor};

use super::{bits, key};
use crate::support::{Outcome, assert_refused};

on_every_device!(values_match_the_second_implementation, philox_matches_its_published_zero_vector);

fn saved(version: u32, seed: u64, place: u64) -> Vec<u8> {
    [&b"SWRG"[..], &version.to_le_bytes(), &seed.to_le_bytes(), &place.to_le_bytes()].concat()
}

fn key_at(seed: u64, place: u64) -> Outcome<Key> {
    Ok(Generator::from_bytes(&saved(1, seed, place))?.next_key())
}

fn values_match_the_second_implementation(device: &Device) -> Outcome {
    let lines = include_str!("../../data/fills.txt").lines().filter(|line| !line.starts_with('#'));
    assert_eq!(lines.clone().count(), 62);
    for line in lines {
        let fields: Vec<_> = line.split(' ').collect();
        let [kind, dtype, a, b, seed, place, first, hash, leading] = fields[..] else {
            panic!("bad line {line:?}")
        };
        let key = key_at(seed.parse()?, place.parse()?)?;
        let fill = match kind {
            "uniform" => Fill::uniform(a.parse()?, b.parse()?, key),
            "gaussian" => Fill::gaussian(a.parse()?, b.parse()?, key),
            "uniform_int" => Fill::uniform_int(a.parse::<i64>()?..=b.parse()?, key),
            _ => Fill::bernoulli(a.parse()?, key),
        };
        let (fill, dtype) = (fill.shard([1 << 56], [first.parse()?]), DType::from_name(dtype));
        let got = bits(Tensor::from_fill(fill, [500], dtype.unwrap(), device)?.view())?;
        let digest =
            got.iter().fold(0, |sum, &x| (sum * 0x100_0000_01b3 + u128::from(x)) % ((1 << 61) - 1));
        assert_eq!(format!("{digest:016x} {:x}", got[0]), format!("{hash} {leading}"), "{line}");
    }
    Ok(())
}

/// The other two vectors have counters that no tensor reaches. The kernel crate tests all three.
fn philox_matches_its_published_zero_vector(device: &Device) -> Outcome {
    let words =
        Tensor::from_fill(Fill::uniform_int(0..=u32::MAX, key(0)), [4], DType::U32, device)?;
    assert_eq!(words.to_vec::<u32>()?, [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    Ok(())
}

#[test]
fn saved_state_is_the_seed_and_the_number_of_keys_taken() -> Outcome {
    let mut rng = Generator::new(0x0102_0304_0506_0708);
    assert_ne!(rng.next_key(), rng.next_key());
    let bytes = rng.to_bytes();
    assert_eq!(bytes, b"SWRG\x01\0\0\0\x08\x07\x06\x05\x04\x03\x02\x01\x02\0\0\0\0\0\0\0");
    assert_eq!(Generator::from_bytes(&bytes)?.next_key(), rng.next_key());

    let mut last = Generator::from_bytes(&saved(1, 5, u64::MAX))?;
    last.next_key();
    assert_eq!(last, Generator::new(5));
    Ok(())
}

#[test]
fn damaged_state_is_refused() {
    let good = saved(1, 2, 3);
    let refused = |bytes: &[u8], words| {
        assert_refused(Generator::from_bytes(bytes), ErrorKind::Argument, &[words]);
    };
    (0..good.len()).for_each(|len| refused(&good[..len], "saved generator"));
    refused(&[&good[..], &[0]].concat(), "24 bytes, not 25");
    refused(&[0; 24], "not a saved generator");
    refused(&saved(2, 2, 3), "version 2");
}
