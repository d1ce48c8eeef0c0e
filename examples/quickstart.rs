//! The README's first program. `--device cpu|cuda` chooses where it runs.

mod common;

use stridewise::Tensor;

fn main() -> stridewise::Result<()> {
    let device = common::device();

    let x = Tensor::from_slice(&[1.0f32, -2.0, 3.0, -4.0, 5.0, -6.0], [2, 3], &device)?;
    let scale = Tensor::from_slice(&[2.0f32, 10.0], [2], &device)?;

    // Four operations, one kernel. `along` lays `scale` on axis 0 of a rank-2 operand.
    let mut y = (&x * scale.along(2, [0])? + 0.5).abs().pow(1.5).eval()?;
    y.update(|y| y.trunc())?;

    println!("{y:?}\n{y}");
    Ok(())
}
