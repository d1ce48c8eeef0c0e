//! The plans of a thread's calls, so that a loop need not plan them again.

use std::cell::RefCell;
use std::rc::Rc;

use lru::LruCache;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use crate::base::element::Scalar;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::plan::DevicePlan;
use crate::job::AnyJob;
use crate::schedule::call::Call;
use crate::schedule::scalars::Scalars;
use crate::schedule::{Schedule, schedule};

/// The steps that a thread's plans may have in all. The least recently used plans make room.
const CAPACITY: usize = 1 << 17;
/// What a plan counts beside its steps, which leaves room for 2,048 small ones at most.
const SIZE_OF_A_PLAN: usize = 64;

thread_local! {
    static CACHE: RefCell<Cache> =
        RefCell::new(Cache { plans: LruCache::unbounded_with_hasher(FxBuildHasher), size: 0 });
}

struct Cache {
    plans: LruCache<Call, Rc<Planned>, FxBuildHasher>,
    size: usize,
}

pub(super) struct Planned {
    pub plan: DevicePlan,
    /// The dtype and layout of each output.
    pub outputs: Vec<(DType, Layout)>,
    scalars: Scalars,
    size: usize,
}

/// A plan for a call with these scalars, and the table of words that its launches take.
#[inline]
pub(super) fn plan(
    name: &str,
    call: &Call,
    own: &[Scalar],
) -> Result<(Rc<Planned>, SmallVec<[u64; 16]>)> {
    // A thread that is ending has no cache.
    let known = CACHE.try_with(|cache| cache.borrow_mut().plans.get(call).cloned());
    if let Ok(Some(planned)) = known
        && let Some(words) = planned.scalars.evaluate(own)
    {
        return Ok((planned, words));
    }
    let (Schedule { jobs, temporaries, outputs }, scalars) = schedule(name, call, own)?;
    let size = jobs.iter().map(AnyJob::size).sum::<usize>() + SIZE_OF_A_PLAN;
    let words = scalars.evaluate(own).expect("the guards hold for the values that made them");
    let plan = call.processor.plan(jobs, temporaries)?;
    let planned = Rc::new(Planned { plan, outputs, scalars, size });
    _ = CACHE.try_with(|cache| cache.borrow_mut().insert(call.clone(), planned.clone()));
    Ok((planned, words))
}

impl Cache {
    fn insert(&mut self, call: Call, planned: Rc<Planned>) {
        self.size += planned.size;
        self.size -= self.plans.put(call, planned).map_or(0, |replaced| replaced.size);
        while self.size > CAPACITY && self.plans.len() > 1 {
            self.size -= self.plans.pop_lru().map_or(0, |(_, oldest)| oldest.size);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::expr::Expr;
    use crate::expr::key::Key;
    use crate::tensor::Tensor;

    /// The plan that the thread used last, and how many it has.
    fn latest() -> (*const Planned, usize) {
        CACHE.with_borrow(|cache| {
            (Rc::as_ptr(cache.plans.iter().next().unwrap().1), cache.plans.len())
        })
    }

    #[test]
    fn new_scalars_keys_and_addresses_find_the_same_plan() -> Result<()> {
        for device in [Device::cpu(), Device::simulator()] {
            let step = |number: u64| {
                let mut x = Tensor::zeros([8, 8], DType::F32, &device)?;
                let bits = &stridewise_kernels::fill::random::BITS_32;
                let noise = Expr::source(bits, Key::new(1, number), 0, Layout::row_major(&[8])?);
                x.update(|x| {
                    let value = x.softmax(1).pow(number as f64 + 4.5) * number + &noise;
                    &value + &value.gradients_from(noise, [x])[0]
                })?;
                Ok((latest(), x))
            };
            let steps = (0..20).map(step).collect::<Result<Vec<_>>>()?;
            assert!(steps.iter().all(|(plan, _)| *plan == steps[0].0));
        }
        Ok(())
    }

    #[test]
    fn the_least_recently_used_plan_makes_room() -> Result<()> {
        let zeros = |len: usize| Tensor::zeros([len], DType::U8, &Device::cpu()).map(|_| latest());
        let (often, _) = zeros(1)?;
        for len in 2..3 * CAPACITY / SIZE_OF_A_PLAN {
            assert!(zeros(len)?.1 <= CAPACITY / SIZE_OF_A_PLAN);
            assert_eq!(zeros(1)?.0, often);
        }
        Ok(())
    }
}
