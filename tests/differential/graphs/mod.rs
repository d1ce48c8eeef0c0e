//! Random graphs with views and joins among their steps. The reference moves elements by a formula for
//! each index, and runs every other step alone on the CPU.

mod draw;

use fastrand::Rng;
use stridewise::DType::{BF16, F32, F64};
use stridewise::{Device, Expr, Program, Result, Tensor, View, eval_all};

use self::draw::{Graph, flat, len_of, unflat};
use crate::support::Outcome;

/// Row-major elements. An f64 holds every dtype here exactly.
type Values = Vec<f64>;

fn values<'a>(expr: impl Into<Expr<'a>>) -> Result<Values> {
    expr.into().cast(F64).eval_on(&Device::cpu())?.into_vec()
}

fn read(tensor: &Tensor) -> Result<Values> {
    values(&tensor.to_device(&Device::cpu())?)
}

impl Graph {
    fn input_shapes(&self) -> impl Iterator<Item = &Vec<usize>> {
        self.steps.iter().filter(|step| step.build.is_none()).map(|step| &step.shape)
    }

    fn random_inputs(&self, rng: &mut Rng) -> Vec<Values> {
        let mut random = |len| (0..len).map(|_| f64::from(rng.i8(..)) / 64.0).collect();
        self.input_shapes().map(|shape| random(len_of(shape))).collect()
    }

    fn tensor(&self, values: &Values, shape: &[usize]) -> Result<Tensor> {
        View::from_slice(values, shape)?.cast(self.dtype).eval()
    }

    fn step_by_step(&self, inputs: &[Values]) -> Result<Vec<Values>> {
        let (mut inputs, mut known) = (inputs.iter(), Vec::<Values>::new());
        for step in &self.steps {
            let shape_of = |arg: usize| &self.steps[arg].shape;
            known.push(match (&step.build, &step.source) {
                (None, _) => inputs.next().unwrap().clone(),
                (_, Some(source)) => {
                    let sources =
                        (0..len_of(&step.shape)).map(|at| source(unflat(at, &step.shape)));
                    sources
                        .map(|(arg, at)| known[step.args[arg]][flat(&at, shape_of(step.args[arg]))])
                        .collect()
                }
                (Some(build), None) => {
                    let args = step
                        .args
                        .iter()
                        .map(|&arg| self.tensor(&known[arg], shape_of(arg)).map(Expr::from));
                    values(build(&args.collect::<Result<Vec<_>>>()?))?
                }
            });
        }
        Ok(known)
    }

    fn fused<'a>(&self, inputs: impl IntoIterator<Item = Expr<'a>>) -> Vec<Expr<'a>> {
        let (mut inputs, mut known) = (inputs.into_iter(), Vec::<Expr<'a>>::new());
        for step in &self.steps {
            let args = Vec::from_iter(step.args.iter().map(|&arg| known[arg].clone()));
            known.push(
                step.build.as_ref().map_or_else(|| inputs.next().unwrap(), |build| build(&args)),
            );
        }
        known
    }

    /// Some have their axes reversed in memory.
    fn on_device(&self, inputs: &[Values], rng: &mut Rng, device: &Device) -> Result<Vec<Tensor>> {
        let place = |(values, shape): (_, &Vec<usize>)| {
            let tensor = self.tensor(values, shape)?.to_device(device)?;
            let reversed = Vec::from_iter((0..shape.len()).rev());
            match rng.u8(..3) {
                0 => {
                    tensor.permute(&reversed)?.to_row_major()?.permute(&reversed)?.positive().eval()
                }
                _ => Ok(tensor),
            }
        };
        inputs.iter().zip(self.input_shapes()).map(place).collect()
    }

    fn listing(&self) -> String {
        let line = |(number, step): (_, &draw::Step)| {
            format!("  n{number}: {:?} = of {:?}: {}\n", step.shape, step.args, step.text)
        };
        self.steps.iter().enumerate().map(line).collect()
    }
}

fn ensure_same(what: &str, found: &Values, expected: &Values) -> Outcome {
    let bits = |x: f64| (!x.is_nan()).then(|| x.to_bits());
    let differs = |at: &usize| bits(found[*at]) != bits(expected[*at]);
    match (0..expected.len()).find(differs) {
        None if found.len() == expected.len() => Ok(()),
        None => Err(format!("{what} has {} elements", found.len()).into()),
        Some(at) => {
            Err(format!("element {at} of {what} is {}, not {}", found[at], expected[at]).into())
        }
    }
}

/// New tensors, an update of the first input, and a program.
fn check_values(graph: &Graph, rng: &mut Rng, device: &Device) -> Outcome {
    let inputs = graph.random_inputs(rng);
    let (expected, mut tensors) =
        (graph.step_by_step(&inputs)?, graph.on_device(&inputs, rng, device)?);
    let last = expected.len() - 1;
    let mut wanted = Vec::from_iter((0..rng.usize(..3)).map(|_| rng.usize(..last)));
    wanted.push(last - 1);
    let fused = graph.fused(tensors.iter().map(Expr::from));
    // A fill has no device of its own.
    let roots = wanted.iter().map(|&step| fused[step].clone()).chain([fused[0].index(0, 0)]);
    for (&step, found) in wanted.iter().zip(eval_all(Vec::from_iter(roots))?) {
        assert_eq!(found.shape(), graph.steps[step].shape);
        ensure_same(&format!("n{step}"), &read(&found)?, &expected[step])?;
    }
    let (first, rest) = tensors.split_first_mut().unwrap();
    if rng.bool() {
        first.update(|old| {
            graph.fused([old].into_iter().chain(rest.iter().map(Expr::from))).remove(last)
        })?;
        return ensure_same("the update", &read(first)?, &expected[last]);
    }
    let program = Program::new(|slots| {
        let mut inputs = vec![slots.output(graph.dtype)];
        inputs.extend(rest.iter().map(|_| slots.input(graph.dtype)));
        [graph.fused(inputs).remove(last)]
    })?;
    program.run(&Vec::from_iter(rest.iter().map(Tensor::view)), &[], &mut [first.view_mut()])?;
    ensure_same("the program", &read(first)?, &expected[last])
}

fn dot(a: &Values, b: &Values) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Holds a gradient of `value` by the first input to central differences along `direction`.
fn ensure_slope(
    what: &str,
    gradient: &Values,
    inputs: &[Values],
    direction: &Values,
    mut value: impl FnMut(&[Values]) -> Result<f64>,
) -> Outcome {
    const STEP: f64 = 1.0 / 16_384.0;
    let mut moved = |steps: f64| {
        let mut inputs = inputs.to_vec();
        inputs[0].iter_mut().zip(direction).for_each(|(x, by)| *x += by * steps * STEP);
        value(&inputs)
    };
    let expected =
        (8.0 * (moved(1.0)? - moved(-1.0)?) - (moved(2.0)? - moved(-2.0)?)) / (12.0 * STEP);
    match dot(gradient, direction) {
        found if (found - expected).abs() <= 1e-6 * (1.0 + expected.abs()) => Ok(()),
        found => Err(format!("the {what} is {found}, not {expected}").into()),
    }
}

/// The gradient by the first input, and at times its own gradient.
fn check_gradient(graph: &Graph, rng: &mut Rng, device: &Device) -> Outcome {
    let [inputs, directions, weights] = [(); 3].map(|()| graph.random_inputs(rng));
    let derive = |inputs: Vec<Expr<'static>>, incoming: Expr<'static>| {
        // The zeros make sure that the input is read.
        let result = graph.fused(inputs.clone()).pop().unwrap() + &inputs[0] * 0.0;
        result.gradients_from(incoming, [&inputs[0]])
    };
    let (is_derived_again, cpu) = (rng.u8(..3) == 0, Device::cpu());
    let mut eager = |inputs: &[Values], is_second: bool, device: &Device| {
        let [inputs, weights] =
            [inputs, &weights[..1]].map(|own| graph.on_device(own, rng, device));
        let inputs = Vec::from_iter(inputs?.into_iter().map(Expr::from));
        let weights = Expr::from(weights?.remove(0));
        let [mut gradient] = derive(inputs.clone(), weights.clone());
        if is_second {
            [gradient] = (gradient + &inputs[0] * 0.0).gradients_from(weights, [&inputs[0]]);
        }
        read(&gradient.eval()?)
    };
    let on_cpu = eager(&inputs, false, &cpu)?;
    ensure_slope("slope", &on_cpu, &inputs, &directions[0], |inputs| {
        graph.step_by_step(inputs).map(|steps| dot(&steps[steps.len() - 1], &weights[0]))
    })?;
    ensure_same("the gradient", &eager(&inputs, false, device)?, &on_cpu)?;
    if is_derived_again {
        let second = eager(&inputs, true, &cpu)?;
        ensure_slope("second derivative", &second, &inputs, &directions[0], |inputs| {
            Ok(dot(&eager(inputs, false, &cpu)?, &weights[0]))
        })?;
        ensure_same("the second derivative", &eager(&inputs, true, device)?, &second)?;
    }
    let program = Program::new(|slots| {
        derive(inputs.iter().map(|_| slots.input(F64)).collect(), slots.output(F64))
    })?;
    let (tensors, mut gradient) =
        (graph.on_device(&inputs, rng, device)?, graph.on_device(&weights, rng, device)?.remove(0));
    program.run(
        &Vec::from_iter(tensors.iter().map(Tensor::view)),
        &[],
        &mut [gradient.view_mut()],
    )?;
    let (found, scale) = (read(&gradient)?, on_cpu.iter().fold(1.0, |most, x| x.abs().max(most)));
    match found.iter().zip(&on_cpu).position(|(a, b)| (a - b).abs() > 1e-12 * scale || a.is_nan()) {
        Some(at) => Err(format!(
            "element {at} of the program's gradient is {}, not {}",
            found[at], on_cpu[at]
        )
        .into()),
        None => Ok(()),
    }
}

pub fn check(seed: u64, device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(!seed);
    let is_derived = seed.is_multiple_of(3);
    let dtype = if is_derived { F64 } else { rng.choice([F32, F32, BF16, F64]).unwrap() };
    // Only in a large graph is a value stored for its cost.
    let large = if device.is_cuda() { 1 << 17 } else { 1 << 13 };
    let max_len = if rng.u8(..8) == 0 { large } else { 1 << rng.u8(5..11) };
    let graph = Graph::draw(seed, dtype, is_derived, max_len);
    let check = if is_derived { check_gradient } else { check_values };
    let outcome =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&graph, rng, device)));
    let outcome = outcome.unwrap_or_else(|_| Err("a panic".into()));
    outcome.inspect_err(|error| {
        println!("FAILED: seed {seed}, in {dtype}: {error}\n{}", graph.listing())
    })
}
