//! What a program with `cuda` sees on a machine without a driver.

use stridewise::cuda::cust;
use stridewise::{Device, ErrorKind};

fn main() {
    let error = cust::quick_init().expect_err("there is no driver");
    assert!(error.to_string().contains("driver is missing"), "{error}");

    assert_eq!((Device::best(), Device::cuda_count()), (Device::cpu(), 0));
    let error = Device::cuda(0).expect_err("there is no driver");
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.to_string().contains("driver is missing"), "{error}");
}
