//! Locks any number of candle's tensors, some for writing, and lends them as views.
//!
//! candle gives out a write lock only for the length of a callback, so the locks nest: one level of
//! recursion for each storage. They are taken in the order of their keys, which rules out a deadlock.

use std::cell::RefCell;
use std::iter;

use candle_core::layout::LayoutRelation;
use candle_core::{CpuStorage, CudaStorage, InplaceOp1, Layout, Result, Tensor, bail};
use stridewise::{View, ViewMut};

use crate::memory::{dtype_of, storage_key, view_of};
use crate::site::{Site, Writable};
use crate::vector::Vector;
use crate::watch::note_write;

/// What planning a call and compiling its kernel may need of the stack, below the deepest lock.
const STACK_BYTES: usize = 1 << 20;

/// One of a call's tensors.
struct Use<'a> {
    key: usize,
    /// Among the targets and then the inputs.
    place: usize,
    is_target: bool,
    tensor: &'a Tensor,
}

/// Runs `work` while nothing else can reach the targets or write the inputs. Refuses a target that may
/// share an element with any tensor, or repeats its own.
pub fn with_views<T>(
    name: &'static str,
    targets: &[&Tensor],
    inputs: &[&Tensor],
    work: impl for<'a> FnOnce(Vec<ViewMut<'a>>, Vec<View<'a>>) -> Result<T>,
) -> Result<T> {
    let tensors = [targets, inputs].concat();
    let (site, mut vectors, mut uses) = (Site::of(name, &tensors)?, Vec::new(), Vec::new());
    for (place, &tensor) in tensors.iter().enumerate() {
        vectors.push((0, 0, dtype_of(tensor)?));
        // An empty tensor needs no lock, and candle takes its strides of 0 for repeated elements.
        if tensor.elem_count() > 0 {
            uses.push(Use {
                key: storage_key(tensor),
                place,
                is_target: place < targets.len(),
                tensor,
            });
        }
    }
    uses.sort_unstable_by_key(|one| (one.key, one.place));
    let storages = Vec::from_iter(uses.chunk_by(|one, other| one.key == other.key));
    storages.iter().try_for_each(|uses| check_apart(name, uses))?;

    let (mut work, mut outcome) = (Some(work), None);
    locked(&site, &storages, &mut vectors, &mut |vectors| {
        let (written, read) = vectors.split_at(targets.len());
        // SAFETY: each storage is locked as its views need, and `work` cannot keep them. A target shares
        // no element with another view, nor repeats one.
        let (written, read) = unsafe {
            let written =
                iter::zip(written, targets).map(|(&at, one)| view_of(&site, at, one.layout()));
            let read = iter::zip(read, inputs).map(|(&at, one)| view_of(&site, at, one.layout()));
            (written.collect::<Result<_>>()?, read.collect::<Result<_>>()?)
        };
        outcome = work.take().map(|work| work(written, read)).transpose()?;
        Ok(())
    })?;
    Ok(outcome.expect("the deepest level is reached once"))
}

/// `uses` are those of one storage, with the targets first.
fn check_apart(name: &str, uses: &[Use<'_>]) -> Result<()> {
    for (nth, target) in uses.iter().enumerate().take_while(|(_, one)| one.is_target) {
        let (layout, shape) = (target.tensor.layout(), target.tensor.shape());
        if layout.has_internal_overlap() {
            bail!("{name}: a target of shape {shape:?} repeats its elements, as a broadcast does");
        }
        let is_apart = |other: &Use<'_>| {
            matches!(layout.relation(other.tensor.layout()), LayoutRelation::Disjoint)
        };
        if !uses[nth + 1..].iter().all(is_apart) {
            bail!(
                "{name}: a target of shape {shape:?} may share elements with another target or an input; \
                 pass the tensor once, and take its parts in the closure"
            );
        }
    }
    Ok(())
}

/// Locks each of `storages`, and runs `work` on the vector of each tensor.
fn locked(
    site: &Site,
    storages: &[&[Use<'_>]],
    vectors: &mut [Vector],
    work: &mut dyn FnMut(&[Vector]) -> Result<()>,
) -> Result<()> {
    let [uses, rest @ ..] = storages else { return work(vectors) };
    let mut go_on = |vector| {
        uses.iter().for_each(|one| vectors[one.place] = vector);
        stacker::maybe_grow(STACK_BYTES, 8 * STACK_BYTES, || locked(site, rest, vectors, work))
    };
    let Use { key, is_target, tensor, .. } = uses[0];
    if !is_target {
        let (storage, _) = tensor.storage_and_layout();
        let (vector, _guard) = site.read(&storage)?;
        return go_on(vector);
    }
    tensor.inplace_op1(&Callback(RefCell::new(&mut |storage: Writable<'_>| {
        let (vector, _guard) = site.write(storage)?;
        go_on(vector).inspect(|()| note_write(key))
    })))
}

type Write<'a> = &'a mut dyn FnMut(Writable<'_>) -> Result<()>;

struct Callback<'a>(RefCell<Write<'a>>);

impl InplaceOp1 for Callback<'_> {
    fn name(&self) -> &'static str {
        "update"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> Result<()> {
        self.0.borrow_mut()(Writable::Cpu(storage))
    }

    fn cuda_fwd(&self, storage: &mut CudaStorage, _: &Layout) -> Result<()> {
        self.0.borrow_mut()(Writable::Cuda(storage))
    }
}
