//! A block's shared memory, in which each byte is written once and then read. It panics on any other
//! use, and on a read that races with the write.

use std::ops::Range;

/// A written byte.
#[derive(Clone, Copy)]
struct Byte {
    value: u8,
    /// The thread that wrote it, and the barriers that the block had passed by then.
    writer: u16,
    epoch: u16,
}

pub(super) struct SharedMemory {
    bytes: Vec<Option<Byte>>,
    /// The number of barriers that the block has passed.
    epoch: u16,
}

fn aligned_range(offset: u32, len: usize) -> Range<usize> {
    let start = offset as usize;
    assert!(start.is_multiple_of(len), "an access to shared memory is misaligned");
    start..start + len
}

impl SharedMemory {
    pub fn new(bytes: usize) -> Self {
        Self { bytes: vec![None; bytes], epoch: 0 }
    }

    /// Makes way for another block.
    pub fn clear(&mut self) {
        self.bytes.fill(None);
        self.epoch = 0;
    }

    pub fn pass_barrier(&mut self) {
        self.epoch += 1;
    }

    pub fn read(&self, thread: usize, offset: u32, values: &mut [u8]) {
        for (byte, value) in self.bytes[aligned_range(offset, values.len())].iter().zip(values) {
            let byte = byte.expect("shared memory was not written");
            assert!(byte.epoch < self.epoch || byte.writer == thread as u16, "a shared load races");
            *value = byte.value;
        }
    }

    pub fn write(&mut self, thread: usize, offset: u32, values: &[u8]) {
        let bytes = &mut self.bytes[aligned_range(offset, values.len())];
        for (byte, &value) in bytes.iter_mut().zip(values) {
            assert!(byte.is_none(), "shared memory was written twice");
            *byte = Some(Byte { value, writer: thread as u16, epoch: self.epoch });
        }
    }
}
