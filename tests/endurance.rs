//! Tests that need the process to themselves: they watch its memory, or take many gigabytes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stridewise::compat::{caffe2, libnd4j};
#[cfg(feature = "cuda")]
use stridewise::cuda::cust::{self, sys::CUstreamCaptureMode};
use stridewise::{DType, Device, Expr, Fill, Generator, Result, Tensor, View};

struct Counting;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: both methods only count, and pass the call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's conditions are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's conditions are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The bytes in use on the GPU, the pool's and the kernels' included. 0 for other devices.
fn used_on(device: &Device) -> Result<usize> {
    device.synchronize()?;
    #[cfg(feature = "cuda")]
    if device.is_cuda() {
        let _current = cust::quick_init().unwrap();
        let (free, total) = cust::memory::mem_get_info().unwrap();
        return Ok(total - free);
    }
    Ok(0)
}

fn mixed_calls(device: &Device, calls: usize) -> Result<()> {
    let mut generator = Generator::new(0);
    let mut x = Tensor::zeros([64, 64], DType::F32, device)?;
    for call in 0..calls {
        let rows = 1 + call / 8 % 64;
        match call % 8 {
            0 => x.fill(Fill::gaussian(0.0, 1.0, generator.next_key()))?,
            1 => x.update(|x| x.abs().pow(1.0 / rows as f64))?,
            2 => drop((x.slice(0, ..rows)? + x.index(0, 0)?).cast(DType::F16).eval()?),
            3 => drop(x.permute([1, 0])?.to_device(device)?),
            4 => drop(x.index(1, rows - 1)?.to_vec::<f32>()?),
            5 => drop(Tensor::from_slice(&vec![1u8; rows], [rows], device)?),
            6 => assert!((&x + x.slice(1, ..2)?).eval().is_err()),
            _ => device.wait(&device.record()?)?,
        }
    }
    Ok(())
}

fn memory_stays_flat(device: &Device) -> Result<()> {
    let _turn = alone();
    mixed_calls(device, 2000)?;
    let (host, own) = (LIVE.load(Relaxed), used_on(device)?);
    mixed_calls(device, 100_000)?;
    assert!(LIVE.load(Relaxed) < host + 20_000, "{host} bytes grew to {LIVE:?}");
    assert!(used_on(device)? <= own);
    Ok(())
}

#[test]
fn memory_stays_flat_on_the_cpu() -> Result<()> {
    memory_stays_flat(&Device::cpu())
}

#[test]
#[ignore = "needs a GPU"]
fn memory_stays_flat_on_the_gpu() -> Result<()> {
    memory_stays_flat(&Device::cuda(0)?)
}

/// The simulator shares the GPU's path up to the launch, and its tensors are host memory.
#[test]
fn an_expression_allocates_only_its_output() -> Result<()> {
    const LEN: usize = 1 << 20;
    let _turn = alone();
    for device in [Device::cpu(), Device::simulator()] {
        let x = Tensor::zeros([1024, LEN / 1024], DType::I64, &device)?;
        let before = LIVE.load(Relaxed);
        PEAK.store(before, Relaxed);
        let out = (x.permute([1, 0])? * &x + x.index(0, 0)?).cast(DType::F64).trunc().eval()?;
        let extra = PEAK.load(Relaxed) - before - 8 * out.len();
        assert!(extra < 4 * LEN, "{extra} more bytes on {device}");
    }
    Ok(())
}

/// The CPU's blocks and the simulator's registers take megabytes, but no more for a larger input.
#[test]
fn a_reductions_working_memory_does_not_grow_with_its_input() -> Result<()> {
    const LEN: usize = 1 << 19;
    let _turn = alone();
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let formulas: [for<'a> fn(&'a Tensor, &'a Tensor, usize) -> Expr<'a>; 3] = [
        |x, y, _| (x - y).square().mean(..),
        |x, y, axis| (x - y).square().mean(axis),
        |x, _, axis| x.softmax(axis),
    ];
    for device in [Device::cpu(), Device::simulator()] {
        for (shapes, axis) in [
            ([1, 2].map(|times| [times * LEN / 1024, 1024]), 1),
            ([1, 2].map(|times| [1024, times * LEN / 1024]), 0),
            ([1, 2].map(|times| [2, times * LEN / 2]), 1),
        ] {
            for (number, formula) in formulas.iter().enumerate() {
                let extra = |shape| -> Result<usize> {
                    let ones = || Tensor::full(shape, 1, DType::F32, &device);
                    let (x, y, before) = (ones()?, ones()?, LIVE.load(Relaxed));
                    PEAK.store(before, Relaxed);
                    let out = one_thread.install(|| formula(&x, &y, axis).eval())?;
                    Ok((PEAK.load(Relaxed) - before).saturating_sub(4 * out.len()))
                };
                // What is allocated once for the process must not hide growth, so the larger is first.
                let (large, small) = (extra(shapes[1])?, extra(shapes[0])?);
                // Each input grew by `4 * LEN` bytes.
                assert!(
                    large < small + LEN / 2,
                    "formula {number} on {device} took {small} and {large} bytes for {shapes:?}"
                );
            }
        }
    }
    Ok(())
}

/// Runs `work` on another thread while this one captures a graph, which must then run.
#[cfg(feature = "cuda")]
fn beside_a_capture(
    device: &Device,
    mode: CUstreamCaptureMode,
    work: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    use cust::sys;
    let succeed = |result, call| assert_eq!(result, sys::CUresult::CUDA_SUCCESS, "{call}");
    let captured = device.new_stream()?;
    let stream = stridewise::cuda::raw_stream(&captured).unwrap().cast();
    let mut x = Tensor::zeros([4], DType::I32, &captured)?;
    x.update(|x| x + 1)?;
    let (mut graph, mut runnable) = (std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: the stream and the tensor outlive the graph.
    unsafe {
        succeed(sys::cuStreamBeginCapture_v2(stream, mode), "begin");
        x.update(|x| x + 1)?;
        let outcome = std::thread::scope(|scope| scope.spawn(work).join());
        let end = sys::cuStreamEndCapture(stream, &mut graph);
        outcome.unwrap()?;
        succeed(end, "end");
        succeed(sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0), "instantiate");
        succeed(sys::cuGraphLaunch(runnable, stream), "launch");
        assert_eq!(x.to_vec::<i32>()?, [2; 4]);
        succeed(sys::cuGraphExecDestroy(runnable), "destroy");
        succeed(sys::cuGraphDestroy(graph), "destroy");
    }
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn a_release_covers_other_streams_and_spares_a_capture_on_the_gpu() -> Result<()> {
    let (_turn, device) = (alone(), Device::cuda(0)?);
    device.release_unused_memory()?;
    let before = used_on(&device)?;
    // Their work is still running at the release.
    let keep_busy = |stream: &Device| {
        let mut x = Tensor::zeros([4 << 30], DType::U8, stream)?;
        (0..50).try_for_each(|_| x.update(|x| x + 1))
    };
    let live = device.new_stream()?;
    keep_busy(&live)?;
    keep_busy(&device.new_stream()?)?;
    device.release_unused_memory()?;
    let kept = used_on(&device)?.saturating_sub(before);
    assert!(kept < 1 << 30, "{kept} bytes were kept");

    drop(Tensor::zeros([1 << 30], DType::U8, &live)?);
    let global = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
    beside_a_capture(&device, global, || device.release_unused_memory())
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn the_gpu_keeps_a_bounded_number_of_kernels() -> Result<()> {
    let (_turn, device) = (alone(), Device::cuda(0)?);
    let one = Tensor::full([], 1, DType::I32, &device)?;
    // Each bit of `pattern` chooses a step, so each pattern is a kernel of its own.
    let run = |pattern: i32| {
        let step = |sum: Expr<'static>, bit| {
            if pattern >> bit & 1 == 1 { sum + (1 << bit) } else { sum - 0 }
        };
        let sum = (0..11).fold(Expr::from(one.to_device(&device)?), step);
        assert_eq!(sum.eval()?.to_vec::<i32>()?, [pattern + 1]);
        Ok::<_, stridewise::Error>(())
    };
    (0..1024).try_for_each(run)?;
    let full = LIVE.load(Relaxed);
    let thread_local = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    beside_a_capture(&device, thread_local, || (1024..1044).try_for_each(run))?;
    (1044..1124).chain(0..3).try_for_each(run)?;
    assert!(LIVE.load(Relaxed) < full + 20_000, "{full} bytes grew to {LIVE:?}");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_full_gpu_recovers() -> Result<()> {
    let (_turn, device) = (alone(), Device::cuda(0)?);
    let gigabytes = |count: usize| Tensor::zeros([count << 30], DType::U8, &device);
    let held: Vec<_> = std::iter::from_fn(|| gigabytes(2).ok()).collect();
    assert_eq!(gigabytes(2).unwrap_err().kind(), stridewise::ErrorKind::OutOfMemory);
    let (count, full) = (held.len(), used_on(&device)?);
    drop(held);
    assert_eq!(gigabytes(2 * count - 1)?.slice(0, ..2)?.to_vec::<u8>()?, [0, 0]);
    device.release_unused_memory()?;
    assert!(used_on(&device)? < full / 4);
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn a_refused_allocation_leaves_the_card_free_on_the_gpu() -> Result<()> {
    let (_turn, device) = (alone(), Device::cuda(0)?);
    device.release_unused_memory()?;
    let before = used_on(&device)?;
    let (_, total) = cust::memory::mem_get_info().unwrap();
    let refusal = Tensor::zeros([total / 4 * 5], DType::U8, &device).unwrap_err();
    assert_eq!(refusal.kind(), stridewise::ErrorKind::OutOfMemory, "{refusal}");
    let kept = used_on(&device)?.saturating_sub(before);
    assert!(kept < 1 << 30, "{kept} bytes were kept");
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn streams_are_made_while_the_pool_holds_the_card_on_the_gpu() -> Result<()> {
    let (_turn, device) = (alone(), Device::cuda(0)?);
    let mut held = Vec::new();
    for bytes in [2 << 30, 32 << 20] {
        held.extend(std::iter::from_fn(|| Tensor::zeros([bytes], DType::U8, &device).ok()));
    }
    // SAFETY: the buffers are never read.
    let crumb = || unsafe { cust::memory::DeviceBuffer::<u8>::uninitialized(1 << 20).ok() };
    let crumbs: Vec<_> = std::iter::from_fn(crumb).collect();
    drop(held);
    let streams = (0..1000).map(|_| device.new_stream()).collect::<Result<Vec<_>>>()?;
    assert_eq!(Tensor::full([2], 7, DType::U8, &streams[999])?.to_vec::<u8>()?, [7, 7]);
    drop((streams, crumbs));
    device.release_unused_memory()
}

/// The time of the first call of a kernel that is slow to compile. Each `pattern` is another one.
fn time_to_compile(x: &Tensor, pattern: u32) -> Result<Duration> {
    let y = (0..32)
        .fold(Expr::from(x), |y, bit| if pattern >> bit & 1 == 1 { y + 0.01 } else { y * 1.01 });
    let start = Instant::now();
    (y.clone().igamma(x) + (y.clone() + 1.0).zeta(x) + y.pow(x)).eval()?;
    Ok(start.elapsed())
}

#[test]
#[ignore = "needs a GPU"]
fn warm_calls_go_on_while_another_thread_compiles_on_the_gpu() -> Result<()> {
    let (_turn, device) = (alone(), Device::cuda(0)?);
    let other = Tensor::full([4096], 2, DType::F64, &device.new_stream()?)?;
    let mut x = Tensor::zeros([4096], DType::I32, &device)?;
    let mut warm_call = || {
        let start = Instant::now();
        x.update(|x| x + 1).and_then(|()| device.synchronize()).map(|()| start.elapsed())
    };
    warm_call()?;
    let mut longest = Duration::ZERO;
    let compilation = std::thread::scope(|scope| {
        // Random, so that the driver's disk cache does not have the kernel.
        let compiler = scope.spawn(|| time_to_compile(&other, fastrand::u32(..)));
        while !compiler.is_finished() {
            longest = longest.max(warm_call()?);
        }
        compiler.join().unwrap()
    })?;
    println!("compiling took {compilation:?}, and the longest warm call {longest:?}");
    assert!(longest < compilation / 4);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_disk_cache_serves_a_later_process_on_the_gpu() -> Result<()> {
    const NAME: &str = "the_disk_cache_serves_a_later_process_on_the_gpu";
    const REPORT: &str = "STRIDEWISE_TEST_REPORT";
    let _turn = alone();
    if let Some(report) = std::env::var_os(REPORT) {
        let time = time_to_compile(&Tensor::full([4096], 2, DType::F64, &Device::cuda(0)?)?, 0)?;
        std::fs::write(report, time.as_micros().to_string()).unwrap();
        return Ok(());
    }
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report");
    let [first, second] = [(); 2].map(|()| {
        let child = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "--exact", NAME])
            .env(REPORT, &report)
            .env("CUDA_CACHE_PATH", folder.path().join("cache"))
            .env_remove("CUDA_CACHE_DISABLE")
            .output()
            .unwrap();
        assert!(child.status.success(), "{child:?}");
        Duration::from_micros(std::fs::read_to_string(&report).unwrap().parse().unwrap())
    });
    println!("the first process took {first:?}, and the second {second:?}");
    assert!(second < first / 2);
    Ok(())
}

const ROWS: usize = 65_536;
const COLUMNS: usize = 65_537;

/// Compares every element of `x` with `expected(row, column)`, on the host.
fn assert_every_element(x: View<'_>, expected: impl Fn(usize, usize) -> u8 + Sync) -> Result<()> {
    use rayon::prelude::*;
    const BAND: usize = 256;
    let (rows, columns) = (x.shape()[0], x.shape()[1]);
    (0..rows).into_par_iter().step_by(BAND).try_for_each(|first| {
        let band = x.clone().slice(0, first..rows.min(first + BAND))?.to_vec::<u8>()?;
        for (row, values) in (first..).zip(band.chunks(columns)) {
            assert!(
                values.iter().enumerate().all(|(column, &value)| value == expected(row, column)),
                "row {row}"
            );
        }
        Ok(())
    })
}

fn more_than_2_to_the_32_elements(device: &Device) -> Result<()> {
    let _turn = alone();
    // Hashes, so that no wrong index gives the right value by a period.
    let hash = |at: usize| ((at as u32).wrapping_mul(0x9e37_79b1) >> 24) as u8;
    let sum = |row: usize, column: usize| hash(row).wrapping_add(hash(column + ROWS));
    let hashes = Tensor::from_slice(
        &(0..ROWS + COLUMNS).map(hash).collect::<Vec<_>>(),
        [ROWS + COLUMNS],
        device,
    )?;

    let mut x = (hashes.slice(0, ..ROWS)?.along(2, [0])? + hashes.slice(0, ROWS..)?).eval()?;
    x.update(|x| x + 1)?;
    assert_every_element(x.view(), |row, column| sum(row, column).wrapping_add(1))?;

    let mut y = (x.permute([1, 0])? - 1).eval_row_major()?;
    assert_every_element(y.view(), |row, column| sum(column, row))?;

    x.assign(y.reshape([ROWS, COLUMNS])?.slice_step(0, .., -1)?.slice_step(1, .., -1)?)?;
    assert_every_element(x.reshape([COLUMNS, ROWS])?, |row, column| {
        sum(ROWS - 1 - column, COLUMNS - 1 - row)
    })?;

    // The whole fill against shards that each have 32-bit indices, and its end against the CPU's.
    let fill = Fill::uniform_int(0..=255, Generator::new(9).next_key());
    let shard = |rows: usize, first: usize| {
        fill.clone().shard([COLUMNS, ROWS], [first, 0]).expr([rows, ROWS], DType::U8)
    };
    y.fill(fill.clone())?;
    let last: Expr<'_> = y.slice(0, COLUMNS - 1..)?.into();
    assert!(
        last.eval()?.to_vec::<u8>()?
            == shard(1, COLUMNS - 1).eval_on(&Device::cpu())?.to_vec::<u8>()?
    );
    for first in (0..COLUMNS).step_by(4096) {
        let rows = 4096.min(COLUMNS - first);
        y.view_mut().slice(0, first..first + rows)?.update(|y| y ^ shard(rows, first))?;
    }
    assert_every_element(y.view(), |_, _| 0)
}

#[test]
#[ignore = "needs 9 GB of memory and a minute"]
fn more_than_2_to_the_32_elements_on_the_cpu() -> Result<()> {
    more_than_2_to_the_32_elements(&Device::cpu())
}

#[test]
#[ignore = "needs a GPU"]
fn more_than_2_to_the_32_elements_on_the_gpu() -> Result<()> {
    more_than_2_to_the_32_elements(&Device::cuda(0)?)
}

fn indices_and_counts_pass_2_to_the_32(device: &Device) -> Result<()> {
    const LEN: usize = (1 << 32) + 2;
    let _turn = alone();
    let mut x = Tensor::zeros([LEN], DType::U8, device)?;
    x.view_mut().index(0, LEN - 1)?.assign(1)?;
    assert_eq!(x.argmax(..).eval()?.to_vec::<i64>()?, [4_294_967_297]);
    assert_eq!(x.equal(0).count_nonzero(..).eval()?.to_vec::<i64>()?, [4_294_967_297]);
    assert_eq!(x.reshape([LEN / 2, 2])?.sum(0).eval()?.to_vec::<u64>()?, [0, 1]);
    Ok(())
}

#[test]
#[ignore = "needs 5 GB of memory and minutes"]
fn indices_and_counts_pass_2_to_the_32_on_the_cpu() -> Result<()> {
    indices_and_counts_pass_2_to_the_32(&Device::cpu())
}

#[test]
#[ignore = "needs a GPU"]
fn indices_and_counts_pass_2_to_the_32_on_the_gpu() -> Result<()> {
    indices_and_counts_pass_2_to_the_32(&Device::cuda(0)?)
}

/// The documented order of a sum, for `len` terms from `first` on.
fn tree(first: usize, len: usize, term: &(impl Fn(usize) -> f32 + Sync)) -> f32 {
    let half = len.next_power_of_two() / 2;
    let (left, right) = (|| tree(first, half, term), || tree(first + half, len - half, term));
    let (left, right) = match len {
        1 => return term(first),
        // Spelt out for speed.
        8 => [first, first + 4]
            .map(|at| (term(at) + term(at + 1)) + (term(at + 2) + term(at + 3)))
            .into(),
        ..1_000_000 => (left(), right()),
        _ => rayon::join(left, right),
    };
    left + right
}

fn a_sum_of_more_than_2_to_the_32_terms_follows_the_tree(device: &Device) -> Result<()> {
    let (_turn, mut rng) = (alone(), fastrand::Rng::with_seed(0));
    let [a, b] = [ROWS, COLUMNS].map(|len| Vec::from_iter((0..len).map(|_| rng.f32() - 0.5)));
    let product =
        Tensor::from_slice(&a, [ROWS, 1], device)? * Tensor::from_slice(&b, [COLUMNS], device)?;
    let expected = tree(0, ROWS * COLUMNS, &|at| a[at / COLUMNS] * b[at % COLUMNS]);
    assert_eq!(product.sum(..).eval()?.to_vec::<f32>()?, [expected]);
    Ok(())
}

#[test]
#[ignore = "needs a minute"]
fn a_sum_of_more_than_2_to_the_32_terms_follows_the_tree_on_the_cpu() -> Result<()> {
    a_sum_of_more_than_2_to_the_32_terms_follows_the_tree(&Device::cpu())
}

#[test]
#[ignore = "needs a GPU"]
fn a_sum_of_more_than_2_to_the_32_terms_follows_the_tree_on_the_gpu() -> Result<()> {
    a_sum_of_more_than_2_to_the_32_terms_follows_the_tree(&Device::cuda(0)?)
}

/// Caffe2's Pow narrows its count to 32 bits, and libnd4j's zeta its index to 31.
#[test]
#[ignore = "needs a GPU"]
fn compatible_pow_and_zeta_reach_the_last_element_on_the_gpu() -> Result<()> {
    let (_turn, device) = (alone(), Device::cuda(0)?);
    let all_equal = |x: &Tensor, value: f64| {
        let matches = x.equal(value).cast(DType::U8).eval()?;
        assert_every_element(matches.view(), |_, _| 1)
    };
    let mut x = Tensor::full([ROWS, COLUMNS], 3, DType::F32, &device)?;
    caffe2::Pow::new().exponent(2.0).apply_over_a(&mut x, None)?;
    all_equal(&x, 9.0)?;
    drop(x);

    // zeta(2, 2) = pi^2 / 6 - 1 = 0.644934..., and the nearest f16 is 1321 / 2048.
    let twos = Tensor::full([ROWS / 2, COLUMNS], 2, DType::F16, &device)?;
    all_equal(&libnd4j::zeta(&twos, &twos)?.eval()?, 1321.0 / 2048.0)
}
