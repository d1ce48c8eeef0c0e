//! Choosing among GPUs, working with two, and the driver's errors.

use stridewise::cuda::cust::memory::DeviceBuffer;
use stridewise::{DType, Device, ErrorKind, Program, Result, Tensor, cuda};

use crate::driver::{Driver, FIRST, SECOND, TOO_OLD, TURING, UNAVAILABLE};
use crate::fresh_device;
use crate::support::{Outcome, assert_refused};

#[test]
fn an_old_gpu_is_not_counted() {
    let _driver = Driver::take();
    assert_eq!(Device::cuda_count(), 5);
}

#[test]
fn an_old_gpu_gets_no_context() {
    let driver = Driver::take();
    assert_refused(Device::cuda(TOO_OLD), ErrorKind::Device, &["6.0", "7.5"]);
    assert!(driver.calls(&["cuDevicePrimaryCtxRetain"]).is_empty());
}

#[test]
fn an_old_driver_is_named_with_the_version_needed() {
    let driver = Driver::take();
    driver.set_version(11_010);
    assert_eq!((Device::cuda_count(), Device::best()), (0, Device::cpu()));
    assert_refused(Device::cuda(UNAVAILABLE), ErrorKind::Device, &["too old", "11.1", "11.2"]);
}

#[test]
fn the_best_device_is_the_first_that_opens() -> Outcome {
    let _driver = Driver::take();
    assert_eq!(Device::best(), Device::cuda(FIRST)?);
    Ok(())
}

#[test]
fn a_refused_context_keeps_its_code() {
    let driver = Driver::take();
    driver.fail("cuDevicePrimaryCtxRetain", 805);
    assert_refused(Device::cuda(UNAVAILABLE), ErrorKind::Driver, &["code 805"]);
    assert_refused(Device::cuda(UNAVAILABLE), ErrorKind::Driver, &["code 46"]);
}

#[test]
fn a_refused_compilation_keeps_its_code_and_names_the_driver() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let steps = [("cuLinkCreate_v2", 221), ("cuLinkAddData_v2", 222), ("cuLinkComplete", 223)];
    for (name, code) in steps {
        driver.fail("cuModuleLoadDataEx", code);
        driver.fail(name, code);
        let words = [&format!("code {code}"), "Mock GPU", "CUDA 12.4"];
        assert_refused(Tensor::zeros([4], DType::U8, &device), ErrorKind::Driver, &words);
    }
    Tensor::zeros([4], DType::U8, &device)?;
    assert_eq!(driver.calls(&["cuLinkDestroy"]).len(), 2, "one for each linker that was made");
    Ok(())
}

#[test]
fn only_copies_between_contexts_are_peer_copies() -> Outcome {
    let driver = Driver::take();
    let x = Tensor::from_slice(&[1u8, 2, 3], [3], &Device::cuda(FIRST)?)?;
    let copies = || driver.calls(&["cuMemcpyAsync", "cuMemcpyPeerAsync"]);
    copies();
    let near = x.to_device(&x.device().new_stream()?)?;
    let far = near.to_device(&Device::cuda(SECOND)?)?;
    assert_eq!(copies(), ["cuMemcpyAsync", "cuMemcpyPeerAsync"]);
    assert_eq!(far.to_vec::<u8>()?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_scope_takes_only_buffers_of_its_context() -> Outcome {
    let driver = Driver::take();
    let own = fresh_device(&driver, FIRST)?;
    // SAFETY: the buffer is never read.
    let buffer = unsafe { DeviceBuffer::<u8>::uninitialized(4)? };
    let view = |device| cuda::scope(&device, |scope| scope.view(&buffer, [4]).map(drop));
    view(own)?;
    assert_refused(view(Device::cuda(FIRST)?), ErrorKind::Device, &["another context"]);
    assert_refused(view(Device::cuda(SECOND)?), ErrorKind::Device, &["on cuda:2, not cuda:3"]);
    Ok(())
}

#[test]
fn a_repeated_call_is_planned_for_its_own_gpu() -> Outcome {
    let driver = Driver::take();
    let program = Program::new(|slots| [slots.input(DType::BF16).softmax(1)])?;
    let launches_on = |ordinals: &[usize]| -> Result<_> {
        for &ordinal in ordinals {
            let device = fresh_device(&driver, ordinal)?;
            let images = Tensor::zeros([64, 14, 14, 256], DType::F32, &device)?;
            let [x, mut y] =
                [(); 2].map(|()| Tensor::zeros([256, 32768], DType::BF16, &device).unwrap());
            driver.launches();
            images.permute([0, 3, 1, 2])?.sum([1, 2, 3]).eval()?;
            x.softmax(1).eval()?;
            program.run(&[x.view()], &[], &mut [y.view_mut()])?;
        }
        let launches = driver.launches().into_iter();
        Ok(Vec::from_iter(launches.map(|one| (one.blocks, one.shared_bytes, one.ptx))))
    };
    let alone = launches_on(&[TURING])?;
    let after_another = std::thread::scope(|scope| {
        scope.spawn(|| launches_on(&[FIRST, FIRST, FIRST, TURING])).join().unwrap()
    })?;
    assert!(alone == after_another);
    assert!(alone.iter().all(|(_, bytes, ptx)| *bytes <= 48 << 10 && ptx.contains("sm_75")));
    Ok(())
}
