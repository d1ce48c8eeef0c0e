//! How many launches a list of tensors takes, and what each is given.

use stridewise::{DType, Device, Result, Tensor, reduce_each, update_each};

use crate::driver::{Driver, FIRST};
use crate::support::Outcome;
use crate::{fresh_device, stream_of};

fn zeros(lens: impl IntoIterator<Item = usize>, device: &Device) -> Result<Vec<Tensor>> {
    lens.into_iter().map(|len| Tensor::zeros([len], DType::F32, device)).collect()
}

fn halve(tensors: &mut [Tensor]) -> Result<()> {
    update_each(tensors.iter_mut().map(|x| ([x.view_mut()], [])), |[x], []| [x * 0.5])
}

#[test]
fn every_tensor_is_in_one_record_whatever_the_driver_allows() -> Outcome {
    let driver = Driver::take();
    for (version, words, most) in [(12_040, 4095, 8), (12_000, 512, 20)] {
        driver.set_version(version);
        let mut tensors = zeros([4096; 1000], &fresh_device(&driver, FIRST)?)?;
        driver.launches();
        halve(&mut tensors)?;
        let launches = driver.launches();
        assert!(launches.len() <= most, "{} launches", launches.len());
        assert_eq!(launches.iter().map(|launch| launch.rows).sum::<u32>(), 1000);
        for launch in &launches {
            assert_eq!(launch.args.len(), words);
            assert_eq!(launch.ptx.starts_with(".version 8.1"), words > 512);
        }
        // Each is read and written.
        let args = Vec::from_iter(launches.into_iter().flat_map(|launch| launch.args));
        let uses = |tensor: &Tensor| args.iter().filter(|&&word| word == tensor.address()).count();
        assert!(tensors.iter().all(|tensor| uses(tensor) == 2));
    }
    Ok(())
}

#[test]
fn small_tensors_do_not_take_the_blocks_of_a_large_one() -> Outcome {
    let driver = Driver::take();
    let lens = [1 << 22].into_iter().chain((1..=50).map(|number| 2048 * number));
    let mut tensors = zeros(lens, &fresh_device(&driver, FIRST)?)?;
    driver.launches();
    halve(&mut tensors)?;
    let grids = Vec::from_iter(driver.launches().iter().map(|launch| (launch.blocks, launch.rows)));
    assert_eq!(grids, [(2048, 1), (50, 50)]);
    Ok(())
}

#[test]
fn a_global_norm_and_an_update_wait_for_nothing_and_can_be_captured() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let mut tensors = zeros([768, 768 * 768, 768, 768 * 768].repeat(12), &device)?;
    driver.calls(&[]);
    let mut norms = reduce_each(tensors.iter().map(|x| [x.view()]), |[x]| x.norm(..))?;
    let waits = ["cuStreamSynchronize", "cuEventSynchronize", "cuMemcpyAsync"];
    assert_eq!(driver.calls(&[&waits[..], &["cuLaunchKernel"]].concat()), ["cuLaunchKernel"; 3]);

    driver.capture(stream_of(&device), || {
        let groups = norms.view_mut().chunks(0, 1)?.zip(&tensors).map(|(to, x)| ([to], [x.view()]));
        update_each(groups, |_, [x]| [x.norm(..)])?;
        halve(&mut tensors)
    })?;
    assert_eq!(driver.calls(&["cuLaunchKernel"]).len(), 5);
    Ok(())
}
