//! Shapes and axes for the cases that reduce.

use fastrand::Rng;

/// A shape, and which of its axes are reduced. The lengths of rows reach each kind of kernel: a row
/// for a thread, for part of a warp, for several warps, and cut into chunks.
pub fn draw(rng: &mut Rng) -> (Vec<usize>, Vec<usize>) {
    let len = match rng.u8(..10) {
        0 | 1 => rng.usize(2..9),
        2 | 3 => rng.usize(9..100),
        4 | 5 => rng.usize(100..1_100),
        6..9 => rng.usize(1_100..9_000),
        _ => rng.usize(9_000..70_000),
    };
    // Only with very many rows does a thread take several.
    let elements = if rng.u8(..25) == 0 { 600_000 } else { rng.usize(2_000..30_000) };
    let count = match rng.u8(..8) {
        0 => 1,
        // A square hides a mix-up of axes from every check of shapes.
        1 if len < 200 => return (vec![len; 2], vec![rng.usize(..2)]),
        _ => (elements / len).max(rng.usize(2..5)),
    };
    let mut axes = Vec::new();
    for (size, is_reduced) in [(count, false), (len, true)] {
        axes.extend(factors(rng, size).into_iter().map(|size| (size, is_reduced)));
    }
    match rng.u8(..4) {
        0 => axes.reverse(),
        1 => rng.shuffle(&mut axes),
        _ => {}
    }
    let reduced = (0..axes.len()).filter(|&axis| axes[axis].1).collect();
    (axes.into_iter().map(|(size, _)| size).collect(), reduced)
}

/// A shape and its reduced axes, with rows of many channels, short or long, that may be interleaved.
pub fn draw_channels(rng: &mut Rng) -> (Vec<usize>, Vec<usize>) {
    let shape = match rng.u8(..3) {
        0 => vec![rng.usize(1..6), rng.usize(60..200), rng.usize(16..65)],
        _ => vec![rng.usize(1..3), rng.usize(24..80), rng.usize(256..900)],
    };
    (shape, (usize::from(rng.u8(..3) != 0)..3).collect())
}

/// One or two sizes whose product is near `size`.
fn factors(rng: &mut Rng, size: usize) -> Vec<usize> {
    let first = (size as f64).powf(rng.f64()) as usize;
    let sizes = if rng.u8(..3) == 0 { vec![first, size / first] } else { vec![size] };
    let rounded = |size: usize| match rng.u8(..4) {
        0 => 1 << size.ilog2(),
        1 if size > 8 => size.next_multiple_of(8),
        _ => size,
    };
    sizes.into_iter().map(rounded).collect()
}
