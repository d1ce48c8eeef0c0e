//! Gumbel noise, `-ln(-2 ln(1 - v))` for a uniform `v`. Added to logits, it makes their greatest a draw
//! from their softmax. It is always finite: from -3.9 to 22.2.

use super::gaussian::{log_f32, split_f32};
use super::random::random_source;
use crate::primitives::fma;
use crate::source::Source;

pub static GUMBEL: Source = random_source!("random_gumbel", F32, |[a, b, c, d], _, _| {
    [gumbel(a), gumbel(b), gumbel(c), gumbel(d)]
});

#[inline(always)]
fn gumbel(word: u32) -> u32 {
    const STEP: f32 = 1.0 / (1u64 << 32) as f32;
    let uniform = |word: u32| fma(word as f32, STEP, STEP / 2.0);
    // A rare category wins by a tiny `v`, whose digits `1 - v` would lose.
    let (exponent, excess) = split_f32(uniform(!word));
    let excess = if exponent == 0 { -uniform(word) } else { excess };
    let (exponent, excess) = split_f32(log_f32(exponent, excess));
    (0.5 * log_f32(exponent, excess)).to_bits()
}

#[cfg(test)]
mod tests {
    use super::gumbel;

    /// The hash is that of the formula in docs/fills.md, worked in rational arithmetic.
    #[test]
    fn the_noise_keeps_its_bits() {
        let noise = (0..=u32::MAX).step_by(4_194_301).map(gumbel);
        assert_eq!(noise.fold(0u32, |hash, x| hash.wrapping_mul(31).wrapping_add(x)), 0x2380_c07d);
    }

    #[test]
    fn words_give_their_quantiles() {
        let powers = (0..32).flat_map(|bit| [1 << bit, !(1u32 << bit)]);
        for word in (0..=u32::MAX).step_by(65_537).chain(powers) {
            let v = (f64::from(word) + 0.5) / 2f64.powi(32);
            let error = f64::from(f32::from_bits(gumbel(word))) + (-2.0 * (-v).ln_1p()).ln();
            assert!(error.abs() < 3e-6, "{word}: {error}");
        }
    }
}
