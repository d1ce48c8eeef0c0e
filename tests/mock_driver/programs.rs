//! What a program compiles.

use stridewise::{DType, Fill, Generator, Program, Tensor};

use crate::driver::{Driver, FIRST};
use crate::fresh_device;
use crate::support::Outcome;

const LOAD: &str = "cuModuleLoadDataEx";

#[test]
fn new_keys_and_integers_compile_nothing() -> Outcome {
    let driver = Driver::take();
    let mut x = Tensor::zeros([64], DType::F32, &fresh_device(&driver, FIRST)?)?;
    let noise = |key| Fill::gaussian(0.0, 1.0, key).expr([64], DType::F32);
    let program =
        Program::new(|slots| [noise(slots.key()) * slots.integer() + noise(slots.key())])?;
    driver.calls(&[]);
    program.prepare(&[], &mut [x.view_mut()])?;
    assert_eq!(driver.calls(&[LOAD]), [LOAD]);

    let mut rng = Generator::new(3);
    let [a, b] = [rng.next_key(), rng.next_key()];
    for (integer, keys) in [(0, [a, b]), (1, [b, a]), (-7, [a, a])] {
        program.run_with(&[], &[], &[integer], &keys, &mut [x.view_mut()])?;
    }
    assert!(driver.calls(&[LOAD]).is_empty());
    Ok(())
}

#[test]
fn a_program_does_not_hold_on_to_a_context() -> Outcome {
    let driver = Driver::take();
    let mut x = Tensor::zeros([64], DType::F32, &fresh_device(&driver, FIRST)?)?;
    let program = Program::new(|slots| [slots.output(DType::F32).softmax(0)])?;
    (0..3).try_for_each(|_| program.run(&[], &[], &mut [x.view_mut()]))?;
    driver.calls(&[]);
    drop(x);
    // One kernel made the zeros.
    assert_eq!(driver.calls(&["cuModuleUnload"]).len(), 2);
    Ok(())
}
