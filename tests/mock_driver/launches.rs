//! How many kernels an expression takes.

use stridewise::{Axes, DType, Device, Expr, Op, Program, Result, Tensor, eval_all};

use crate::driver::{Driver, FIRST, WITHOUT_POOLS};
use crate::support::Outcome;
use crate::{fresh_device, stream_of};

fn launches<const N: usize>(driver: &Driver, exprs: [Expr<'_>; N]) -> Result<usize> {
    driver.calls(&[]);
    eval_all(exprs)?;
    Ok(driver.calls(&["cuLaunchKernel"]).len())
}

#[test]
fn a_row_program_is_one_launch() -> Outcome {
    let (driver, device) = (Driver::take(), Device::cuda(FIRST)?);
    for dtype in DType::ARITHMETIC.iter().copied().filter(|dtype| dtype.is_float()) {
        for rows in [1, 64, 1024] {
            let zeros = |shape: &[usize]| Tensor::zeros(shape, dtype, &device);
            let (x, weight, bias) = (zeros(&[rows, 4096])?, zeros(&[4096])?, zeros(&[4096])?);
            let centred = &x - x.min(Axes::keep(1));
            for (name, expr) in [
                ("softmax", x.softmax(1)),
                ("log_softmax", x.log_softmax(1)),
                ("layer_norm", x.layer_norm(1, &weight, &bias, 1e-5)),
                ("rms_norm", x.rms_norm(1, &weight, 1e-5)),
                ("a user's", &centred / (&centred * &weight).sum(Axes::keep(1))),
            ] {
                assert_eq!(launches(&driver, [expr])?, 1, "{name} of {rows} rows of {dtype}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_mean_and_a_variance_share_their_launches() -> Outcome {
    let (driver, device) = (Driver::take(), Device::cuda(FIRST)?);
    // Chunks take a second launch, to merge them.
    for (shape, axis, count) in [([256, 4096], 1, 1), ([2, 1 << 20], 1, 2), ([2048, 512], 0, 2)] {
        let x = Tensor::zeros(shape, DType::F32, &device)?;
        assert_eq!(
            launches(&driver, [x.mean(axis), x.var(axis)])?,
            count,
            "{shape:?} on axis {axis}"
        );
    }
    Ok(())
}

#[test]
fn only_a_large_and_costly_narrow_expression_makes_a_table() -> Outcome {
    let driver = Driver::take();
    for (ordinal, len, op, is_captured, count) in [
        (FIRST, 1 << 23, Op::Lgamma, false, 2),
        (FIRST, 1 << 23, Op::Tanh, false, 1),
        (FIRST, 1 << 18, Op::Lgamma, false, 1),
        (FIRST, 1 << 23, Op::Lgamma, true, 2),
        (WITHOUT_POOLS, 1 << 23, Op::Lgamma, false, 1),
    ] {
        let device = fresh_device(&driver, ordinal)?;
        let mut x = Tensor::zeros([len], DType::BF16, &device)?;
        let program = Program::new(|slots| [op.apply([slots.output(DType::BF16)])])?;
        let mut run = || program.run(&[], &[], &mut [x.view_mut()]);
        for _ in 0..2 {
            driver.calls(&[]);
            if is_captured {
                driver.capture(stream_of(&device), &mut run)?
            } else {
                run()?
            }
            assert_eq!(driver.calls(&["cuLaunchKernel"]).len(), count, "{op} of {len}");
        }
    }
    Ok(())
}
