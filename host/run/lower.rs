//! Turns expression nodes into the graph of one job.
//!
//! A job's axes are those of its [`Frame`]. Each node is lowered under a *map* from its own axes to
//! those. A fold whose rows are the job's becomes a step, and any other an input, which an earlier
//! job must compute.

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::MAX_ARITY;
use stridewise_kernels::registry::Row;
use stridewise_kernels::source::{Settings, Source};

use super::steps::{Lowered, Steps};
use crate::base::element::Scalar;
use crate::base::error::{Error, Result, ensure, error};
use crate::base::layout::Layout;
use crate::base::memo::Memo;
use crate::device::region::Region;
use crate::expr::key::{Draw, Key};
use crate::expr::node::{Frame, Node, Slot, Term, Ticket};
use crate::job::graph::{Input, Value};

/// The most operations and distinct tensors that the expressions of one call can have.
pub const MAX_STEPS: usize = 100_000;

/// What the slots of one update or program stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bindings<'a> {
    pub ticket: Option<Ticket>,
    pub inputs: &'a [&'a Region],
    pub scalars: &'a [f64],
    pub integers: &'a [i64],
    pub keys: &'a [Key],
    pub outputs: &'a [&'a Region],
}

/// For each axis of a shape, from the last, the job's axis that it runs along. An axis of size 1
/// may have none.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct AxisMap(SmallVec<[Option<u8>; 8]>);

impl AxisMap {
    /// Pairs the axes of `shape` whose size is not 1 with `axes`, in order.
    fn onto(shape: &[usize], axes: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut axes = axes.rev();
        let next =
            |&size: &usize| (size != 1).then(|| axes.next()).flatten().map(|axis| axis as u8);
        Self(shape.iter().rev().map(next).collect())
    }

    /// The map of an output that has a value for each point of the frame, or for each row.
    pub fn of_output(shape: &[usize], frame: &Frame) -> Option<Self> {
        let sizes = || shape.iter().copied().filter(|&size| size != 1);
        if sizes().eq(frame.sizes.iter().copied()) {
            return Some(Self::onto(shape, 0..frame.sizes.len()));
        }
        sizes()
            .eq(frame.kept().map(|axis| frame.sizes[axis]))
            .then(|| Self::onto(shape, frame.kept()))
    }

    /// Each axis of `shape` whose size is not 1, with the job's axis for it.
    pub fn pairs(&self, shape: &[usize]) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let long = (0..shape.len()).filter(|&own| shape[own] != 1);
        long.filter_map(|own| Some((own, self.0[shape.len() - 1 - own]?.into())))
    }

    fn targets(&self, shape: &[usize]) -> impl DoubleEndedIterator<Item = usize> {
        self.pairs(shape).map(|(_, axis)| axis)
    }
}

/// What decides an operand's address and settings in each run of a program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Home {
    /// The expression itself.
    Fixed,
    Input(usize),
    Output(usize),
    Temporary(usize),
    Key(Draw),
}

/// Where an input's elements come from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Laid {
        address: u64,
        layout: &'a Layout,
        settings: Settings,
    },
    /// A tensor that a gather reads along this axis.
    Table(&'a Region, usize),
    /// A value that an earlier job computes.
    Earlier(&'a Node),
}

pub(super) struct Leaf<'a> {
    pub origin: Origin<'a>,
    pub home: Home,
    /// Its place among the lowering's maps.
    pub map: usize,
}

/// Slots that get the same tensor are not shared: a later run may give them different ones.
#[derive(PartialEq, Eq, Hash)]
struct LeafKey<'a> {
    input: Input,
    home: Home,
    map: usize,
    place: (u64, Settings, isize, &'a [usize], &'a [isize]),
}

#[derive(Default)]
pub(super) struct Lowering<'a> {
    bindings: Bindings<'a>,
    pub frame: Frame,
    pub steps: Steps,
    /// One for each of the graph's inputs.
    pub leaves: SmallVec<[Leaf<'a>; 4]>,
    pub maps: SmallVec<[AxisMap; 2]>,
    /// The outputs whose old values are read.
    pub outputs_read: SmallVec<[usize; 4]>,
    /// Whether some input may be there for its layout alone.
    pub has_idle_input: bool,
    seen_nodes: Memo<(*const Node, usize), Lowered>,
    seen_leaves: Memo<LeafKey<'a>, Value>,
    /// What counts against [`MAX_STEPS`].
    size: usize,
}

impl<'a> Lowering<'a> {
    /// It takes kilobytes, and copying those would be a quarter of a small call's time.
    pub fn new(bindings: Bindings<'a>, frame: Frame) -> Box<Self> {
        let mut lowering = Box::<Self>::default();
        (lowering.bindings, lowering.frame) = (bindings, frame);
        lowering
    }

    /// Adds `root`, converted to `dtype`, as the next output. Returns the place of its map.
    pub fn output(
        &mut self,
        call: &str,
        root: &'a Node,
        map: AxisMap,
        dtype: DType,
    ) -> Result<usize> {
        let map = self.place_of(map);
        let result = self.tree(root, map)?;
        self.steps.check_fit(call, root, result, dtype)?;
        let converted = self.steps.convert(result, dtype);
        let value = self.steps.value(converted);
        self.steps.graph.outputs.push(value);
        Ok(map)
    }

    fn place_of(&mut self, map: AxisMap) -> usize {
        self.maps.iter().position(|other| *other == map).unwrap_or_else(|| {
            self.maps.push(map);
            self.maps.len() - 1
        })
    }

    /// The map under which the node's arguments are lowered. None if an earlier job computes it.
    fn map_below(&mut self, root: &Node, node: &Node, map: usize) -> Option<usize> {
        let targets = || self.maps[map].targets(&node.shape);
        let is_distant = node.rounds > 0 && node.era() < root.era();
        let below = match node.term {
            Term::Operation { .. } | Term::Function(_) | Term::Fold(..)
                if is_distant && !node.is_unrounded =>
            {
                return None;
            }
            Term::Relabel | Term::Built(_) => AxisMap::onto(&node.operands()[0].shape, targets()),
            Term::Fold(..)
                if node.frame.as_deref() == Some(&self.frame)
                    && targets().eq(self.frame.kept()) =>
            {
                AxisMap::onto(&node.args[0].shape, 0..self.frame.sizes.len())
            }
            Term::Fold(..) => return None,
            _ => return Some(map),
        };
        Some(self.place_of(below))
    }

    /// Lowers arguments before their users, without recursion. The deepest argument goes first,
    /// which keeps few values alive at a time.
    fn tree(&mut self, root: &'a Node, root_map: usize) -> Result<Lowered> {
        let mut path = SmallVec::<[(&Node, usize); 16]>::new();
        path.extend(self.lowered(root, root_map).is_none().then_some((root, root_map)));
        while let Some(&(node, map)) = path.last() {
            let below = self.map_below(root, node, map);
            let waiting = below.and_then(|below| {
                let args = node.operands().iter().filter(|arg| self.lowered(arg, below).is_none());
                Some((&**args.rev().max_by_key(|arg| arg.depth)?, below))
            });
            if let Some(arg) = waiting {
                path.push(arg);
                continue;
            }
            let before = self.steps.graph.value_count();
            let lowered = match below {
                Some(below) => self.node(node, below)?,
                None => Lowered::Computed(self.input(
                    Input::Memory(node.dtype),
                    Leaf { origin: Origin::Earlier(node), home: Home::Fixed, map },
                )),
            };
            self.size += usize::from(self.steps.graph.value_count() > before);
            ensure!(
                self.size <= MAX_STEPS,
                Limit,
                "the expression has more than {MAX_STEPS} steps; evaluate a part of it first"
            );
            self.seen_nodes.insert((node, map), lowered);
            path.pop();
        }
        Ok(self.lowered(root, root_map).expect("the root is lowered last"))
    }

    fn lowered(&self, node: &Node, map: usize) -> Option<Lowered> {
        self.seen_nodes.get(&(node, map))
    }

    /// Lowers a node whose arguments have been lowered under `map`.
    fn node(&mut self, node: &'a Node, map: usize) -> Result<Lowered> {
        let lowered = |arg: &std::sync::Arc<Node>| {
            self.lowered(arg, map).expect("arguments are lowered first")
        };
        let mut args: SmallVec<[Lowered; MAX_ARITY]> =
            node.operands().iter().map(lowered).collect();
        let steps = &mut self.steps;
        let result = match node.term {
            Term::Memory { ref region, .. } => self.memory(region, Home::Fixed, map),
            Term::Index(ref layout) => {
                self.generated(Input::Index, Settings::default(), layout, map)
            }
            Term::Source(source, ref draw, ref layout) => {
                self.source(source, **draw, layout, map)?
            }
            Term::Scalar(scalar) => Lowered::Known(scalar.into()),
            Term::Slot { ticket, slot } => self.slot(ticket, slot, map)?,
            Term::Cast | Term::Broadcast | Term::Relabel | Term::Built(_) => args[0],
            Term::Gather { axis, width } => {
                args.push(self.table(node, axis, width, map)?);
                self.steps.gather(&args)
            }
            Term::Pending(_) => return Err(stray_slot()),
            Term::Fold(fold, component) => steps.fold(fold, component, &args),
            Term::Function(function) => {
                for (arg, &dtype) in args.iter_mut().zip(function.args) {
                    *arg = steps.convert(*arg, dtype);
                }
                steps.step(function, &args)
            }
            Term::Operation { operation, operands, function } => {
                if let Lowered::Computed(Value::Input(_)) = args[0]
                    && has_one_answer(operation.row, node.args[0].dtype)
                {
                    (args[0], self.has_idle_input) = (Lowered::Known(Scalar::new(0).into()), true);
                }
                for (place, (arg, lowered)) in node.args.iter().zip(&mut args).enumerate() {
                    let dtype = function.args[place];
                    *lowered = steps.saturated(operation.row, place, *lowered, dtype);
                    steps.check_fit(operation.name, arg, *lowered, dtype)?;
                    // Operands go straight to the type that the function computes in, but a scalar
                    // must first become what it would be in the tensor that it is compared with.
                    if operation.promoted[place] && arg.is_weak && !operation.keeps_type {
                        *lowered = steps.convert(*lowered, operands);
                    }
                    *lowered = steps.convert(*lowered, dtype);
                }
                match operation.row {
                    Row::Select if node.is_unrounded => steps.choose(function, &args),
                    Row::Pow if let Some(exponent) = node.args[1].literal() => {
                        steps.power(function, &args, exponent)
                    }
                    _ => steps.step(function, &args),
                }
            }
        };
        Ok(if node.is_unrounded { result } else { self.steps.convert(result, node.dtype) })
    }

    fn slot(&mut self, ticket: Ticket, slot: Slot, map: usize) -> Result<Lowered> {
        let Bindings { inputs, scalars, integers, outputs, .. } = self.bindings;
        let lowered = match slot {
            _ if self.bindings.ticket != Some(ticket) => None,
            Slot::Input(place) => {
                inputs.get(place).map(|region| self.memory(region, Home::Input(place), map))
            }
            Slot::Output(place) => {
                self.outputs_read.push(place);
                outputs.get(place).map(|region| self.memory(region, Home::Output(place), map))
            }
            Slot::Scalar(place) => scalars
                .get(place)
                .map(|&value| Lowered::Known(self.steps.tape.scalar(place, value))),
            Slot::Integer(place) => integers
                .get(place)
                .map(|&value| Lowered::Known(self.steps.tape.integer(place, value))),
        };
        lowered.ok_or_else(stray_slot)
    }

    /// The input that a gather reads.
    fn table(
        &mut self,
        gather: &'a Node,
        axis: usize,
        width: usize,
        map: usize,
    ) -> Result<Lowered> {
        let region = match gather.args[3].term {
            Term::Memory { ref region, .. } => Some((&**region, Home::Fixed)),
            Term::Slot { ticket, slot: Slot::Input(place) }
                if self.bindings.ticket == Some(ticket) =>
            {
                self.bindings.inputs.get(place).map(|&region| (region, Home::Input(place)))
            }
            _ => None,
        };
        let (region, home) = region.ok_or_else(stray_slot)?;
        let (result, after) = (&self.maps[map].0, region.layout.rank() - 1 - axis);
        let own = [&result[..after], &[None], &result[after + width..gather.shape.len()]].concat();
        let (map, input) = (self.place_of(AxisMap(own.into())), Input::Table(region.dtype));
        Ok(self.shared(input, Leaf { origin: Origin::Table(region, axis), home, map }))
    }

    fn source(
        &mut self,
        source: &'static Source,
        draw: Draw,
        layout: &'a Layout,
        map: usize,
    ) -> Result<Lowered> {
        let input = Input::Source(source);
        if let Some(settings) = draw.settings() {
            return Ok(self.generated(input, settings, layout, map));
        }
        let settings = draw.filled(self.bindings.ticket, self.bindings.keys).settings();
        let origin =
            Origin::Laid { address: 0, layout, settings: settings.ok_or_else(stray_slot)? };
        Ok(self.shared(input, Leaf { origin, home: Home::Key(draw), map }))
    }

    fn memory(&mut self, region: &'a Region, home: Home, map: usize) -> Lowered {
        let Region { origin: address, dtype, ref layout, .. } = *region;
        let origin = Origin::Laid { address, layout, settings: Settings::default() };
        self.shared(Input::Memory(dtype), Leaf { origin, home, map })
    }

    fn generated(
        &mut self,
        input: Input,
        settings: Settings,
        layout: &'a Layout,
        map: usize,
    ) -> Lowered {
        let origin = Origin::Laid { address: 0, layout, settings };
        self.shared(input, Leaf { origin, home: Home::Fixed, map })
    }

    /// The one input for all equal leaves.
    fn shared(&mut self, input: Input, leaf: Leaf<'a>) -> Lowered {
        let (address, settings, layout) = match leaf.origin {
            Origin::Laid { address, layout, settings } => (address, settings, layout),
            Origin::Table(region, axis) => (region.origin, [axis as u64; 3], &region.layout),
            Origin::Earlier(_) => unreachable!("a node is lowered once"),
        };
        let place = (address, settings, layout.offset, &layout.shape[..], &layout.strides[..]);
        let key = LeafKey { input, home: leaf.home, map: leaf.map, place };
        Lowered::Computed(self.seen_leaves.get(&key).unwrap_or_else(|| {
            let value = self.input(input, leaf);
            self.seen_leaves.insert(key, value);
            value
        }))
    }

    fn input(&mut self, input: Input, leaf: Leaf<'a>) -> Value {
        self.steps.graph.inputs.push(input);
        self.leaves.push(leaf);
        Value::Input(self.leaves.len() - 1)
    }
}

/// Whether the operation gives the same for every value of `dtype`.
fn has_one_answer(row: Row, dtype: DType) -> bool {
    match row {
        Row::IsNan | Row::IsInf | Row::IsFinite => !dtype.is_float(),
        Row::Signbit => !dtype.is_float() && !dtype.is_signed(),
        _ => false,
    }
}

fn stray_slot() -> Error {
    error!(
        Argument,
        "an update's argument or a program's slot was used outside that update or program"
    )
}
