//! An expression of one 8- or 16-bit tensor has few results. A large job can compute each of them
//! once, with the same steps and so the same bits, and then gather them from that table.

use smallvec::{SmallVec, smallvec};
use stridewise_kernels::bitcast::from_bits;
use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType;

use super::backend::Backend;
use super::graph::{Graph, Input, Step, Value, Work};
use super::operand::{Buffer, ExtraAxis, Operand};
use super::plan::Temporaries;
use super::{Job, Kind};
use crate::base::error::Result;
use crate::base::layout::Layout;

/// How often each entry of a table must be used on average to repay its making.
const MIN_USES: usize = 4;
/// The launches that a table must save: it takes memory, a launch, and all the arithmetic of a thread.
const MIN_SAVED_LAUNCHES: usize = 4;

impl Job {
    /// The length of a table with an entry for each bit pattern of the job's one input, if gathering
    /// from that is quicker. A job that checks indices has none, since most patterns would fail.
    pub(super) fn table_len(&self, backend: &impl Backend) -> Option<usize> {
        let [Input::Memory(key)] = self.graph.inputs[..] else { return None };
        let len: usize = self.shape.iter().product();
        let entries = (key.size() <= 2).then(|| 1 << (8 * key.size()));
        let entries = entries.filter(|entries| len >= MIN_USES * entries)?;
        let (costs, mut arithmetic) = (backend.costs(), 0);
        for step in &self.graph.steps {
            let Work::Call(function) = step.work else { return None };
            arithmetic += (costs.function)(function);
        }
        let saving = arithmetic.saturating_sub(backend.cost_of_lookup(self)?).saturating_mul(len);
        (saving >= MIN_SAVED_LAUNCHES * costs.launch).then_some(entries)
    }

    /// The job that fills a table of `len` entries for each output, and the job that reads them.
    pub(super) fn by_table(self, len: usize, temporaries: &mut Temporaries) -> Result<[Self; 2]> {
        let (layout, outputs) = (Layout::row_major(&[len])?, self.graph.outputs.len());
        let widths = self.operands[..outputs].iter().map(|output| output.width);
        let tables = Vec::from_iter(widths.map(|width| temporaries.add(width, &layout)));

        let key = unsigned(self.graph.inputs[0].width());
        let index =
            Step { work: Work::Call(cast(key, DType::U64)), args: smallvec![Value::Input(0)] };
        let (inputs, steps) = (smallvec![Input::Memory(key)], smallvec![index]);
        let (mut graph, mut operands) =
            (Graph { inputs, steps, ..Graph::default() }, self.operands);
        for (number, table) in (1..).zip(&tables) {
            let args = smallvec![Value::Step(0), Value::Input(number)];
            graph.inputs.push(Input::Table(unsigned(table.width)));
            graph.steps.push(Step { work: Work::Gather, args });
            graph.outputs.push(Value::Step(number));
            operands.push(Operand {
                extra: ExtraAxis::Table { last: len - 1, stride: table.width as i64 },
                ..Operand::new(table.buffer, table.width, &Layout::default(), self.shape.len())
            });
        }
        let every_key = Operand::new(Buffer::None, Input::Index.width(), &layout, 1);
        let fill = Self {
            graph: self.graph.of_every_key(),
            scalars: self.scalars,
            operands: tables.into_iter().chain([every_key]).collect(),
            shape: layout.shape,
            kind: Kind::Map,
        };
        Ok([
            fill,
            Self { graph, scalars: Vec::new(), operands, shape: self.shape, kind: Kind::Map },
        ])
    }
}

fn unsigned(width: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][width.ilog2() as usize]
}

impl Graph {
    /// This graph, on an input whose bits are each element's own index.
    fn of_every_key(&self) -> Self {
        let dtype = self.inputs[0].dtype();
        let as_float = from_bits(dtype);
        let narrowed = cast(DType::U64, as_float.map_or(dtype, |function| function.args[0]));
        let mut steps = SmallVec::new();
        let mut key = Value::Input(0);
        for function in [narrowed].into_iter().chain(as_float) {
            steps.push(Step { work: Work::Call(function), args: smallvec![key] });
            key = Value::Step(steps.len() - 1);
        }
        let added = steps.len();
        let moved = |&value: &Value| match value {
            Value::Input(_) => key,
            Value::Scalar(_) => value,
            Value::Step(step) => Value::Step(added + step),
        };
        let step =
            |step: &Step| Step { work: step.work, args: step.args.iter().map(moved).collect() };
        steps.extend(self.steps.iter().map(step));
        Self {
            inputs: smallvec![Input::Index],
            scalars: self.scalars.clone(),
            steps,
            outputs: self.outputs.iter().map(moved).collect(),
        }
    }
}
