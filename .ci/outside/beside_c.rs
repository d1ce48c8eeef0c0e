//! C code that links the driver, and stridewise, reach the same one: that of old_driver.c.

use stridewise::Device;

unsafe extern "C" {
    safe fn version_plus_novelty() -> i32;
}

fn main() {
    assert_eq!(version_plus_novelty(), 10_020 + 7);
    let message = Device::cuda(0).expect_err("the driver is too old").to_string();
    assert!(["too old", "10.2", "11.2"].iter().all(|word| message.contains(word)), "{message}");
    assert_eq!((Device::best(), Device::cuda_count()), (Device::cpu(), 0));
}
