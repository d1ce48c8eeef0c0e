//! Division through a shared reciprocal, against the processor's own division.

use stridewise_kernels::dtype::DType;
use stridewise_kernels::quotient::{INVERSE, QUOTIENT};

struct Format {
    dtype: DType,
    precision: u32,
    divide: fn(u64, u64) -> u64,
}

const FORMATS: [Format; 2] = [
    Format {
        dtype: DType::F32,
        precision: 24,
        divide: |x, y| (f32::from_bits(x as u32) / f32::from_bits(y as u32)).to_bits().into(),
    },
    Format {
        dtype: DType::F64,
        precision: 53,
        divide: |x, y| (f64::from_bits(x) / f64::from_bits(y)).to_bits(),
    },
];

impl Format {
    fn sign(&self) -> u64 {
        1 << (8 * self.dtype.size() - 1)
    }

    fn fraction(&self) -> u64 {
        (1 << (self.precision - 1)) - 1
    }

    /// With any sign and exponent.
    fn scattered(&self, rng: &mut fastrand::Rng, significand: u64) -> u64 {
        rng.u64(..=self.sign() | (self.sign() - 1)) & !self.fraction()
            | significand & self.fraction()
    }

    fn check(&self, x: u64, y: u64) {
        let inverse = INVERSE.function(self.dtype).call(&[y]);
        let found = QUOTIENT.function(self.dtype).call(&[x, y, inverse]);
        let infinity = (self.sign() - 1) & !self.fraction();
        let unless_nan = |bits: u64| Some(bits).filter(|_| bits & !self.sign() <= infinity);
        assert_eq!(unless_nan(found), unless_nan((self.divide)(x, y)), "{x:#x} / {y:#x}");
    }
}

#[test]
fn every_exponent_and_edge_divides_alike() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for format in &FORMATS {
        let infinity = (format.sign() - 1) & !format.fraction();
        for _ in 0..500_000 {
            let [x, y] = [(); 2].map(|()| {
                let significand = [0, 1, u64::MAX, rng.u64(..), rng.u64(..)][rng.usize(..5)];
                let edge = [0, infinity][rng.usize(..2)] | rng.u64(..) & format.sign();
                if rng.u8(..20) == 0 { edge } else { format.scattered(rng, significand) }
            });
            format.check(x, y);
        }
    }
}

/// `x / y` is nearest to the tie `m / 2^p` where `m y` is within a few units of `x 2^p`.
#[test]
fn quotients_beside_a_tie_round_alike() {
    let rng = &mut fastrand::Rng::with_seed(2);
    for format @ &Format { precision, .. } in &FORMATS {
        for _ in 0..500_000 {
            let y = rng.u64(1 << (precision - 1)..1 << precision) | 1;
            // Newton's iteration for the inverse modulo 2^64.
            let step = |z: u64, _| z.wrapping_mul(2u64.wrapping_sub(y.wrapping_mul(z)));
            let gap = 2 * rng.i64(-2..2) + 1;
            let tie =
                (0..5).fold(y, step).wrapping_mul(gap as u64) % (1 << precision) + (1 << precision);
            let product = i128::from(tie) * i128::from(y) - i128::from(gap);
            let x = (product >> (product.ilog2() + 1 - precision)) as u64;
            let [x, y] = [x, y].map(|significand| format.scattered(rng, significand));
            format.check(x, y);
        }
    }
}
