//! The sort by low bits, which no public call reaches with every number of bits.

use super::sort_by_low_bits;
use crate::backend::gpu::simulator;
use crate::backend::gpu::whole_launch::Array;
use crate::base::memory::address_of;
use crate::job::Action;
use crate::job::operand::Buffer;
use crate::job::plan::{Arguments, PlanBuilder};

fn simulate(keys: &mut [u32], len: usize, bits: u32) -> [Vec<u32>; 2] {
    let mut plan = PlanBuilder { launches: Vec::new(), temporaries: Default::default() };
    let array = Array { buffer: Buffer::Tensor(0), address: 0, width: 4, len: keys.len() };
    sort_by_low_bits(&mut plan, array, len, bits);
    let plan = plan.finish();
    let mut scratch = vec![0u32; plan.scratch_bytes / 4];
    let mut arguments =
        Arguments { scratch: address_of(scratch.as_mut_ptr()), ..Default::default() };
    arguments.tensors.push(address_of(keys.as_mut_ptr()));
    for launch in &plan.launches {
        // SAFETY: the keys and the scratch memory have the sizes that were planned.
        unsafe { simulator::run(launch, &arguments, Action::Run).unwrap() };
    }
    let outputs = &plan.launches.last().unwrap().space.operands;
    [0, 1].map(|output| scratch[outputs[output].address as usize / 4..][..keys.len()].to_vec())
}

#[test]
fn rows_are_sorted_stably_by_their_low_bits_alone() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (rows, len, bits) in [(700, 5, 2), (3, 4096, 17), (2, 4097, 17), (1, 135_000, 3)] {
        let mut keys = Vec::from_iter((0..rows * len).map(|_| rng.u32(..)));
        let [sorted, positions] = simulate(&mut keys, len, bits);
        for (row, keys) in keys.chunks(len).enumerate() {
            let mut expected = Vec::from_iter(0..len as u32);
            expected.sort_by_key(|&position| keys[position as usize] % (1 << bits));
            assert!(positions[row * len..][..len] == expected, "{len} keys of {bits} bits");
            let expected = expected.iter().map(|&position| &keys[position as usize]);
            assert!(expected.eq(&sorted[row * len..][..len]), "{len} keys of {bits} bits");
        }
    }
}
