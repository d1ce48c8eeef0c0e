//! Evaluates a graph's steps on all the elements that a thread holds.

use rustc_hash::FxHashSet;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::quotient::{INVERSE, QUOTIENT};
use stridewise_kernels::registry::OpCode;
use stridewise_kernels::snippets::Snippet;

use super::global::Accessor;
use super::words::{pack, select_for, sized};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Callee, Param};
use crate::backend::gpu::pattern::AccessPattern;
use crate::backend::gpu::tuning::QUOTIENTS_TOGETHER;
use crate::job::graph::{Graph, Step, Value, Work};

/// The registers of a graph's values. Each value has one for each element, in whole vectors.
pub(crate) struct Evaluator<'a> {
    graph: &'a Graph,
    pattern: &'a AccessPattern,
    /// By value number.
    registers: Vec<Vec<Arg>>,
    /// For each element, whether a bad index in it counts. Empty if all do.
    are_checked: Vec<Arg>,
}

impl<'a> Evaluator<'a> {
    /// For `len` elements. Only the scalars are known at first.
    pub fn new(
        code: &mut Builder,
        graph: &'a Graph,
        pattern: &'a AccessPattern,
        len: usize,
    ) -> Self {
        let known = |value| match value {
            Value::Scalar(scalar) => vec![code.param(Param::Scalar(scalar)); len],
            Value::Input(_) | Value::Step(_) => Vec::new(),
        };
        let registers = graph.values().map(known).collect();
        Self { graph, pattern, registers, are_checked: Vec::new() }
    }

    /// Reports bad indices only in the elements whose flag is set, where the others are no copies of
    /// real ones.
    pub fn check_only(&mut self, flags: Vec<Arg>) {
        self.are_checked = flags;
    }

    pub fn get(&self, value: Value) -> &[Arg] {
        &self.registers[self.graph.number(value)]
    }

    /// Supplies an input, or the result of a reduction.
    pub fn set(&mut self, value: Value, registers: Vec<Arg>) {
        self.registers[self.graph.number(value)] = registers;
    }

    /// Emits the steps that are due, in order. Reductions are left to the caller.
    pub fn run(&mut self, code: &mut Builder, is_due: impl Fn(Value) -> bool) {
        for (index, Step { work, args }) in self.graph.steps.iter().enumerate() {
            let registers = match work {
                _ if !is_due(Value::Step(index)) => continue,
                Work::Reduce(..) | Work::Scan(..) => continue,
                Work::Call(function) => {
                    if function.patch.is_some() {
                        self.share_common_paths(code, index, &is_due);
                    }
                    self.call(code, function, args)
                }
                Work::Gather => self.gather(code, args),
                Work::CheckIndex => {
                    let mut columns = self.arguments(code, args);
                    let are_in_range = columns[0].clone();
                    for (passes, &is_checked) in columns[0].iter_mut().zip(&self.are_checked) {
                        [*passes] = code.call(select_for(4), &[is_checked, *passes, 1.into()]);
                    }
                    report_bad_index(code, &columns);
                    are_in_range
                }
            };
            self.set(Value::Step(index), registers);
        }
    }

    /// Functions of the same arguments, such as `pow` and its derivatives, repeat much arithmetic, which
    /// `ptxas` shares only up to a rare path's branch. So the `first` of them emits all their common paths.
    fn share_common_paths(&self, code: &mut Builder, first: usize, is_due: impl Fn(Value) -> bool) {
        let (steps, args) = (self.graph.steps.iter().enumerate(), &self.graph.steps[first].args);
        let alike = steps.filter(|(index, step)| step.args == *args && is_due(Value::Step(*index)));
        let alike = Vec::from_iter(alike.filter_map(|(index, step)| match step.work {
            Work::Call(function) if function.patch.is_some() => Some((index, function)),
            _ => None,
        }));
        if alike.len() > 1 && alike[0].0 == first {
            // Without this, `ptxas` puts off other operands' loads to the end of all that arithmetic.
            let [] = code.outputs(Snippet::Fence, &[]);
            let columns = self.arguments(code, args);
            for (_, function) in alike {
                common_paths(code, function, &columns);
            }
        }
    }

    /// The registers of each of a step's `args`.
    ///
    /// `ptxas` gets integer algebra across steps wrong, so it is left to know no more of a step's
    /// integer result than it does of a loaded one.
    pub fn arguments(&self, code: &mut Builder, args: &[Value]) -> Vec<Vec<Arg>> {
        use Snippet::{Opaque2, Opaque4, Opaque8};
        let column = |&value: &Value| {
            let (dtype, registers) = (self.graph.dtype(value), self.get(value));
            if !matches!(value, Value::Step(_)) || !dtype.is_integer() {
                return registers.to_vec();
            }
            let opaque = sized([Opaque4, Opaque2, Opaque4, Opaque8], dtype.size());
            registers.iter().map(|&register| code.snippet(opaque, &[register])).collect()
        };
        args.iter().map(column).collect()
    }

    fn call(&self, code: &mut Builder, function: &'static Function, args: &[Value]) -> Vec<Arg> {
        let mut columns = self.arguments(code, args);
        if !is_division_by_few(function, &columns) {
            return apply(code, function, &columns);
        }
        let dtype = function.result;
        columns.push(match args[1] {
            Value::Scalar(scalar) => {
                vec![code.param(Param::Inverse(scalar, dtype)); columns[1].len()]
            }
            _ => apply(code, INVERSE.function(dtype), &columns[1..]),
        });
        let (quotient, len) = (QUOTIENT.function(dtype), columns[0].len());
        let together = if len > self.pattern.vector_len { QUOTIENTS_TOGETHER } else { len };
        let divide = |start: usize| {
            let part = |column: &Vec<Arg>| column[start..len.min(start + together)].to_vec();
            let columns = Vec::from_iter(columns.iter().map(part));
            let mut common = common_paths(code, quotient, &columns);
            // A true division serves any element, and one flag for all takes fewer registers.
            let flags = common.iter().map(|&[_, is_rare]| is_rare);
            let any = flags.reduce(|a, b| code.snippet(Snippet::Or, &[a, b]));
            common.iter_mut().for_each(|[_, is_rare]| *is_rare = any.expect("there are elements"));
            patched(code, quotient, &columns, &common)
        };
        (0..len).step_by(together).flat_map(divide).collect()
    }

    fn gather(&self, code: &mut Builder, args: &[Value]) -> Vec<Arg> {
        let (columns, len) = (self.arguments(code, args), self.pattern.vector_len);
        let table = Accessor::new(self.graph, self.pattern, self.graph.table(args));
        let vectors = columns[0].chunks(len).zip(columns[1].chunks(len));
        vectors.flat_map(|(indices, starts)| table.gather(code, [indices, starts])).collect()
    }
}

/// One store for all of a thread's elements, which is made only if one of them is out of range.
fn report_bad_index(code: &mut Builder, columns: &[Vec<Arg>]) {
    let (elements, mut seen) = (columns[0].iter().zip(&columns[1]), FxHashSet::default());
    let (are_in_range, index) = elements
        .filter(|&element| seen.insert(element))
        .map(|(&is_in_range, &index)| (is_in_range, index))
        .reduce(|earlier, element| {
            let [index] = code.call(select_for(8), &[element.0, earlier.1, element.1]);
            (code.snippet(Snippet::And, &[earlier.0, element.0]), index)
        })
        .expect("there are elements");
    let not = Callee::Function(OpCode::LogicalNot.function(DType::Bool));
    let ([is_bad], record) = (code.call(not, &[are_in_range]), code.param(Param::ErrorRecord));
    let words = pack(code, &[index, columns[2][0]], 8);
    let [] = code.outputs(Snippet::Store16, &[&[is_bad, record], &words[..]].concat());
}

/// Whether several elements share each divisor, as with a scalar. It is then inverted once, which also
/// spares a dividend of 0 the slow path of the GPU's own division.
fn is_division_by_few(function: &Function, columns: &[Vec<Arg>]) -> bool {
    let distinct = |column: &[Arg]| FxHashSet::from_iter(column).len();
    OpCode::Divide.operation().function(function.result) == Some(function)
        && 2 * distinct(&columns[1]) <= distinct(&columns[0])
}

/// All common paths come before the first rare one, so that they overlap.
fn apply(code: &mut Builder, function: &'static Function, columns: &[Vec<Arg>]) -> Vec<Arg> {
    let common = common_paths(code, function, columns);
    patched(code, function, columns, &common)
}

fn args_of(columns: &[Vec<Arg>], element: usize) -> Vec<Arg> {
    columns.iter().map(|column| column[element]).collect()
}

/// Each element's result, and whether it needs the rare path.
fn common_paths(
    code: &mut Builder,
    function: &'static Function,
    columns: &[Vec<Arg>],
) -> Vec<[Arg; 2]> {
    let call = |element| code.call(Callee::Function(function), &args_of(columns, element));
    (0..columns[0].len()).map(call).collect()
}

fn patched(
    code: &mut Builder,
    function: &'static Function,
    columns: &[Vec<Arg>],
    common: &[[Arg; 2]],
) -> Vec<Arg> {
    let patched = common.iter().enumerate().map(|(element, outputs)| match function.patch {
        Some(_) => code.call::<1>(
            Callee::Patch(function),
            &[&args_of(columns, element), &outputs[..]].concat(),
        )[0],
        None => outputs[0],
    });
    patched.collect()
}
