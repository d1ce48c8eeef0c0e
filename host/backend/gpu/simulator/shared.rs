//! A block's shared memory, which panics on a read of an unwritten byte and on any race.

use std::ops::Range;

/// Who last used a byte, and after how many barriers.
#[derive(Clone, Copy, PartialEq)]
struct Use {
    thread: u16,
    epoch: u16,
}

impl Use {
    /// Stands for several readers. No thread is ordered with all of those.
    const OTHER: u16 = u16::MAX;

    fn precedes(self, later: Self) -> bool {
        self.epoch < later.epoch || self == later
    }
}

#[derive(Clone, Copy, Default)]
struct Byte {
    value: u8,
    write: Option<Use>,
    read: Option<Use>,
}

pub(super) struct SharedMemory {
    bytes: Vec<Byte>,
    /// The number of barriers that the block has passed.
    epoch: u16,
}

impl SharedMemory {
    pub fn new(bytes: usize) -> Self {
        Self { bytes: vec![Byte::default(); bytes], epoch: 0 }
    }

    /// Makes way for another block.
    pub fn clear(&mut self) {
        self.bytes.fill(Byte::default());
        self.epoch = 0;
    }

    pub fn pass_barrier(&mut self) {
        self.epoch += 1;
    }

    fn access(&self, thread: usize, offset: u32, len: usize) -> (Use, Range<usize>) {
        let start = offset as usize;
        assert!(start.is_multiple_of(len), "an access to shared memory is misaligned");
        (Use { thread: thread as u16, epoch: self.epoch }, start..start + len)
    }

    pub fn read(&mut self, thread: usize, offset: u32, values: &mut [u8]) {
        let (now, range) = self.access(thread, offset, values.len());
        for (byte, value) in self.bytes[range].iter_mut().zip(values) {
            let write = byte.write.expect("shared memory was not written");
            assert!(write.precedes(now), "a shared load races");
            let is_alone = byte.read.is_none_or(|read| read.precedes(now));
            byte.read = Some(if is_alone { now } else { Use { thread: Use::OTHER, ..now } });
            *value = byte.value;
        }
    }

    pub fn write(&mut self, thread: usize, offset: u32, values: &[u8]) {
        let (now, range) = self.access(thread, offset, values.len());
        for (byte, &value) in self.bytes[range].iter_mut().zip(values) {
            assert!(byte.write.is_none(), "shared memory was written twice");
            let mut uses = [byte.write, byte.read].into_iter().flatten();
            assert!(uses.all(|earlier| earlier.precedes(now)), "a shared store races");
            (byte.value, byte.write) = (value, Some(now));
        }
    }
}
