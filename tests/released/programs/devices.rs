//! Devices, events and pinned memory.

use std::time::Duration;

use stridewise::{DType, Device, ErrorKind, Event, PinnedBuffer, Result};

use crate::{ones, refusal, values};

#[test]
fn opening() -> Result<()> {
    let cpu = Device::cpu();
    assert_eq!((Device::default(), "cpu".parse()?), (cpu.clone(), cpu.clone()));
    assert_eq!((cpu.name(), cpu.to_string(), cpu.is_cuda()), ("cpu".into(), "cpu".into(), false));

    assert_eq!(refusal(Device::cuda(usize::MAX)), Some(ErrorKind::Device));
    let gpu = Device::cuda(0).ok();
    assert_eq!((&"cuda".parse().ok(), &"cuda:0".parse().ok()), (&gpu, &gpu));
    assert!(Device::cuda_count() >= usize::from(gpu.is_some()));
    assert_eq!(Device::best(), gpu.unwrap_or(cpu));
    Ok(())
}

#[test]
fn streams_and_events() -> Result<()> {
    let (device, mut x) = (Device::best(), ones(DType::F32));
    let other = device.new_stream()?;
    assert_eq!(other != device, device.is_cuda());

    let start: Event = device.record()?;
    other.wait(&start)?;
    x.move_to(&other)?;
    x.update(|x| x + 1)?;
    let end = other.record()?;
    end.synchronize()?;
    assert_eq!(start.duration_since(&end)?, Duration::ZERO);
    other.synchronize()?;
    other.release_unused_memory()?;
    assert_eq!(values(x), [2.0, 2.0]);
    Ok(())
}

#[test]
fn pinned_copies() -> Result<()> {
    let (mut buffer, mut x) = (PinnedBuffer::<f32>::new(2, &Device::best())?, ones(DType::F32));
    assert_eq!(buffer.as_slice()?, [0.0; 2]);
    buffer.as_mut_slice()?.copy_from_slice(&[3.0, 4.0]);
    buffer.copy_to(&mut x)?;
    buffer.copy_from(x.slice_step(0, .., -1)?)?;
    assert_eq!(buffer.as_slice()?, [4.0, 3.0]);
    Ok(())
}
