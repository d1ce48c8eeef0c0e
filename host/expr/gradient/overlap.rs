//! Finds whether two regions share an element, exactly.
//!
//! Counted from one region's lowest address and from the other's highest, a shared element is a
//! solution of `sum(step * count) = distance`, where each axis of either bounds one count.

use rustc_hash::FxHashSet;

use crate::device::region::Region;

/// Adds `step`, from 0 to `most` times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Term {
    step: u64,
    most: u64,
}

/// Whether some byte belongs to an element of both.
pub(super) fn share_an_element(a: &Region, b: &Region) -> bool {
    if a.device != b.device || a.bytes() == 0 || b.bytes() == 0 {
        return false;
    }
    let (of_a, of_b) = (a.extent(), b.extent());
    if of_a.start >= of_b.end || of_b.start >= of_a.end {
        return false;
    }
    let mut search = Search::new(terms(a).chain(terms(b)).collect());
    // The bytes within the two elements take up the rest of the distance.
    let (distance, slack) = (of_b.end - 1 - of_a.start, a.dtype.size() + b.dtype.size() - 2);
    (distance.saturating_sub(slack as u64)..=distance).any(|sum| search.reaches(0, sum))
}

fn terms(region: &Region) -> impl Iterator<Item = Term> {
    let (size, layout) = (region.dtype.size() as u64, &region.layout);
    let axes = layout.strides.iter().zip(&layout.shape);
    axes.filter(|&(&stride, &len)| stride != 0 && len > 1).map(move |(stride, &len)| Term {
        step: stride.unsigned_abs() as u64 * size,
        most: len as u64 - 1,
    })
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Tries the counts of the longest step first, since the others' reach leaves few of them.
struct Search {
    /// From the longest step to the shortest.
    terms: Vec<Term>,
    /// The first term and the sum of each search that has been made.
    tried: FxHashSet<(usize, u64)>,
}

impl Search {
    fn new(mut given: Vec<Term>) -> Self {
        given.sort_unstable();
        let mut terms = Vec::<Term>::new();
        for Term { step, most } in given {
            // A shorter step that fills the gaps between these makes one term with them.
            let fills_gaps = |term: &&mut Term| {
                step.is_multiple_of(term.step) && step / term.step <= term.most + 1
            };
            match terms.iter_mut().find(fills_gaps) {
                Some(shorter) => shorter.most += step / shorter.step * most,
                None => terms.push(Term { step, most }),
            }
        }
        terms.reverse();
        Self { terms, tried: FxHashSet::default() }
    }

    /// Whether the terms from `first` on can add up to `sum`.
    fn reaches(&mut self, first: usize, sum: u64) -> bool {
        let [Term { step, most }, ref rest @ ..] = self.terms[first..] else { return sum == 0 };
        let divisor = rest.iter().fold(step, |divisor, term| gcd(divisor, term.step));
        let reach: u64 = rest.iter().map(|term| term.step * term.most).sum();
        let mut counts = sum.saturating_sub(reach).div_ceil(step)..=most.min(sum / step);
        sum.is_multiple_of(divisor)
            && self.tried.insert((first, sum))
            && counts.any(|count| self.reaches(first + 1, sum - count * step))
    }
}
