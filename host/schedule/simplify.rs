//! Collects a graph's steps: conversions become steps, equal steps are shared, and steps on scalars
//! alone are computed at once.

use smallvec::SmallVec;
use stridewise_kernels::cast::{cast, shortcut};
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::{Function, MAX_ARITY};
use stridewise_kernels::power::fixed_power;
use stridewise_kernels::registry::OpCode;

use super::scalars::{Number, ScalarBuilder};
use crate::base::element::Scalar;
use crate::base::error::{Result, error};
use crate::base::memo::Memo;
use crate::job::graph::{Graph, Step, Value, Work};
use crate::job::reduce::op::{Reducer, State};

#[derive(Clone, Copy)]
pub(super) enum Lowered {
    Known(Number),
    /// The first scalar where the condition holds, and else the second.
    Choice(Value, [Number; 2]),
    Computed(Value),
}

/// A value, or a call of earlier entries in a list that is not yet a step.
enum Listed {
    Value(Lowered),
    Call(&'static Function, SmallVec<[usize; MAX_ARITY]>),
}

pub(super) struct Steps<'a> {
    pub graph: Graph,
    pub scalars: &'a mut ScalarBuilder,
    /// For each of the graph's scalars, its index in the call's table.
    pub indices: Vec<usize>,
    seen: Memo<Step, Value>,
    seen_scalars: Memo<Number, Value>,
    /// The least and greatest integer that a `select` among scalars can give.
    extremes: Memo<Value, [Number; 2]>,
}

impl<'a> Steps<'a> {
    pub fn new(scalars: &'a mut ScalarBuilder) -> Self {
        let (graph, indices, seen, seen_scalars, extremes) = Default::default();
        Self { graph, scalars, indices, seen, seen_scalars, extremes }
    }

    /// A `select` among scalars. Between two of them it is put off, so that later steps and
    /// conversions are done once on each, and the device computes nothing in f64.
    pub fn choose(&mut self, select: &'static Function, args: &[Lowered]) -> Lowered {
        if let [Lowered::Computed(condition), Lowered::Known(a), Lowered::Known(b)] = *args {
            return Lowered::Choice(condition, [a, b]);
        }
        let ends = args[1..].iter().filter_map(|&arg| self.extremes(arg)).flatten();
        let ends: SmallVec<[_; 4]> = ends.collect();
        let least = ends.iter().min_by_key(|&&end| self.scalars.integer(end));
        let greatest = ends.iter().max_by_key(|&&end| self.scalars.integer(end));
        let chosen = self.step(select, args);
        if let (Lowered::Computed(value), Some((&least, &greatest))) = (chosen, least.zip(greatest))
        {
            self.extremes.get_or_insert_with(value, |_| [least, greatest]);
        }
        chosen
    }

    fn extremes(&self, lowered: Lowered) -> Option<[Number; 2]> {
        match lowered {
            Lowered::Known(scalar) => Some([scalar; 2]),
            Lowered::Choice(_, scalars) => Some(scalars),
            Lowered::Computed(value) => self.extremes.get(&value),
        }
    }

    /// Refuses Rust integers that `dtype` does not hold.
    pub fn check_fit(&mut self, call: &str, lowered: Lowered, dtype: DType) -> Result<()> {
        let mut scalars = self.extremes(lowered).into_iter().flatten();
        match scalars.find_map(|scalar| self.scalars.misfit(scalar, dtype)) {
            Some(value) => {
                Err(error!(Argument, "{call}: the scalar {value} does not fit in {dtype}"))
            }
            None => Ok(()),
        }
    }

    pub fn convert(&mut self, lowered: Lowered, to: DType) -> Lowered {
        let from = match lowered {
            Lowered::Known(scalar) => return Lowered::Known(self.scalars.cast(scalar, to)),
            Lowered::Choice(condition, scalars) => {
                return Lowered::Choice(
                    condition,
                    scalars.map(|scalar| self.scalars.cast(scalar, to)),
                );
            }
            Lowered::Computed(value) => self.graph.dtype(value),
        };
        if from == to {
            return lowered;
        }
        match shortcut(from, to) {
            Some(between) => {
                let halfway = self.step(cast(from, between), &[lowered]);
                self.step(cast(between, to), &[halfway])
            }
            None => self.step(cast(from, to), &[lowered]),
        }
    }

    pub fn step(&mut self, function: &'static Function, args: &[Lowered]) -> Lowered {
        let mut result = |side: usize| {
            let number = |arg: &Lowered| match *arg {
                Lowered::Known(scalar) => Some(scalar),
                Lowered::Choice(_, scalars) => Some(scalars[side]),
                Lowered::Computed(_) => None,
            };
            let numbers: Option<SmallVec<[_; MAX_ARITY]>> = args.iter().map(number).collect();
            Some(self.scalars.call(function, &numbers?))
        };
        let mut conditions = args.iter().filter_map(|arg| match arg {
            Lowered::Choice(condition, _) => Some(*condition),
            _ => None,
        });
        match (result(0), conditions.next()) {
            (Some(scalar), None) => return Lowered::Known(scalar),
            (Some(first), Some(condition)) if conditions.all(|other| other == condition) => {
                return Lowered::Choice(condition, [first, result(1).unwrap_or(first)]);
            }
            _ => {}
        }
        self.apply(Work::Call(function), args)
    }

    /// `pow` by a Rust scalar, as a product or a root if that is what it comes to.
    pub fn power(&mut self, pow: &'static Function, args: &[Lowered], exponent: f64) -> Lowered {
        let (dtype, base) = (pow.result, args[0]);
        if dtype.is_float() {
            return match fixed_power(exponent, dtype) {
                Some(function) => self.step(function, &[base]),
                None => self.step(pow, args),
            };
        }
        let mut times_base = |factor| self.step(OpCode::Multiply.function(dtype), &[factor, base]);
        match exponent {
            2.0 | 3.0 => (1..exponent as usize).fold(base, |power, _| times_base(power)),
            _ => self.step(pow, args),
        }
    }

    /// One value of the state of a reduction or a scan. The others become steps too.
    pub fn state(
        &mut self,
        work: fn(Reducer, usize) -> Work,
        reducer: Reducer,
        component: usize,
        args: &[Lowered],
    ) -> Lowered {
        let args: SmallVec<_> = args.iter().map(|&arg| self.value(arg)).collect();
        let steps = (0..reducer.components())
            .map(|at| self.push(Step { work: work(reducer, at), args: args.clone() }));
        Lowered::Computed(steps.collect::<SmallVec<[_; 3]>>()[component])
    }

    /// One value of the state into which the `elements` merge, as plain steps. Each starts a state.
    pub fn unrolled<'e>(
        &mut self,
        reducer: Reducer,
        component: usize,
        elements: impl Iterator<Item = &'e [Lowered]>,
    ) -> Lowered {
        // The calls are listed first, so that only those which the one value needs become steps.
        let mut listed = Vec::new();
        let mut list = |entry| {
            listed.push(entry);
            listed.len() - 1
        };
        let mut states = Vec::from_iter(elements.map(|given| {
            let seeds = reducer.seeds(given.len()).map(|seed| self.scalars.constant(seed));
            let values = given.iter().copied().chain(seeds.map(Lowered::Known));
            State::from_iter(values.map(|value| list(Listed::Value(value))))
        }));
        while states.len() > 1 {
            let merged = states.chunks(2).map(|pair| match pair {
                [left, right] => reducer
                    .merge(left, right, |function, args| list(Listed::Call(function, args.into()))),
                _ => pair[0].clone(),
            });
            states = merged.collect();
        }
        self.make(&mut listed, states[0][component])
    }

    fn make(&mut self, listed: &mut [Listed], entry: usize) -> Lowered {
        let (function, args) = match listed[entry] {
            Listed::Value(value) => return value,
            Listed::Call(function, ref args) => (function, args.clone()),
        };
        let args =
            SmallVec::<[_; MAX_ARITY]>::from_iter(args.iter().map(|&arg| self.make(listed, arg)));
        let value = self.step(function, &args);
        listed[entry] = Listed::Value(value);
        value
    }

    /// The sum of u64 `terms`, each times its factor. None if there are none.
    pub fn weighted_sum(&mut self, terms: &[Lowered], factors: &[usize]) -> Option<Lowered> {
        let [add, multiply] = [OpCode::Add, OpCode::Multiply].map(|code| code.function(DType::U64));
        terms.iter().zip(factors).fold(None, |sum, (&(mut term), &factor)| {
            if factor != 1 {
                let factor = self.scalars.constant(Scalar::new(factor as u64));
                term = self.step(multiply, &[term, Lowered::Known(factor)]);
            }
            Some(sum.map_or(term, |sum| self.step(add, &[sum, term])))
        })
    }

    pub fn gather(&mut self, index: Lowered, table: Lowered) -> Lowered {
        self.apply(Work::Gather, &[index, table])
    }

    pub fn check_index(&mut self, args: &[Lowered]) -> Lowered {
        self.apply(Work::CheckIndex, args)
    }

    fn apply(&mut self, work: Work, args: &[Lowered]) -> Lowered {
        let args = args.iter().map(|&arg| self.value(arg)).collect();
        Lowered::Computed(self.push(Step { work, args }))
    }

    fn push(&mut self, step: Step) -> Value {
        self.seen.get_or_insert_with(step, |step| {
            self.graph.steps.push(step.clone());
            Value::Step(self.graph.steps.len() - 1)
        })
    }

    /// Scalars are shared only if they have one origin: the kernel must not depend on their values.
    pub fn value(&mut self, lowered: Lowered) -> Value {
        match lowered {
            Lowered::Computed(value) => value,
            Lowered::Choice(condition, [a, b]) => {
                let args = [Lowered::Computed(condition), Lowered::Known(a), Lowered::Known(b)];
                let chosen = self.step(OpCode::Select.function(a.dtype), &args);
                self.value(chosen)
            }
            Lowered::Known(scalar) => self.seen_scalars.get_or_insert_with(scalar, |scalar| {
                self.graph.scalars.push(scalar.dtype);
                self.indices.push(scalar.index);
                Value::Scalar(self.indices.len() - 1)
            }),
        }
    }

    /// A bound that lies beyond every value of `dtype` does what the last of them does.
    pub fn saturated(
        &mut self,
        code: OpCode,
        position: usize,
        bound: Lowered,
        dtype: DType,
    ) -> Lowered {
        let sign = match (code, position) {
            (OpCode::Maximum, _) | (OpCode::Clip, 1) => -1.0,
            (OpCode::Minimum, _) | (OpCode::Clip, 2) => 1.0,
            _ => return bound,
        };
        let Lowered::Known(number) = bound else { return bound };
        match self.scalars.misfit(number, dtype) {
            Some(value) if value.to_f64().signum() == sign => {
                Lowered::Known(self.scalars.constant(Scalar::new(sign * f64::INFINITY).cast(dtype)))
            }
            _ => bound,
        }
    }
}
