//! All that MPI does: it moves the parts of running sums, through host memory.

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Root};
use stridewise::{Device, Result, RunningSum, Tensor};

/// The sum of all ranks' shares, on every rank. Its terms are f32, and each rank's follow the rank's before.
pub fn sum_of_shares(
    world: &SimpleCommunicator,
    own: &RunningSum,
    shape: &[usize],
    device: &Device,
) -> Result<RunningSum> {
    let mut whole = RunningSum::new();
    for rank in 0..world.size() {
        let sender = world.process_at_rank(rank);
        let (mut parts, mut len) =
            (own.parts().filter(|_| rank == world.rank()), own.parts().len());
        sender.broadcast_into(&mut len);
        for _ in 0..len {
            let (mut count, mut values) = match parts.next() {
                Some((count, part)) => (count, part.to_vec()?),
                None => (0, vec![0f32; shape.iter().product()]),
            };
            sender.broadcast_into(&mut count);
            sender.broadcast_into(&mut values[..]);
            whole.add_part(count, &Tensor::from_slice(&values, shape, device)?)?;
        }
    }
    Ok(whole)
}
