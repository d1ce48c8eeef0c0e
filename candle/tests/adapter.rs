//! The adapter against candle's own operations, on a GPU under the `cuda` feature.

mod common;

use std::process::Command;
use std::sync::Mutex;

use candle_core::op::BackpropOp;
use candle_core::{CpuStorage, D, DType, Device, InplaceOp1, Layout, Result, Storage, Tensor, Var};
use fastrand::Rng;
use stridewise_candle::stridewise::{Fill, Generator};
use stridewise_candle::{fuse, fuse_all, fuse_list, stridewise, synchronize};

use crate::common::{DEVICE, assert_close, assert_refused, random, values, variable};

/// Weighs each element differently, so that the incoming gradient matters.
#[track_caller]
fn assert_same_gradients(ours: &Tensor, theirs: &Tensor, by: &[&Var]) -> Result<()> {
    assert_close(ours, theirs, 1e-12)?;
    let weights = random(&mut Rng::with_seed(9), ours.shape())?;
    let [ours, theirs] = [ours, theirs].map(|value| (value * &weights)?.sum_all()?.backward());
    let (ours, theirs) = (ours?, theirs?);
    for variable in by {
        match theirs.get(variable) {
            Some(expected) => {
                assert_close(ours.get(variable).expect("a gradient"), expected, 1e-10)?
            }
            None => assert!(ours.get(variable).is_none()),
        }
    }
    Ok(())
}

fn views(x: &Tensor) -> Result<[Tensor; 6]> {
    Ok([
        x.clone(),
        x.permute((2, 0, 1))?,
        x.narrow(2, 1, 3)?.narrow(0, 1, 2)?.t()?,
        x.get(2)?.get(3)?.broadcast_left(2)?,
        x.get(1)?.get(1)?.get(1)?,
        x.narrow(1, 4, 0)?,
    ])
}

#[test]
fn every_dtype_and_layout_is_read_in_place() -> Result<()> {
    use DType::*;
    let counting = Tensor::arange(0f32, 60.0, &Device::Cpu)?.reshape((3, 4, 5))?;
    for dtype in [U8, U32, I16, I32, I64, F8E4M3, BF16, F16, F32, F64] {
        let x = counting.to_dtype(dtype)?;
        for (view, lent) in views(&x)?.into_iter().zip(views(&x.to_device(&DEVICE)?)?) {
            let [wide, same] = fuse_all([&lent], |[x]| [x.cast(stridewise::DType::F32), x])?;
            assert!(same.is_contiguous() && wide.is_contiguous());
            assert_close(&wide, &view.to_dtype(F32)?, 0.0)?;
            assert_close(&same, &view, 0.0)?;
        }
    }
    Ok(())
}

#[test]
fn results_take_candles_dtypes_or_are_refused() -> Result<()> {
    let x = Tensor::new(&[1u32, 5], &DEVICE)?;
    assert_eq!(fuse([&x], |[x]| x.greater(2))?.to_vec1::<u8>()?, [0, 1]);
    assert_eq!(fuse([&x], |[x]| x / 2)?.to_vec1::<f32>()?, [0.5, 2.5]);
    assert_refused(fuse([&x], |[x]| x.sum(..)), &["u64", "cast"]);
    Ok(())
}

#[test]
fn bad_inputs_are_errors() -> Result<()> {
    let over =
        |storage, len| Tensor::from_storage(Storage::Cpu(storage), len, BackpropOp::none(), false);
    assert_refused(fuse([&over(CpuStorage::F32(vec![0.0; 2]), 3)], |[x]| x), &["outside"]);
    assert_refused(fuse([&over(CpuStorage::F4(vec![0; 2]), 2)], |[x]| x), &["F4"]);
    let rng = &mut Rng::with_seed(1);
    assert_refused(fuse([&random(rng, 2)?, &random(rng, 3)?], |[x, y]| x + y), &["[2]", "[3]"]);
    DEVICE.synchronize()
}

#[test]
fn an_index_out_of_range_reaches_the_caller() -> Result<()> {
    // A GPU reports it from a later call, so no other test may share the device.
    let device = Device::cuda_if_available(0)?;
    let (table, ids) = (Tensor::new(&[10i64, 20, 30], &device)?, Tensor::new(&[0u32, 7], &device)?);
    let taken = fuse([&table, &ids], |[table, ids]| table.take(0, ids));
    assert_refused(taken.and_then(|_| synchronize(&device)), &["take", "7", "3"]);
    synchronize(&device)
}

#[test]
fn gradients_match_for_many_inputs_and_their_broadcasts() -> Result<()> {
    let rng = &mut Rng::with_seed(2);
    let (x, skip) = (variable(rng, (4, 3))?, variable(rng, (2, 3, 4))?);
    let (bias, gain, power) = (variable(rng, 4)?, variable(rng, (3, 1))?, variable(rng, ())?);
    let (turned, fixed) = (x.t()?, random(rng, (2, 1, 1))?);
    let ours = fuse(
        [&turned, &fixed, &skip, &bias, &gain, &power],
        |[x, fixed, skip, bias, gain, power]| {
            ((x + bias).pow(power) * gain * fixed + skip).softmax(-1)
        },
    )?;
    let raised = turned.broadcast_add(&bias)?.broadcast_pow(&power)?;
    let logits = (raised.broadcast_mul(&gain)?.broadcast_mul(&fixed)? + &*skip)?;
    let theirs = candle_nn::ops::softmax(&logits, D::Minus1)?;
    assert_same_gradients(&ours, &theirs, &[&x, &skip, &bias, &gain, &power])
}

#[test]
fn inputs_may_share_memory_or_go_unread() -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    let (x, unread) = (variable(rng, (3, 3))?, variable(rng, 2)?);
    let (turned, row, idle) = (x.t()?, x.get(1)?, unread.exp()?);
    let ours = fuse([&x, &x, &turned, &idle, &row], |[a, b, c, _, d]| a.sin() * b / c + d)?;
    let theirs = ((x.sin()? * &*x)? / &turned)?.broadcast_add(&row)?;
    assert_same_gradients(&ours, &theirs, &[&x, &unread])
}

#[test]
fn several_results_and_several_calls_add_their_gradients() -> Result<()> {
    let rng = &mut Rng::with_seed(4);
    let (x, y) = (variable(rng, (2, 5))?, variable(rng, 5)?);
    let [product, total, place] =
        fuse_all([&x, &y], |[x, y]| [&x * y, x.square().sum(0), x.argmax(1)])?;
    assert!(!place.track_op());
    let ours = fuse([&product, &total, &y], |[product, total, y]| product / total - y)?;
    let theirs = x.broadcast_mul(&y)?.broadcast_div(&x.sqr()?.sum(0)?)?.broadcast_sub(&y)?;
    assert_same_gradients(&ours, &theirs, &[&x, &y])
}

#[test]
fn lists_of_any_length_get_their_gradients() -> Result<()> {
    let rng = &mut Rng::with_seed(13);
    let parts = (1..12).map(|len| variable(rng, len)).collect::<Result<Vec<_>>>()?;
    let tensors = Vec::from_iter(parts.iter().map(Var::as_tensor));
    let ours = fuse_list(&tensors, |parts| {
        let whole = stridewise::concat(0, parts).sin();
        Vec::from_iter((0..3).map(|third| whole.slice(0, 22 * third..22 * (third + 1))))
    })?;
    let theirs = Tensor::cat(&tensors, 0)?.sin()?;
    assert_same_gradients(&Tensor::cat(&ours, 0)?, &theirs, &Vec::from_iter(&parts))?;
    assert_refused(fuse_list(&[], |none| none), &["fuse", "empty"]);
    Ok(())
}

#[test]
fn threads_may_go_backward_through_one_result() -> Result<()> {
    let rng = &mut Rng::with_seed(5);
    let (x, y) = (variable(rng, 8)?, variable(rng, 8)?);
    let product = fuse([&x, &y], |[x, y]| x * y)?;
    DEVICE.synchronize()?;
    let repeat = |factor: f64| {
        (0..200).try_for_each(|_| {
            let gradients = (&product * factor)?.sum_all()?.backward()?;
            assert_close(gradients.get(&x).unwrap(), &(y.as_tensor() * factor)?, 0.0)
        })
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| repeat(2.0));
        repeat(3.0).and(other.join().unwrap())
    })
}

/// The products take long enough that a step on another stream would read them too early.
#[cfg(feature = "cuda")]
#[test]
fn each_thread_is_ordered_with_its_own_work_on_either_kind_of_stream() -> Result<()> {
    const SIDE: usize = 2048;
    for device in [DEVICE.clone(), Device::new_cuda_with_stream(0)?] {
        let work = |thread: u8| {
            (0..20).try_for_each(|round| {
                let level = f32::from(20 * thread + round);
                let ones = Tensor::ones((SIDE, SIDE), DType::F32, &device)?;
                let product = (&ones * f64::from(level))?.matmul(&ones)?;
                let fused = fuse([&product], |[x]| &x / SIDE + x.mean(..) / SIDE)?;
                drop(product);
                let errors = (fused - 2.0 * f64::from(level))?.abs()?;
                assert_eq!(errors.max_keepdim(1)?.max_all()?.to_scalar::<f32>()?, 0.0);
                Ok::<_, candle_core::Error>(())
            })
        };
        std::thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|thread| scope.spawn(move || work(thread)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
    }
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
fn tensors_of_two_devices_are_refused() -> Result<()> {
    let [here, there] = [&Device::Cpu, &DEVICE].map(|device| Tensor::new(1f32, device));
    assert_refused(fuse([&here?, &there?], |[x, y]| x + y), &["fuse", "Cpu", "Cuda"]);
    DEVICE.synchronize()
}

#[test]
fn a_half_gets_a_gradient_of_its_own_dtype() -> Result<()> {
    let x = Var::from_tensor(&Tensor::new(&[1f32, -3.0], &DEVICE)?.to_dtype(DType::BF16)?)?;
    let gradients =
        fuse([&x], |[x]| x.cast(stridewise::DType::F32).square().sum(..))?.backward()?;
    assert_close(gradients.get(&x).unwrap(), &(x.as_tensor() * 2.0)?, 0.0)
}

#[test]
fn a_table_gets_its_gradient() -> Result<()> {
    let rng = &mut Rng::with_seed(6);
    let (table, ids) = (variable(rng, (4, 2))?, Tensor::new(&[3u32, 0, 3], &DEVICE)?);
    let rows = fuse([&table, &ids], |[table, ids]| table.take(0, ids))?;
    assert_same_gradients(&rows, &table.index_select(&ids, 0)?, &[&table])?;

    let scale = variable(rng, 2)?;
    let ours =
        fuse([&table.detach(), &ids, &scale], |[table, ids, scale]| table.take(0, ids) * scale)?;
    assert_same_gradients(&ours, &rows.detach().broadcast_mul(&scale)?, &[&scale])
}

#[test]
fn a_tracked_table_may_share_memory_with_another_input() -> Result<()> {
    let table = variable(&mut Rng::with_seed(7), (4, 2))?;
    let (row, ids) = (table.get(1)?, Tensor::new(&[3u32, 0], &DEVICE)?);
    let [rows, squares] = fuse_all([&table, &ids, &row], |[table, ids, row]| {
        [table.take(0, ids) + &row, row.square()]
    })?;
    assert_same_gradients(&rows, &table.index_select(&ids, 0)?.broadcast_add(&row)?, &[&table])?;
    assert_same_gradients(&squares, &row.sqr()?, &[&table])
}

#[test]
fn a_detached_input_passes_no_gradient_to_its_source() -> Result<()> {
    let x = variable(&mut Rng::with_seed(8), 3)?;
    let ours = fuse([&x.detach(), &x], |[fixed, x]| fixed.exp() * x)?;
    assert_same_gradients(&ours, &(x.detach().exp()? * &*x)?, &[&x])
}

/// The gradient of the sum of `value`.
fn gradient(value: &Tensor, by: &Var) -> Result<Tensor> {
    Ok(value.sum_all()?.backward()?.get(by).expect("a gradient").clone())
}

#[test]
fn a_gradient_is_derived_again() -> Result<()> {
    let x = Var::new(&[1f32, 2.0], &DEVICE)?;
    let mut value = (fuse([&x], |[x]| x.pow(3))? + x.sqr()?)?;
    for expected in [[5f32, 16.0], [8.0, 14.0], [6.0, 6.0], [0.0, 0.0]] {
        value = gradient(&value, &x)?;
        assert_eq!(value.to_vec1::<f32>()?, expected);
    }
    Ok(())
}

#[test]
fn second_derivatives_match_across_inputs_and_reductions() -> Result<()> {
    let rng = &mut Rng::with_seed(10);
    let (x, y) = (variable(rng, (2, 3))?, variable(rng, 3)?);
    let value = fuse([&x, &y], |[x, y]| (x * y).sum(1).square())?;
    let twice_the_sums = (x.broadcast_mul(&y)?.sum_keepdim(1)? * 2.0)?;
    assert_same_gradients(&gradient(&value, &x)?, &twice_the_sums.broadcast_mul(&y)?, &[&x, &y])?;
    let by_y = twice_the_sums.broadcast_mul(&x)?.sum(0)?;
    assert_same_gradients(&gradient(&value, &y)?, &by_y, &[&x, &y])
}

#[test]
fn second_derivatives_pass_through_the_incoming_gradient() -> Result<()> {
    // Without this variable, which each thread reads once, candle detaches incoming gradients.
    const KEEP: &str = "CANDLE_GRAD_DO_NOT_DETACH";
    if std::env::var_os(KEEP).is_none() {
        let mut again = Command::new(std::env::current_exe()?);
        let output = again.arg("second_derivatives_pass_through").env(KEEP, "1").output()?;
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("1 passed"), "{report}");
        return Ok(());
    }
    let rng = &mut Rng::with_seed(11);
    let (x, y) = (variable(rng, (3, 3))?, variable(rng, 3)?);
    let inner = fuse([&x, &x.t()?, &y], |[x, turned, y]| x.sin() * turned * y)?;
    let mut ours = fuse([&inner], |[inner]| inner.cos())?.sqr()?;
    let mut theirs = (x.sin()? * x.t()?)?.broadcast_mul(&y)?.cos()?.sqr()?;
    for by in [&x, &y] {
        (ours, theirs) = (gradient(&ours, by)?, gradient(&theirs, by)?);
        assert_same_gradients(&ours, &theirs, &[&x, &y])?;
    }
    Ok(())
}

#[test]
fn a_closure_that_is_not_pure_gets_the_forward_gradient() -> Result<()> {
    let x = Var::ones(256, DType::F32, &DEVICE)?;
    let generator = Mutex::new(Generator::new(1));
    let dropped = fuse([&x], |[x]| {
        let key = generator.lock().unwrap().next_key();
        Fill::bernoulli(0.5, key).expr([256], stridewise::DType::Bool).select(x * 2, 0)
    })?;
    assert!([0.0, 2.0].iter().all(|value| values(&dropped).unwrap().contains(value)));
    for _ in 0..2 {
        assert_close(&gradient(&dropped, &x)?, &dropped, 0.0)?;
    }

    let mut calls = 0;
    let [first, second] = fuse_all([&x], |[x]| {
        calls += 1;
        [&x * calls, x * (10 * calls)]
    })?;
    assert_eq!(values(&gradient(&(first + second)?, &x)?)?, [11.0; 256]);
    assert_eq!(calls, 1);
    Ok(())
}

#[test]
fn a_result_is_tracked_only_by_what_it_reads() -> Result<()> {
    let rng = &mut Rng::with_seed(12);
    let (p, q, m) = (variable(rng, 4)?, variable(rng, 4)?, random(rng, 4)?);
    let [moved, decayed] = fuse_all([&p, &m, &q], |[p, m, _]| [p - &m, m * 0.9])?;
    assert!(!decayed.track_op());
    let reached = |by: &Var| moved.sorted_nodes().iter().any(|node| node.id() == by.id());
    assert!(reached(&p) && !reached(&q));
    assert_close(&decayed, &(m * 0.9)?, 0.0)
}

#[test]
fn a_storage_that_was_replaced_is_refused_backward() -> Result<()> {
    struct Replace;
    impl InplaceOp1 for Replace {
        fn name(&self) -> &'static str {
            "replace"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> Result<()> {
            *storage = CpuStorage::F32(vec![0.0; 2]);
            Ok(())
        }
    }
    let (x, y) = (Var::new(&[1f32, 2.0], &Device::Cpu)?, Tensor::new(&[3f32, 4.0], &Device::Cpu)?);
    let product = fuse([&x, &y], |[x, y]| x * y)?;
    y.inplace_op1(&Replace)?;
    assert_refused(product.backward(), &["replaced", "forward pass"]);
    Ok(())
}
