//! The shared memory of a whole kernel's block. It panics on a read of an unwritten word, and on two
//! threads' accesses to one word that no barrier orders, unless both are reads or both are atomic.

/// Stands for several warps, or several lanes.
const SEVERAL: u8 = u8::MAX;

/// Who made an access, and when.
#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    /// The barriers of the block, counted from 1, and of the warp, that had been passed.
    pub epoch: u32,
    pub warp_epoch: u32,
    pub warp: u8,
    pub lane: u8,
}

impl Access {
    #[inline(always)]
    fn precedes(self, later: Self) -> bool {
        self.epoch < later.epoch
            || self.warp == later.warp
                && (self.warp_epoch < later.warp_epoch || self.lane == later.lane)
    }

    /// Makes this precede only what both it and `later` do.
    #[inline(always)]
    fn include(&mut self, later: Self) {
        *self = if self.precedes(later) {
            later
        } else {
            Self {
                warp: if self.warp == later.warp { later.warp } else { SEVERAL },
                lane: SEVERAL,
                ..later
            }
        };
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct SharedWord {
    value: u32,
    write: Access,
    reads: Access,
    atomics: Access,
}

impl SharedWord {
    #[inline(always)]
    pub fn load(&mut self, now: Access) -> u32 {
        assert!(self.write.epoch > 0, "shared memory was not written");
        assert!(self.write.precedes(now) && self.atomics.precedes(now), "a shared load races");
        self.reads.include(now);
        self.value
    }

    #[inline(always)]
    pub fn store(&mut self, now: Access, value: u32) {
        let is_ordered =
            self.write.precedes(now) && self.reads.precedes(now) && self.atomics.precedes(now);
        assert!(is_ordered, "a shared store races");
        (self.value, self.write) = (value, now);
    }

    #[inline(always)]
    pub fn add(&mut self, now: Access, term: u32) -> u32 {
        assert!(self.write.epoch > 0, "shared memory was not written");
        assert!(self.write.precedes(now) && self.reads.precedes(now), "a shared atomic races");
        self.atomics.include(now);
        let earlier = self.value;
        self.value = earlier.wrapping_add(term);
        earlier
    }
}
