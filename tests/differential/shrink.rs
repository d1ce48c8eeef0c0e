//! Makes a failing case smaller, for as long as it still fails.

use std::collections::BTreeSet;
use std::mem::discriminant;

use stridewise::Device;

use crate::case::{Buffer, Call, Case, Step};
use crate::check::{Failure, Kind, failure};
use crate::data::Data;
use crate::placement::{Cut, Placement};

/// On a GPU, most attempts compile a kernel.
const MAX_ATTEMPTS: usize = 200;

pub fn shrink(mut case: Case, mut found: Failure, device: &Device) -> (Case, Failure) {
    let (mut attempts, mut has_shrunk) = (0, true);
    while std::mem::take(&mut has_shrunk) {
        for simpler in [fewer_outputs, fewer_steps, plainer_memory, smaller_shapes] {
            let mut next = 0;
            while let Some(candidate) = simpler(&case, found.kind).into_iter().nth(next) {
                attempts += 1;
                if attempts > MAX_ATTEMPTS {
                    return (case, found);
                }
                let candidate = candidate.pruned();
                // A candidate that is no longer valid fails too, but in another way.
                match failure(&candidate, device) {
                    Some(same) if discriminant(&same.kind) == discriminant(&found.kind) => {
                        (case, found, has_shrunk) = (candidate, same, true);
                    }
                    _ => next += 1,
                }
            }
        }
    }
    (case, found)
}

fn changed(case: &Case, change: impl FnOnce(&mut Case)) -> Case {
    let mut case = case.clone();
    change(&mut case);
    case
}

/// The old values of the other outputs become inputs.
pub fn with_outputs(case: &Case, is_kept: impl Fn(usize) -> bool) -> Case {
    let kept = Vec::from_iter((0..case.outputs.len()).filter(|&output| is_kept(output)));
    changed(case, |new| {
        new.outputs = kept.iter().map(|&output| case.outputs[output].clone()).collect();
        for node in &mut new.nodes {
            if let Step::Old(output) = node.step {
                let input = || Step::Input(case.outputs[output].buffer.clone());
                node.step = kept.binary_search(&output).map_or_else(|_| input(), Step::Old);
            }
        }
    })
}

fn fewer_outputs(case: &Case, kind: Kind) -> Vec<Case> {
    let mut cases = Vec::new();
    if case.outputs.len() > 1 {
        if let Kind::Wrong(wrong) = kind {
            cases.push(with_outputs(case, |output| output == wrong));
        }
        let without = |dropped| with_outputs(case, |output| output != dropped);
        cases.extend((0..case.outputs.len()).map(without));
    }
    cases
}

fn fewer_steps(case: &Case, _: Kind) -> Vec<Case> {
    let mut cases = Vec::new();
    for (number, node) in case.nodes.iter().enumerate().rev() {
        for operand in BTreeSet::from_iter(node.step.operands()) {
            let (dtype, shape) = (case.nodes[operand].dtype, &case.nodes[operand].shape);
            if (dtype, shape) == (node.dtype, &node.shape) {
                let skip = |used| if used == number { operand } else { used };
                cases.push(changed(case, |case| case.renumber(skip)));
            } else if let Some(output) = case.outputs.iter().position(|out| out.node == number)
                && !case.nodes.iter().any(|node| matches!(node.step, Step::Old(o) if o == output))
            {
                cases.push(changed(case, |case| {
                    let output = &mut case.outputs[output];
                    (output.node, output.dtype, output.shape) = (operand, dtype, shape.clone());
                    output.buffer.placement = Placement::dense(shape.len());
                }));
            }
        }
        if !matches!(node.step, Step::Input(_)) {
            let placement = Placement::dense(node.shape.len());
            let input = Step::Input(Buffer { placement, data: Data::Random(number as u64) });
            cases.push(changed(case, |case| case.nodes[number].step = input));
        }
    }
    cases
}

fn placements(case: &mut Case) -> Vec<&mut Placement> {
    let inputs = case.nodes.iter_mut().filter_map(|node| match &mut node.step {
        Step::Input(buffer) => Some(buffer),
        _ => None,
    });
    let outputs = case.outputs.iter_mut().map(|output| &mut output.buffer);
    inputs.chain(outputs).map(|buffer| &mut buffer.placement).collect()
}

fn plainer_memory(case: &Case, _: Kind) -> Vec<Case> {
    let mut cases = Vec::new();
    if case.outputs.len() == 1 && matches!(case.call, Call::Update | Call::Program) {
        let reads_old = case.nodes.iter().any(|node| matches!(node.step, Step::Old(_)));
        cases.extend((!reads_old).then(|| changed(case, |case| case.call = Call::Assign)));
    }
    for (number, old) in placements(&mut case.clone()).into_iter().enumerate() {
        let dense = Placement::dense(old.order.len());
        let plainer = [
            dense.clone(),
            Placement { offset: 0, ..old.clone() },
            Placement { order: dense.order, ..old.clone() },
            Placement { cuts: vec![Cut::WHOLE; old.cuts.len()], ..old.clone() },
        ];
        for new in plainer.into_iter().filter(|new| new != old) {
            cases.push(changed(case, |case| *placements(case)[number] = new));
        }
    }
    cases
}

/// Equal sizes change together, so shapes that fitted each other still do.
fn smaller_shapes(case: &Case, _: Kind) -> Vec<Case> {
    fn sizes(case: &mut Case) -> impl Iterator<Item = &mut usize> {
        let outputs = case.outputs.iter_mut().flat_map(|output| &mut output.shape);
        case.nodes.iter_mut().flat_map(|node| &mut node.shape).chain(outputs)
    }
    let mut cases = Vec::new();
    for old in BTreeSet::from_iter(sizes(&mut case.clone()).map(|size| *size)) {
        let smaller = BTreeSet::from([1, old / 2, old / 32 * 16, old * 3 / 4]);
        for &new in smaller.range(1..old) {
            cases.push(changed(case, |case| {
                sizes(case).filter(|size| **size == old).for_each(|size| *size = new)
            }));
        }
    }
    cases
}
