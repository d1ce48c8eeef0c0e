//! A dense layer: `cudarc` owns the context, the stream and the memory, cuBLAS multiplies, and
//! stridewise adds the bias and applies ReLU in place. Nothing is copied or waited for in between.

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::driver::{CudaContext, DevicePtrMut};
use stridewise::{DType, Tensor, ViewMut, cuda};

const N: usize = 256;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    // Small integers, so that the product is exact.
    let matrix = |period: usize| (0..N * N).map(|i| (i % period) as f32 - 3.0).collect::<Vec<_>>();
    let (a, b, bias) = (matrix(7), matrix(5), matrix(11)[..N].to_vec());
    let (a_on_gpu, b_on_gpu) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut product = stream.alloc_zeros::<f32>(N * N)?;

    // SAFETY: the context and the stream were declared first, so they are dropped last.
    let device =
        unsafe { cuda::device_from_raw(context.cu_ctx().cast(), stream.cu_stream().cast())? };
    let bias_on_gpu = Tensor::from_slice(&bias, [N], &device)?;

    let (n, transa, transb) = (N as i32, CUBLAS_OP_N, CUBLAS_OP_N);
    let config =
        GemmConfig { transa, transb, m: n, n, k: n, alpha: 1.0, lda: n, ldb: n, beta: 0.0, ldc: n };
    let blas = CudaBlas::new(stream.clone())?;
    // SAFETY: all three matrices are N by N.
    unsafe { blas.gemm(config, &a_on_gpu, &b_on_gpu, &mut product)? };
    {
        let (address, _in_use) = product.device_ptr_mut(&stream);
        // SAFETY: the slice holds N by N f32, by columns as cuBLAS writes them. It is borrowed
        // exclusively, and all other work on it is on the device's stream.
        let mut layer = unsafe {
            ViewMut::from_raw_parts(address, DType::F32, [N, N], [1, N as isize], &device)?
        };
        layer.update(|y| (y + &bias_on_gpu).maximum(0.0))?;
    }

    for (place, found) in stream.clone_dtoh(&product)?.into_iter().enumerate() {
        let (row, column) = (place % N, place / N);
        let dot: f32 = (0..N).map(|k| a[k * N + row] * b[column * N + k]).sum();
        assert_eq!(found, (dot + bias[column]).max(0.0), "row {row}, column {column}");
    }
    println!("beside cudarc and cuBLAS on {}: {} results are right", device.name(), N * N);
    Ok(())
}
