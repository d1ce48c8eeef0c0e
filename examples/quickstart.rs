//! The README's first program. `--device cpu|cuda` chooses where it runs.

mod common;

use stridewise::Tensor;

fn main() -> stridewise::Result<()> {
    let device = common::device();

    let x = Tensor::from_slice(&[1.0f32, -2.0, 3.0, -4.0, 5.0, -6.0], [2, 3], &device)?;

    // Nothing runs until `eval`, and then all four steps are one kernel.
    let y = (&x * 2.0 + 1.0).relu().sum(1).eval()?;

    println!("{y:?}\n{y}");
    Ok(())
}
