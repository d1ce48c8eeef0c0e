//! An Adam step that rewrites the parameters and both moments in place, in one kernel.

mod common;

use stridewise::{DType, Fill, Generator, Result, Tensor, update_all};

const RATE: f64 = 0.05;
const BETA1: f64 = 0.9;
const BETA2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

struct Adam {
    mean: Tensor,
    variance: Tensor,
    steps: i32,
}

impl Adam {
    fn new(parameters: &Tensor) -> Result<Self> {
        let zeros = || Tensor::zeros(parameters.shape(), parameters.dtype(), parameters.device());
        Ok(Self { mean: zeros()?, variance: zeros()?, steps: 0 })
    }

    /// The corrections change at every step. Scalars are kernel arguments, so the kernel does not.
    fn step(&mut self, parameters: &mut Tensor, gradient: &Tensor) -> Result<()> {
        self.steps += 1;
        let [correction1, correction2] =
            [BETA1, BETA2].map(|beta| 1.0 / (1.0 - beta.powi(self.steps)));
        update_all((parameters, &mut self.mean, &mut self.variance), |(p, m, v)| {
            let m = m * BETA1 + gradient * (1.0 - BETA1);
            let v = v * BETA2 + gradient.square() * (1.0 - BETA2);
            (p - &m * (RATE * correction1) / ((&v * correction2).sqrt() + EPSILON), m, v)
        })
    }
}

fn main() -> Result<()> {
    let device = common::device();
    let len = if device.is_cuda() { 1 << 26 } else { 1 << 20 };
    let start = Fill::gaussian(0.0, 1.0, Generator::new(0).next_key());
    let mut parameters = Tensor::from_fill(start, [len], DType::F32, &device)?;
    let mut gradient = Tensor::zeros([len], DType::F32, &device)?;
    let mut adam = Adam::new(&parameters)?;

    // Minimise (p - 3)^2.
    println!("before: {:.3}", parameters.slice(0, ..4)?);
    for _ in 0..400 {
        gradient.assign(2.0 * (&parameters - 3.0))?;
        adam.step(&mut parameters, &gradient)?;
    }
    println!("after:  {:.3}", parameters.slice(0, ..4)?);

    // A step reads four f32 tensors and writes three.
    gradient.fill(Fill::gaussian(0.0, 1.0, Generator::new(1).next_key()))?;
    common::report_speed(&device, 7 * 4 * len, || adam.step(&mut parameters, &gradient))
}
