//! Puts a result into candle's autograd.
//!
//! candle's custom operations take at most three tensors. So the result ends a chain of links, each
//! of which joins a dummy scalar to one input. Going backward, the last link computes every input's
//! gradient in one call, and each link hands on its own.

use std::collections::HashMap;
use std::iter;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use candle_core::op::BackpropOp;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, CustomOp2, Layout, Result, Shape, Storage, Tensor, bail,
};
use stridewise::Expr;

use crate::memory::{Computed, Loans, Operand, evaluate};
use crate::site::Site;
use crate::support::lock;
use crate::watch::Watch;

struct Chain {
    /// The expression that the forward pass ran.
    value: Expr<'static>,
    /// All that `value` reads.
    operands: Vec<Operand>,
    /// One for each operand.
    watches: Vec<Watch>,
    /// The places of the operands that get a gradient.
    tracked: Vec<usize>,
    /// Gradients that their links have yet to hand on. Each thread may go backward on its own.
    waiting: Mutex<HashMap<(ThreadId, usize), Tensor>>,
}

struct Link {
    chain: Arc<Chain>,
    place: usize,
    /// Only the last link's has a meaning.
    result: Ready,
}

/// An operation without a gradient, which candle's backward pass refuses by this name.
struct Refusal(&'static str, Ready);

/// An operation's result, until candle asks for it.
struct Ready(Mutex<Option<Computed>>);

impl Ready {
    fn on_cpu(&self) -> Result<(CpuStorage, Shape)> {
        match lock(&self.0).take() {
            Some((Storage::Cpu(storage), shape)) => Ok((storage, shape)),
            _ => bail!("fuse: a link runs once, on its inputs' device"),
        }
    }

    fn on_cuda(&self) -> Result<(CudaStorage, Shape)> {
        match lock(&self.0).take() {
            Some((Storage::Cuda(storage), shape)) => Ok((storage, shape)),
            _ => bail!("fuse: a link runs once, on its inputs' device"),
        }
    }
}

pub fn untracked((storage, shape): Computed) -> Tensor {
    Tensor::from_storage(storage, shape, BackpropOp::none(), false)
}

pub fn is_tracked(tensor: &Tensor) -> bool {
    tensor.track_op() && tensor.dtype().is_float()
}

/// The tensor of `result`, which `value` gave. `operands` must include all that `value` reads.
pub fn attach(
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
    let watches = operands.iter().map(|one| Watch::new(one.key)).collect();
    let chain = Arc::new(Chain { value, operands, watches, tracked, waiting: Mutex::default() });
    let mut result = Some(result);
    let dummy = || site.allocate(&().into(), candle_core::DType::F32).map(|one| (one, ().into()));
    chain.tracked.iter().try_fold(untracked(dummy()?), |earlier, &place| {
        let result = result.take_if(|_| place == last).map_or_else(dummy, Ok)?;
        let result = Ready(Some(result).into());
        earlier
            .apply_op2(&chain.operands[place].tensor, Link { chain: chain.clone(), place, result })
    })
}

/// The tensor of `result`, through which a backward pass to `tracked` fails, and so loses no gradient.
pub fn attach_refusal(name: &'static str, result: Computed, tracked: &Tensor) -> Result<Tensor> {
    tracked.apply_op1(Refusal(name, Ready(Some(result).into())))
}

impl Chain {
    /// Leaves each gradient waiting, itself attached so that it can be derived again.
    fn derive(&self, incoming: &Tensor) -> Result<()> {
        let site = Site::of("fuse", &[&self.operands[0].tensor, incoming])?;
        let loans = Loans::new(self.operands.iter().map(|one| &one.tensor).chain([incoming]));
        let (mut operands, guards) = loans.operands(&site)?;
        if self.watches.iter().any(Watch::is_written) {
            bail!("fuse: an input was updated after the forward pass; go backward first");
        }
        for (now, before) in iter::zip(&mut operands, &self.operands) {
            if now.vector != before.vector {
                bail!(
                    "fuse: an in-place operation replaced an input's storage after the forward pass"
                );
            }
            now.expr = before.expr.clone();
        }
        let incoming = &operands[self.operands.len()].expr;
        let by = Vec::from_iter(self.tracked.iter().map(|&place| &operands[place].expr));
        let gradients = self.value.gradients_from(incoming, by);
        let results = evaluate(&site, &gradients)?;
        drop(guards);
        drop(loans);
        for (&place, (result, gradient)) in iter::zip(&self.tracked, iter::zip(results, gradients))
        {
            let gradient = attach(&site, result, gradient, &operands)?;
            lock(&self.waiting).insert((thread::current().id(), place), gradient);
        }
        Ok(())
    }
}

impl CustomOp2 for Link {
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
        self.result.on_cpu()
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        self.result.on_cuda()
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
        Ok((earlier.track_op().then(|| earlier.zeros_like()).transpose()?, own))
    }
}

impl CustomOp1 for Refusal {
    fn name(&self) -> &'static str {
        self.0
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        self.1.on_cpu()
    }

    fn cuda_fwd(&self, _: &CudaStorage, _: &Layout) -> Result<(CudaStorage, Shape)> {
        self.1.on_cuda()
    }
}
