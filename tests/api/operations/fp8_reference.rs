//! The 8-bit floats from their definitions, as lists of values to search.

use std::sync::LazyLock;

use libm::scalbn;
use stridewise::DType;

pub fn decode(bits: u8, dtype: DType) -> f64 {
    let code = i32::from(bits & 0x7f);
    let (places, bias) = if dtype == DType::F8E4M3 { (3, 7) } else { (2, 15) };
    let (exponent, fraction) = (code >> places, scalbn(f64::from(code % (1 << places)), -places));
    let magnitude = match (dtype, code) {
        (DType::F8E4M3, 0x7f) | (DType::F8E5M2, 0x7d..) => f64::NAN,
        (DType::F8E5M2, 0x7c) => f64::INFINITY,
        _ if exponent == 0 => scalbn(fraction, 1 - bias),
        _ => scalbn(1.0 + fraction, exponent - bias),
    };
    if bits < 0x80 { magnitude } else { -magnitude }
}

/// The finite values from +0 up. Each one's place is its bits.
pub fn magnitudes(dtype: DType) -> &'static [f64] {
    static LISTS: LazyLock<[Vec<f64>; 2]> = LazyLock::new(|| {
        let list = |dtype| (0..).map(move |bits| decode(bits, dtype)).take_while(|x| x.is_finite());
        [DType::F8E4M3, DType::F8E5M2].map(|dtype| list(dtype).collect())
    });
    &LISTS[usize::from(dtype == DType::F8E5M2)]
}

/// The nearest finite value, or of two the even one. Only e5m2 keeps an infinity.
pub fn encode(x: f64, dtype: DType) -> u8 {
    let list = magnitudes(dtype);
    let above = list.partition_point(|&value| value < x.abs()).clamp(1, list.len() - 1);
    let code = match x.abs().partial_cmp(&list[above - 1].midpoint(list[above])) {
        None => return 0x7f,
        _ if x.is_infinite() && dtype == DType::F8E5M2 => 0x7c,
        Some(std::cmp::Ordering::Less) => above - 1,
        Some(std::cmp::Ordering::Equal) => above - above % 2,
        Some(std::cmp::Ordering::Greater) => above,
    };
    code as u8 | u8::from(x.is_sign_negative()) << 7
}
