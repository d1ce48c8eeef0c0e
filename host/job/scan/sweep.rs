//! One pass of a scan, as a back end is given it.

use crate::job::graph::Graph;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sweep {
    /// Scans whole rows.
    Whole,
    /// Within each chunk, merges only into the last element of each block. That leaves every element
    /// with the total of the longest aligned block that it ends.
    Up,
    /// Scans each chunk, and merges in its carries. The graph's last inputs, which no step reads, have
    /// each scan's states of the chunks after an upsweep. The carry for a bit is that of the chunk
    /// before the one whose number has the lower bits cleared.
    Down,
}

impl Graph {
    /// How many values the states of all scans have.
    #[cfg(any(feature = "cuda", feature = "simulator"))]
    pub fn scanned_values(&self) -> usize {
        self.scans().map(|(_, reducer)| reducer.components()).sum()
    }

    /// The index among a downsweep's operands of the carries for the scan that starts at `step`.
    pub fn first_carry(&self, step: usize) -> usize {
        let rest = self.scans().filter(|scan| scan.0 >= step);
        let values: usize = rest.map(|(_, reducer)| reducer.components()).sum();
        self.outputs.len() + self.inputs.len() - values
    }
}
