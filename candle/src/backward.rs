//! Puts a result into candle's autograd.
//!
//! candle's custom operations take at most three tensors. So the result ends a chain of links, each
//! of which joins a dummy scalar to one input. Going backward, the last link computes every input's
//! gradient in one call, and each link hands on its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use candle_core::op::BackpropOp;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp2, Error, Layout, Result, Shape, Storage, Tensor, bail,
};
use stridewise::{DType, Expr};

use crate::memory::{Computed, Loans, Wanted, evaluate};
use crate::site::Site;
use crate::{TryAll, lock};

type Formula<const N: usize> = dyn for<'a> Fn([Expr<'a>; N]) -> Expr<'a> + Send + Sync;

struct Chain<const N: usize> {
    inputs: [Tensor; N],
    /// The places of the inputs that get a gradient.
    tracked: Vec<usize>,
    formula: Box<Formula<N>>,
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

/// The tensor of `result`, which `formula` gave for `inputs`.
pub fn attach<const N: usize>(
    site: &Site,
    result: Computed,
    inputs: [&Tensor; N],
    formula: impl for<'a> Fn([Expr<'a>; N]) -> Expr<'a> + Send + Sync + 'static,
) -> Result<Tensor> {
    let is_tracked = |&place: &usize| inputs[place].track_op() && inputs[place].dtype().is_float();
    let tracked = Vec::from_iter((0..N).filter(is_tracked));
    let Some(&last) = tracked.last().filter(|_| result.0.dtype().is_float()) else {
        return Ok(untracked(result));
    };
    let (formula, waiting) = (Box::new(formula), Mutex::default());
    let chain = Arc::new(Chain { inputs: inputs.map(Tensor::clone), tracked, formula, waiting });
    let mut result = Some(result);
    let dummy = || site.allocate(&().into(), candle_core::DType::F32).map(|one| (one, ().into()));
    chain.tracked.iter().try_fold(untracked(dummy()?), |earlier, &place| {
        let result = Mutex::new(Some(result.take_if(|_| place == last).map_or_else(dummy, Ok)?));
        earlier.apply_op2(inputs[place], Link { chain: chain.clone(), place, result })
    })
}

impl<const N: usize> Chain<N> {
    fn derive(&self, incoming: &Tensor) -> Result<()> {
        let site = Site::of(&[&self.inputs[0], incoming])?;
        let (incoming, loans) = (Loans::new([incoming]), Loans::new(self.inputs.each_ref()));
        let ([incoming], _guard) = incoming.exprs(&site)?;
        let (mut inputs, _guards) = loans.exprs(&site)?;
        // As steps of their own, inputs that share memory still get a gradient each.
        for &place in &self.tracked {
            inputs[place] = inputs[place].cast(inputs[place].dtype().map_err(Error::wrap)?);
        }
        // stridewise refuses a gradient by what is not read, but candle needs one. These terms read
        // each input, and since they are bools, no gradient ever computes them.
        let read = |value, &place: &usize| value + inputs[place].cast(DType::Bool).any(..);
        let value: Expr<'_> = self.tracked.iter().fold((self.formula)(inputs.clone()), read);

        let is_tracked = |place| self.tracked.contains(&place);
        let by = std::array::from_fn(|place| {
            &inputs[if is_tracked(place) { place } else { self.tracked[0] }]
        });
        let gradients: [_; N] = value.gradients_from(incoming, by);
        let wanted: [_; N] = std::array::from_fn(|place| {
            if is_tracked(place) {
                Wanted::new(gradients[place].clone())
            } else {
                Ok(Wanted::nothing())
            }
        });
        let results = evaluate(&site, wanted.try_all()?)?.into_iter().enumerate();
        let results = results.filter(|&(place, _)| is_tracked(place));
        let thread = thread::current().id();
        lock(&self.waiting)
            .extend(results.map(|(place, result)| ((thread, place), untracked(result))));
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
