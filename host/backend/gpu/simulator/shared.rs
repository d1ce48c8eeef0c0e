//! A block's shared memory. It panics on a read of an unwritten byte or one that races with the write,
//! and on a write with no barrier since the byte's last use.

use std::ops::Range;

/// A written byte.
#[derive(Clone, Copy)]
struct Byte {
    value: u8,
    /// The thread that wrote it, and the barriers that the block had passed by then.
    writer: u16,
    epoch: u32,
    /// The same, at its last read or write.
    last_use: u32,
}

pub(super) struct SharedMemory {
    bytes: Vec<Option<Byte>>,
    /// The number of barriers that the block has passed.
    epoch: u32,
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

    pub fn read(&mut self, thread: usize, offset: u32, values: &mut [u8]) {
        for (byte, value) in self.bytes[aligned_range(offset, values.len())].iter_mut().zip(values)
        {
            let byte = byte.as_mut().expect("shared memory was not written");
            assert!(byte.epoch < self.epoch || byte.writer == thread as u16, "a shared load races");
            (*value, byte.last_use) = (byte.value, self.epoch);
        }
    }

    pub fn write(&mut self, thread: usize, offset: u32, values: &[u8]) {
        let bytes = &mut self.bytes[aligned_range(offset, values.len())];
        for (byte, &value) in bytes.iter_mut().zip(values) {
            assert!(byte.is_none_or(|byte| byte.last_use < self.epoch), "a shared store races");
            *byte = Some(Byte {
                value,
                writer: thread as u16,
                epoch: self.epoch,
                last_use: self.epoch,
            });
        }
    }
}
