//! Puts a result into candle's autograd.
//!
//! candle's custom operations take at most three tensors. So the result ends a chain of links, each
//! of which joins a dummy scalar to one input. Going backward, the last link computes every input's
//! gradient in one call, and each link hands on its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::{array, iter};

use candle_core::op::BackpropOp;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp2, Layout, Result, Shape, Storage, Tensor, bail,
};
use stridewise::Expr;

use crate::memory::{Computed, Loans, Operand, Wanted, evaluate};
use crate::site::Site;
use crate::support::{TryAll, lock};

/// `N` is how many gradients one call computes: as many as the closure had inputs. Each further
/// derivative adds an operand, and so may take a second call.
struct Chain<const N: usize> {
    /// The expression that the forward pass ran.
    value: Expr<'static>,
    /// All that `value` reads.
    operands: Vec<Operand>,
    /// The places of the operands that get a gradient.
    tracked: Vec<usize>,
    /// Gradients that their links have yet to hand on. Each thread may go backward on its own.
    waiting: Mutex<HashMap<(ThreadId, usize), Tensor>>,
}

struct Link<const N: usize> {
    chain: Arc<Chain<N>>,
    place: usize,
    /// Until candle asks for it. Only the last link's has a meaning.
    result: Mutex<Option<Computed>>,
}

fn untracked((storage, shape): Computed) -> Tensor {
    Tensor::from_storage(storage, shape, BackpropOp::none(), false)
}

pub fn is_tracked(tensor: &Tensor) -> bool {
    tensor.track_op() && tensor.dtype().is_float()
}

/// The tensor of `result`, which `value` gave. `operands` must include all that `value` reads.
pub fn attach<const N: usize>(
    site: &Site,
    result: Computed,
    value: Expr<'static>,
    operands: &[Operand],
) -> Result<Tensor> {
    if !result.0.dtype().is_float() || !operands.iter().any(|one| is_tracked(&one.tensor)) {
        return Ok(untracked(result));
    }
    let operands =
        Vec::from_iter(operands.iter().filter(|one| value.depends_on(&one.expr)).cloned());
    let tracked =
        Vec::from_iter((0..operands.len()).filter(|&place| is_tracked(&operands[place].tensor)));
    let Some(&last) = tracked.last() else { return Ok(untracked(result)) };
    let chain = Arc::new(Chain::<N> { value, operands, tracked, waiting: Mutex::default() });
    let mut result = Some(result);
    let dummy = || site.allocate(&().into(), candle_core::DType::F32).map(|one| (one, ().into()));
    chain.tracked.iter().try_fold(untracked(dummy()?), |earlier, &place| {
        let result = Mutex::new(Some(result.take_if(|_| place == last).map_or_else(dummy, Ok)?));
        earlier
            .apply_op2(&chain.operands[place].tensor, Link { chain: chain.clone(), place, result })
    })
}

impl<const N: usize> Chain<N> {
    /// Leaves each gradient waiting, itself attached so that it can be derived again.
    fn derive(&self, incoming: &Tensor) -> Result<()> {
        let site = Site::of(&[&self.operands[0].tensor, incoming])?;
        let loans = Loans::new(self.operands.iter().map(|one| &one.tensor).chain([incoming]));
        let (mut operands, guards) = loans.operands(&site)?;
        for (now, before) in iter::zip(&mut operands, &self.operands) {
            if now.vector != before.vector {
                bail!(
                    "fuse: an in-place operation replaced an input's storage after the forward pass"
                );
            }
            now.expr = before.expr.clone();
        }
        let incoming = &operands[self.operands.len()].expr;
        let mut results = Vec::new();
        for places in self.tracked.chunks(N) {
            let by = array::from_fn(|nth| &operands[*places.get(nth).unwrap_or(&places[0])].expr);
            let gradients: [_; N] = self.value.gradients_from(incoming, by);
            let wanted: [_; N] = array::from_fn(|nth| match places.get(nth) {
                Some(_) => Wanted::new(gradients[nth].clone()),
                None => Ok(Wanted::nothing()),
            });
            results.extend(
                places.iter().zip(iter::zip(evaluate(&site, wanted.try_all()?)?, gradients)),
            );
        }
        drop(guards);
        drop(loans);
        for (&place, (result, gradient)) in results {
            let gradient = attach::<N>(&site, result, gradient, &operands)?;
            lock(&self.waiting).insert((thread::current().id(), place), gradient);
        }
        Ok(())
    }
}

impl<const N: usize> CustomOp2 for Link<N> {
    fn name(&self) -> &'static str {
        "fuse"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        match lock(&self.result).take() {
            Some((Storage::Cpu(storage), shape)) => Ok((storage, shape)),
            _ => bail!("fuse: a link runs once, on its inputs' device"),
        }
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        match lock(&self.result).take() {
            Some((Storage::Cuda(storage), shape)) => Ok((storage, shape)),
            _ => bail!("fuse: a link runs once, on its inputs' device"),
        }
    }

    fn bwd(
        &self,
        earlier: &Tensor,
        _: &Tensor,
        _: &Tensor,
        incoming: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        if self.chain.tracked.last() == Some(&self.place) {
            self.chain.derive(incoming)?;
        }
        let own = lock(&self.chain.waiting).remove(&(thread::current().id(), self.place));
        Ok((Some(earlier.zeros_like()?), own))
    }
}
