//! Expressions that are built once and run many times.

use std::sync::Arc;

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::assign::{ensure_broadcasts, jobs_to_write};
use super::script::{Scripts, layouts_of};
use super::verify;
use crate::base::error::{Result, ensure};
use crate::device::Device;
use crate::device::region::Region;
use crate::expr::key::Key;
use crate::expr::node::{Slot, Ticket};
use crate::expr::{Expr, open};
use crate::job::Action;
use crate::run::lower::Bindings;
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
#[derive(Clone, Debug)]
pub struct Program {
    ticket: Ticket,
    inputs: Vec<DType>,
    scalars: usize,
    integers: usize,
    keys: usize,
    outputs: Vec<DType>,
    results: Vec<Expr<'static>>,
    needs_shapes: bool,
    scripts: Arc<Scripts>,
}

/// Declares the slots of a [`Program`]. Each kind is filled in the order of declaration.
#[derive(Debug)]
pub struct Slots(Program);

impl Slots {
    /// A tensor that is read.
    pub fn input(&mut self, dtype: DType) -> Expr<'static> {
        self.0.inputs.push(dtype);
        Expr::slot(self.0.ticket, Slot::Input(self.0.inputs.len() - 1), dtype, None)
    }

    /// A number, which promotes as a Rust float does.
    pub fn scalar(&mut self) -> Expr<'static> {
        self.0.scalars += 1;
        Expr::slot(self.0.ticket, Slot::Scalar(self.0.scalars - 1), DType::F64, Some(&[]))
    }

    /// A whole number, which promotes as a Rust integer does. [`Program::run_with`] fills it.
    pub fn integer(&mut self) -> Expr<'static> {
        self.0.integers += 1;
        Expr::slot(self.0.ticket, Slot::Integer(self.0.integers - 1), DType::I64, Some(&[]))
    }

    /// A key for this program's random [`Fill`](crate::Fill)s. [`Program::run_with`] fills it, and
    /// they then have the values that the given key has anywhere else.
    pub fn key(&mut self) -> Key {
        self.0.keys += 1;
        Key::slot(self.0.ticket, self.0.keys - 1)
    }

    /// What the next output holds before it is written. Outputs that are only written need no
    /// slot, and come after those that have one.
    pub fn output(&mut self, dtype: DType) -> Expr<'static> {
        self.0.outputs.push(dtype);
        Expr::slot(self.0.ticket, Slot::Output(self.0.outputs.len() - 1), dtype, None)
    }
}

impl Program {
    /// A program whose outputs get the expressions that `build` returns, in order.
    pub fn new<Results: IntoIterator<Item = Expr<'static>>>(
        build: impl FnOnce(&mut Slots) -> Results,
    ) -> Result<Self> {
        let (inputs, outputs, results, needs_shapes, scripts) = Default::default();
        let mut slots = Slots(Self {
            ticket: Ticket::new(),
            inputs,
            scalars: 0,
            integers: 0,
            keys: 0,
            outputs,
            results,
            needs_shapes,
            scripts,
        });
        let results: Vec<_> = build(&mut slots).into_iter().collect();
        let program = Self { needs_shapes: open::needs_shapes(&results), results, ..slots.0 };
        program.results.iter().try_for_each(|result| result.node().map(drop))?;
        ensure!(
            program.outputs.len() <= program.results.len(),
            Argument,
            "program: {} output slots were declared, but only {} results given",
            program.outputs.len(),
            program.results.len()
        );
        Ok(program)
    }

    /// Compiles the kernels that [`run`](Self::run) needs for operands laid out like these, so that
    /// the first run does not wait for them. Writes nothing.
    pub fn prepare(&self, inputs: &[View<'_>], outputs: &mut [ViewMut<'_>]) -> Result<()> {
        // No kernel depends on these values.
        let (scalars, integers) = (vec![0.0; self.scalars], vec![0; self.integers]);
        let keys = vec![Key::new(0, 0); self.keys];
        self.execute(inputs, &scalars, &integers, &keys, outputs, Action::CompileOnly)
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
        self.execute(inputs, scalars, integers, keys, outputs, Action::Run)
    }

    fn execute(
        &self,
        inputs: &[View<'_>],
        scalars: &[f64],
        integers: &[i64],
        keys: &[Key],
        outputs: &mut [ViewMut<'_>],
        action: Action,
    ) -> Result<()> {
        let inputs: SmallVec<[&Region; 8]> = inputs.iter().map(|view| &view.region).collect();
        let outputs: SmallVec<[&Region; 8]> = outputs.iter().map(|view| &view.region).collect();
        for (kind, given, wanted) in [
            ("inputs", inputs.len(), self.inputs.len()),
            ("scalars", scalars.len(), self.scalars),
            ("integers in run_with", integers.len(), self.integers),
            ("keys in run_with", keys.len(), self.keys),
            ("outputs", outputs.len(), self.results.len()),
        ] {
            ensure!(given == wanted, Argument, "program: it takes {wanted} {kind}, not {given}");
        }
        for (kind, regions, dtypes) in
            [("input", &inputs, &self.inputs), ("output", &outputs, &self.outputs)]
        {
            for (place, (region, &wanted)) in regions.iter().zip(dtypes).enumerate() {
                let given = region.dtype;
                ensure!(
                    given == wanted,
                    DType,
                    "program: {kind} {place} must be {wanted}, not {given}"
                );
            }
        }
        let bindings = Bindings {
            ticket: Some(self.ticket),
            inputs: &inputs,
            scalars,
            integers,
            keys,
            outputs: &outputs,
        };
        let Some(Region { device, .. }) = outputs.first() else { return Ok(()) };
        // SAFETY: the regions are those of the borrowed views.
        unsafe { self.replay_or_plan(bindings, device, action) }
    }

    /// # Safety
    /// The outputs must come from mutable views and the inputs from views, all still borrowed.
    unsafe fn replay_or_plan(
        &self,
        bindings: Bindings<'_>,
        device: &Device,
        action: Action,
    ) -> Result<()> {
        let (Bindings { inputs, outputs, .. }, layouts) = (bindings, layouts_of(bindings));
        let owned = self.results.iter().filter_map(|result| result.node().ok()?.device.as_ref());
        let mut devices = inputs.iter().chain(outputs).map(|region| &region.device).chain(owned);
        if !*verify::IS_ON
            && devices.all(|other| other == device)
            && let Some(script) = self.scripts.get(&layouts)
            // SAFETY: passed on from the caller.
            && unsafe { script.run(bindings, device, action)? }
        {
            return Ok(());
        }
        let shape = &outputs[0].layout.shape;
        let shaped;
        let results =
            if self.needs_shapes || outputs.iter().any(|other| other.layout.shape != *shape) {
                shaped = open::with_shapes(&self.results, self.ticket, |slot| match slot {
                    Slot::Input(place) => &inputs[place].layout.shape,
                    Slot::Output(place) => &outputs[place].layout.shape,
                    Slot::Scalar(_) | Slot::Integer(_) => &[],
                })?;
                &shaped
            } else {
                inputs.iter().try_for_each(|input| {
                    ensure_broadcasts("program", &input.layout.shape, shape)
                })?;
                &self.results
            };
        let jobs = jobs_to_write("program", results, bindings, device)?;
        self.scripts.keep(&layouts, &jobs);
        // SAFETY: passed on from the caller.
        unsafe { jobs.run(device, action) }
    }
}
