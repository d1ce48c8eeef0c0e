//! A request whose operands' shapes are known, and the formula that it stands for.
//!
//! A call that repeats runs from its script and never looks at the formula, whose nodes would be most
//! of that call's cost. So a thread remembers each formula's *outline*, and makes the formula itself
//! again only when it is lowered.

use std::cell::RefCell;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use stridewise_kernels::dtype::DType;

use super::node::{Args, Frame, Node, Term};
use super::request::{Request, Rows, Task};
use crate::base::error::Result;
use crate::base::layout::Shape;
use crate::device::Device;

/// Outlines kept for each thread. One more starts them again.
const CAPACITY: usize = 1024;

thread_local! {
    static OUTLINES: RefCell<FxHashMap<Key, Outline>> = RefCell::default();
}

pub(crate) struct Built {
    pub request: Arc<Request>,
    /// Nodes with equal numbers make the same formula of their argument.
    pub number: Option<NonZeroU64>,
    formula: OnceLock<Arc<Node>>,
}

/// All that an outline depends on, for one operand without folds.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    task: Task,
    correction: u64,
    dtype: DType,
    depth: u32,
    reduced: u64,
    shapes: [Shape; 2],
}

/// What a node takes from its formula.
#[derive(Clone)]
struct Outline {
    number: Option<NonZeroU64>,
    dtype: DType,
    shape: Shape,
    depth: u32,
    frame: Option<Arc<Frame>>,
    level: u32,
    rounds: u32,
}

impl Built {
    pub(super) fn node(request: Arc<Request>, args: Args, device: Option<Device>) -> Result<Node> {
        let (rows, formula) = (request.rows(&args)?, OnceLock::new());
        let key = Key::of(&rows);
        let outline = match key.as_ref().and_then(Key::recall) {
            Some(outline) => outline,
            None => {
                let made = rows.formula().node?;
                let outline = Outline::new(formula.get_or_init(|| made), &rows);
                match key {
                    Some(key) => key.remember(outline),
                    None => outline,
                }
            }
        };
        drop(rows);
        let Outline { number, dtype, shape, depth, frame, level, rounds } = outline;
        let term = Term::Built(Box::new(Self { request, number, formula }));
        let mut node = Node::over(term, dtype, shape, device, args);
        node.depth = node.depth.max(depth.saturating_add(1));
        (node.frame, node.level, node.rounds) = (frame, level, rounds);
        Ok(node)
    }

    /// `args` must be those of its node.
    pub fn formula(&self, args: &[Arc<Node>]) -> &Arc<Node> {
        self.formula.get_or_init(|| {
            let formula = self.request.rows(args).and_then(|rows| rows.formula().node);
            formula.unwrap_or_else(|error| unreachable!("its outline was made: {error}"))
        })
    }
}

impl Key {
    fn of(rows: &Rows<'_>) -> Option<Self> {
        let [operand] = rows.args else { return None };
        (operand.rounds == 0).then(|| Self {
            task: rows.request.task,
            correction: rows.request.correction.to_bits(),
            dtype: operand.dtype,
            depth: operand.depth,
            reduced: rows.reduced,
            shapes: [&operand.shape, &rows.outer_shape].map(|shape| Shape::from_slice(shape)),
        })
    }

    fn recall(&self) -> Option<Outline> {
        OUTLINES.try_with(|known| known.borrow().get(self).cloned()).ok()?
    }

    /// Gives the outline its number.
    fn remember(self, mut outline: Outline) -> Outline {
        static ISSUED: AtomicU64 = AtomicU64::new(1);
        outline.number = NonZeroU64::new(ISSUED.fetch_add(1, Ordering::Relaxed));
        // A thread that is ending keeps nothing.
        _ = OUTLINES.try_with(|known| {
            let known = &mut *known.borrow_mut();
            if known.len() == CAPACITY {
                known.clear();
            }
            known.insert(self, outline.clone());
        });
        outline
    }
}

impl Outline {
    fn new(formula: &Node, rows: &Rows<'_>) -> Self {
        let Node { dtype, depth, level, rounds, .. } = *formula;
        let shape = if rows.request.task.is_per_row() { &rows.outer_shape } else { &formula.shape };
        let (shape, frame) = (shape.clone(), formula.frame.clone());
        Self { number: None, dtype, shape, depth, frame, level, rounds }
    }
}
