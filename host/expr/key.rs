//! The keys of random operands.

use stridewise_kernels::source::Settings;

use super::node::Ticket;

/// Names one endless array of random bits. Take a new one from a [`Generator`](crate::Generator)
/// for each fill, or in a program from [`Slots::key`](crate::Slots::key).
///
/// Using a key again repeats the values, which is how a dropout mask is made again for the backward
/// pass. Different kinds of fill with one key are not independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Seeded { seed: u64, place: u64 },
    Slot { ticket: Ticket, place: usize },
}

impl Key {
    pub(crate) fn new(seed: u64, place: u64) -> Self {
        Self(Kind::Seeded { seed, place })
    }

    /// Stands for a key that the program with this ticket gets in each run.
    pub(crate) fn slot(ticket: Ticket, place: usize) -> Self {
        Self(Kind::Slot { ticket, place })
    }

    pub(crate) fn draw(self, parameter: u64) -> Draw {
        Draw { key: self, parameter }
    }
}

/// A key, and the one parameter of a source's distribution.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Draw {
    key: Key,
    parameter: u64,
}

impl Draw {
    /// The kernel's arguments, unless the key is a slot.
    pub fn settings(self) -> Option<Settings> {
        let Kind::Seeded { seed, place } = self.key.0 else { return None };
        Some([seed, place, self.parameter])
    }

    /// The same, with one of `keys` in place of a slot of the program that has `owner` as ticket.
    pub fn filled(self, owner: Option<Ticket>, keys: &[Key]) -> Self {
        match self.key.0 {
            Kind::Slot { ticket, place } if Some(ticket) == owner => {
                keys[place].draw(self.parameter)
            }
            _ => self,
        }
    }
}
