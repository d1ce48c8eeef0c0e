//! Times a formula on drawn operands, and describes the case for a peer's script.

use serde_json::{Value, json};
use stridewise::{DType, Device, Result, Tensor};

use crate::timing::{Data, USUAL, median_ms};

/// An operand of uniform values. Integers and bools are those values rounded toward zero.
#[derive(Debug)]
pub struct Draw {
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub range: (f64, f64),
}

pub struct Bench<'a> {
    /// The elements of a large operand.
    pub len: usize,
    filters: &'a [String],
    data: Data,
    /// Bytes in a millisecond.
    copy_rate: f64,
}

impl<'a> Bench<'a> {
    pub fn new(filters: &'a [String], device: &Device) -> Result<Self> {
        let (len, mut data) = (if device.is_cuda() { 1 << 27 } else { 1 << 22 }, Data::new(device));
        let x = data.uniform(&[len], DType::F32, USUAL)?;
        let copy_rate = (8 * len) as f64 / median_ms(device, 5, || x.try_clone().map(drop))?;
        Ok(Self { len, filters, data, copy_rate })
    }

    pub fn wants(&self, name: &str) -> bool {
        crate::is_wanted(self.filters, name)
    }

    pub fn draw(&mut self, Draw { shape, dtype, range }: &Draw) -> Result<Tensor> {
        if *dtype == DType::Bool {
            return self.data.uniform(shape, DType::U8, *range)?.cast(*dtype).eval();
        }
        self.data.uniform(shape, *dtype, *range)
    }

    pub fn time(
        &self,
        name: &str,
        draws: &[Draw],
        run: impl Fn() -> Result<Vec<Tensor>>,
    ) -> Result<Value> {
        let ms = median_ms(&self.data.device, 3, || run().map(drop))?;
        let outputs = run()?;
        let read =
            draws.iter().map(|draw| draw.shape.iter().product::<usize>() * draw.dtype.size());
        let written = outputs.iter().map(|output| output.len() * output.dtype().size());
        let of_copy = read.chain(written).sum::<usize>() as f64 / ms / self.copy_rate;
        println!("{name:32} {ms:7.3} ms {:4.0}% of copy speed", 100.0 * of_copy);

        let operands = draws.iter().map(|Draw { shape, dtype, range }| {
            json!({ "shape": shape, "dtype": dtype.name(), "range": range })
        });
        // This shows a peer that computes something else.
        let level = |output: &Tensor| output.cast(DType::F64).abs().mean(..).eval()?.item::<f64>();
        Ok(json!({
            "name": name, "operands": operands.collect::<Vec<_>>(), "ms": ms, "of_copy": of_copy,
            "levels": outputs.iter().map(level).collect::<Result<Vec<_>>>()?,
        }))
    }
}
