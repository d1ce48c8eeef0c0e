//! Small calls, middle sizes, and the first use of a kernel.

use std::collections::BTreeMap;
use std::time::Instant;

use stridewise::DType::{F16, F32, F64};
use stridewise::{Device, Fill, Op, Program, Result, Tensor};

use crate::timing::{Data, USUAL, per_call_us};

pub fn small_call_us(device: &Device) -> Result<f64> {
    let mut data = Data::new(device);
    let (x, y) = (data.uniform(&[1024], F32, USUAL)?, data.uniform(&[1024], F32, USUAL)?);
    let mut out = Tensor::zeros([1024], F32, device)?;
    let microseconds = per_call_us(device, 5000, || out.assign(&x + &y))?;
    println!("small call {microseconds:.2} us");
    Ok(microseconds)
}

/// A small call with one scalar that stays, and with one that is new in each call.
pub fn scalars_us(device: &Device) -> Result<[f64; 2]> {
    let x = Data::new(device).uniform(&[1024], F32, USUAL)?;
    let (mut out, mut rate) = (Tensor::zeros([1024], F32, device)?, 0.5);
    let mut time = |change: f64| {
        per_call_us(device, 5000, || {
            rate += change;
            out.assign(&x * rate)
        })
    };
    let times = [time(0.0)?, time(1e-3)?];
    println!("small call with a steady and a changing scalar {times:.2?} us");
    Ok(times)
}

/// Warm programs of ever more steps, and a bare launch to set them against.
pub fn programs_us(device: &Device) -> Result<BTreeMap<String, f64>> {
    let x = Data::new(device).uniform(&[1024], F32, USUAL)?;
    let (mut out, mut times) = (Tensor::zeros([1024], F32, device)?, BTreeMap::new());
    for steps in [1, 8, 64] {
        let program = Program::new(|slots| {
            let scale = slots.scalar();
            [(0..steps).fold(slots.input(F32), |x, _| (x * &scale).abs())]
        })?;
        let run = || program.run(&[x.view()], &[0.5], &mut [out.view_mut()]);
        times.insert(format!("program/{steps}"), per_call_us(device, 5000, run)?);
    }
    #[cfg(feature = "cuda")]
    if device.is_cuda() {
        times.insert("bare".into(), bare_launch_us(&x, &out).expect("the driver takes the kernel"));
    }
    println!("programs, in us: {times:.2?}");
    Ok(times)
}

/// The first tensor must be longer than a block.
#[cfg(feature = "cuda")]
fn bare_launch_us(from: &Tensor, to: &Tensor) -> stridewise::cuda::cust::error::CudaResult<f64> {
    use stridewise::cuda::cust::launch;
    use stridewise::cuda::cust::prelude::{Module, Stream, StreamFlags};
    const CALLS: u32 = 5000;
    let module = Module::from_ptx(include_str!("../beside_cust/neighbour_sum.ptx"), &[])?;
    let kernel = module.get_function("neighbour_sum")?;
    let (stream, start) = (Stream::new(StreamFlags::DEFAULT, None)?, Instant::now());
    for _ in 0..CALLS {
        // SAFETY: one block stays within both tensors, on which no other work is pending.
        unsafe { launch!(kernel<<<1, 256, 0, stream>>>(from.address(), to.address()))? };
    }
    stream.synchronize()?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS))
}

/// By `OPERATION/LOG2_LEN`.
pub fn sizes(device: &Device) -> Result<BTreeMap<String, f64>> {
    let (mut data, mut times) = (Data::new(device), BTreeMap::new());
    for power in 10..=26 {
        let (shape, calls) = ([1 << power], if power < 22 { 1000 } else { 100 });
        let (x, y) = (data.uniform(&shape, F32, USUAL)?, data.uniform(&shape, F32, USUAL)?);
        let mut out = Tensor::zeros(shape, F32, device)?;
        times.insert(format!("add/{power}"), per_call_us(device, calls, || out.assign(&x + &y))?);
        times.insert(format!("pow/{power}"), per_call_us(device, calls, || out.assign(x.pow(&y)))?);
        let fill = || out.fill(Fill::gaussian(0.0, 1.0, data.generator.next_key()));
        times.insert(format!("gaussian/{power}"), per_call_us(device, calls, fill)?);
    }
    Ok(times)
}

/// In the order of use: the first also pays for starting the driver's compiler.
pub fn first_uses(device: &Device) -> Result<Vec<(String, f64)>> {
    const SHAPE: [usize; 2] = [16, 4096];
    let mut times = Vec::new();
    // None stands for a softmax.
    let ops = [Op::Add, Op::Multiply, Op::Pow, Op::Zeta, Op::Igamma].map(Some);
    for op in ops.into_iter().chain([None]) {
        for dtype in [F32, F16, F64] {
            // Operands are made on the CPU, so that no kernel has run before.
            let operand =
                || Data::new(&Device::cpu()).uniform(&SHAPE, dtype, (1.5, 3.5))?.to_device(device);
            let (x, y, mut out) = (operand()?, operand()?, operand()?);
            let start = Instant::now();
            out.assign(op.map_or_else(|| x.softmax(1), |op| op.apply([&x, &y])))?;
            device.synchronize()?;
            let name = format!("{}_{dtype}", op.map_or("softmax", Op::name));
            let milliseconds = start.elapsed().as_secs_f64() * 1e3;
            println!("first use of {name:14} {milliseconds:6.1} ms");
            times.push((name, milliseconds));
        }
    }
    Ok(times)
}
