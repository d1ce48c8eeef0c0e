//! Turns a batch of u8 images in NHWC order into normalised f16 in NCHW order, in one kernel.

mod common;

use stridewise::{DType, Fill, Generator, Tensor};

fn main() -> stridewise::Result<()> {
    let device = common::device();
    let [batch, height, width, channels] = [1024, 224, 224, 3];
    let pixels = Fill::uniform_int(0..=255, Generator::new(0).next_key());
    let images = Tensor::from_fill(pixels, [batch, height, width, channels], DType::U8, &device)?;
    let mean = Tensor::from_slice(&[0.485f32, 0.456, 0.406], [channels], &device)?;
    let std = Tensor::from_slice(&[0.229f32, 0.224, 0.225], [channels], &device)?;

    // Work on the three channels once, so that no pixel is divided.
    let (scale, shift) = ((1.0 / (&std * 255.0)).eval()?, (-&mean / &std).eval()?);
    let normalised = images.permute([0, 3, 1, 2])? * scale.along(4, [1])? + shift.along(4, [1])?;
    let mut out = normalised.cast(DType::F16).eval_row_major()?;

    println!("{out:?}");
    println!(
        "first pixel: {} becomes {:.3}",
        images.index(0, 0)?.index(0, 0)?.index(0, 0)?,
        out.index(0, 0)?.index(1, 0)?.index(1, 0)?
    );
    common::report_speed(&device, 3 * images.len(), || out.assign(&normalised))
}
