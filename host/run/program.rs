//! Expressions that are built once and run many times.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::explain::Explanation;
use super::invocation::{Invocation, SlotValues};
use crate::base::error::{Result, ensure};
use crate::base::hashed::Hashed;
use crate::device::Device;
use crate::device::region::Region;
use crate::expr::Expr;
use crate::expr::key::{Key, KeyKind, Scope};
use crate::expr::node::{Node, Slot, same_device, shared_device};
use crate::expr::signature::Signature;
use crate::job::Action;
use crate::schedule::call::Output;
use crate::tensor::view::{View, ViewMut};

/// Expressions over slots, which borrow nothing and so can be kept in a struct.
///
/// Slots fix dtypes only. Each run may bring other shapes and strides, as long as each result
/// broadcasts to its output. The axes of a reduction are checked in each run. A run whose operands
/// are laid out and aligned like those of an earlier one is not planned again.
///
/// ```
/// # use stridewise::{DType, Program, Tensor};
/// let descend = Program::new(|slots| {
///     let (gradient, rate) = (slots.input(DType::F32), slots.scalar());
///     [slots.output(DType::F32) - gradient * rate]
/// })?;
///
/// let mut weights = Tensor::from_vec(vec![1.0f32, 2.0], [2])?;
/// let gradient = Tensor::from_vec(vec![4.0f32, -4.0], [2])?;
/// descend.prepare(&[gradient.view()], &mut [weights.view_mut()])?;
/// descend.run(&[gradient.view()], &[0.25], &mut [weights.view_mut()])?;
/// assert_eq!(weights.to_vec::<f32>()?, [0.0, 3.0]);
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Clone)]
pub struct Program {
    slots: Arc<Slots>,
    signature: Hashed<Signature>,
    leaves: Vec<Arc<Node>>,
    /// That of the tensors which the expressions own, if they do.
    device: Option<Device>,
}

/// Declares the slots of a [`Program`]. Each kind is filled in the order of declaration.
#[derive(Debug)]
pub struct Slots {
    scope: Scope,
    inputs: Vec<DType>,
    scalars: usize,
    integers: usize,
    keys: usize,
    outputs: Vec<DType>,
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Program").field("slots", &self.slots).finish_non_exhaustive()
    }
}

impl Slots {
    /// A tensor that is read.
    pub fn input(&mut self, dtype: DType) -> Expr<'static> {
        self.inputs.push(dtype);
        Expr::slot(self.scope, Slot::Input(self.inputs.len() - 1), dtype, None)
    }

    /// A number, which promotes as a Rust float does.
    pub fn scalar(&mut self) -> Expr<'static> {
        self.scalars += 1;
        Expr::slot(self.scope, Slot::Scalar(self.scalars - 1), DType::F64, Some(&[]))
    }

    /// A whole number, which promotes as a Rust integer does. [`Program::run_with`] fills it.
    pub fn integer(&mut self) -> Expr<'static> {
        self.integers += 1;
        Expr::slot(self.scope, Slot::Integer(self.integers - 1), DType::I64, Some(&[]))
    }

    /// A key for this program's random [`Fill`](crate::Fill)s. [`Program::run_with`] fills it, and
    /// they then have the values that the given key has anywhere else.
    pub fn key(&mut self) -> Key {
        self.keys += 1;
        Key(KeyKind::Slot(self.scope, self.keys - 1))
    }

    /// What the next output holds before it is written. Outputs that are only written need no
    /// slot, and come after those that have one.
    pub fn output(&mut self, dtype: DType) -> Expr<'static> {
        self.outputs.push(dtype);
        Expr::slot(self.scope, Slot::Output(self.outputs.len() - 1), dtype, None)
    }
}

impl Program {
    /// A program whose outputs get the expressions that `build` returns, in order.
    pub fn new<Results: IntoIterator<Item = Expr<'static>>>(
        build: impl FnOnce(&mut Slots) -> Results,
    ) -> Result<Self> {
        let (scope, (inputs, scalars, integers, keys, outputs)) =
            (Scope::new(), Default::default());
        let mut slots = Slots { scope, inputs, scalars, integers, keys, outputs };
        let results = Vec::from_iter(build(&mut slots));
        let roots = results.iter().map(Expr::node).collect::<Result<Vec<_>>>()?;
        ensure!(
            slots.outputs.len() <= roots.len(),
            Argument,
            "program: {} output slots were declared, but only {} results given",
            slots.outputs.len(),
            roots.len()
        );
        let (device, (signature, leaves)) =
            (shared_device("program", roots.clone())?, Signature::new(&roots));
        let (signature, leaves) = (Hashed::new(signature), leaves.into_iter().cloned().collect());
        Ok(Self { slots: Arc::new(slots), signature, leaves, device })
    }

    /// Compiles the kernels that [`run`](Self::run) needs for operands laid out like these, so that
    /// the first run does not wait for them. Writes nothing.
    pub fn prepare(&self, inputs: &[View<'_>], outputs: &mut [ViewMut<'_>]) -> Result<()> {
        // SAFETY: nothing runs.
        self.with_any_values(inputs, outputs, |call| unsafe { call.run(Action::CompileOnly) })
            .map(drop)
    }

    /// What [`run`](Self::run) would do with operands laid out like these.
    pub fn explain(&self, inputs: &[View<'_>], outputs: &[ViewMut<'_>]) -> Result<Explanation> {
        self.with_any_values(inputs, outputs, Explanation::of)
    }

    /// No kernel depends on the values of scalars, integers or keys.
    fn with_any_values<T>(
        &self,
        inputs: &[View<'_>],
        outputs: &[ViewMut<'_>],
        action: impl FnOnce(&Invocation<'_>) -> Result<T>,
    ) -> Result<T> {
        let Slots { scalars, integers, keys, .. } = *self.slots;
        let keys = vec![Key::new(0, 0); keys];
        self.invoke(inputs, &vec![0.0; scalars], &vec![0; integers], &keys, outputs, action)
    }

    /// Fills the slots and runs a program that has none for integers or keys.
    pub fn run(
        &self,
        inputs: &[View<'_>],
        scalars: &[f64],
        outputs: &mut [ViewMut<'_>],
    ) -> Result<()> {
        self.run_with(inputs, scalars, &[], &[], outputs)
    }

    /// Fills slots of every kind and runs the program. New values compile nothing.
    ///
    /// ```
    /// # use stridewise::{DType, Fill, Generator, Program, Tensor};
    /// let roll_dice = Program::new(|slots| {
    ///     [Fill::uniform_int(1..=6, slots.key()).expr([100], DType::I32) + slots.integer()]
    /// })?;
    ///
    /// let (mut rng, mut dice) = (Generator::new(1), Tensor::from_vec(vec![0; 100], [100])?);
    /// roll_dice.run_with(&[], &[], &[10], &[rng.next_key()], &mut [dice.view_mut()])?;
    /// assert!(dice.as_slice::<i32>()?.iter().all(|die| (11..=16).contains(die)));
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn run_with(
        &self,
        inputs: &[View<'_>],
        scalars: &[f64],
        integers: &[i64],
        keys: &[Key],
        outputs: &mut [ViewMut<'_>],
    ) -> Result<()> {
        // SAFETY: the regions are those of the borrowed views.
        let run = |call: &Invocation<'_>| unsafe { call.run(Action::Run) };
        self.invoke(inputs, scalars, integers, keys, outputs, run).map(drop)
    }

    fn invoke<T>(
        &self,
        inputs: &[View<'_>],
        scalars: &[f64],
        integers: &[i64],
        keys: &[Key],
        outputs: &[ViewMut<'_>],
        action: impl FnOnce(&Invocation<'_>) -> Result<T>,
    ) -> Result<T> {
        let slots = &*self.slots;
        let inputs: SmallVec<[&Region; 8]> = inputs.iter().map(|view| &view.region).collect();
        let outputs: SmallVec<[&Region; 8]> = outputs.iter().map(|view| &view.region).collect();
        for (kind, given, wanted) in [
            ("inputs", inputs.len(), slots.inputs.len()),
            ("scalars", scalars.len(), slots.scalars),
            ("integers in run_with", integers.len(), slots.integers),
            ("keys in run_with", keys.len(), slots.keys),
            ("outputs", outputs.len(), self.signature.roots.len()),
        ] {
            ensure!(given == wanted, Argument, "program: it takes {wanted} {kind}, not {given}");
        }
        for (kind, regions, dtypes) in
            [("input", &inputs, &slots.inputs), ("output", &outputs, &slots.outputs)]
        {
            for (position, (region, &wanted)) in regions.iter().zip(dtypes).enumerate() {
                let given = region.dtype;
                ensure!(
                    given == wanted,
                    DType,
                    "program: {kind} {position} must be {wanted}, not {given}"
                );
            }
        }
        let (scope, cpu) = (Some(slots.scope), Device::cpu());
        let values =
            SlotValues { scope, inputs: &inputs, scalars, integers, keys, outputs: &outputs };
        let device = outputs.iter().chain(&inputs).next().map_or(&cpu, |region| &region.device);
        self.device.iter().try_for_each(|own| same_device("program", device, own))?;
        let signature = self.signature.clone();
        action(&Invocation::new("program", signature, &self.leaves, values, Output::New, device)?)
    }
}
