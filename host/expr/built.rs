//! A request whose operands' shapes are known, and the formula that it stands for.

use std::sync::Arc;

use super::node::{Args, Node, Term};
use super::request::Request;
use crate::base::error::Result;
use crate::device::Device;

pub(crate) struct Built {
    pub request: Arc<Request>,
    pub formula: Arc<Node>,
}

impl Built {
    pub(super) fn node(request: Arc<Request>, args: Args, device: Option<Device>) -> Result<Node> {
        let (dtype, rows) = (request.dtype(&args)?, request.rows(&args)?);
        let (shape, formula) = (rows.shape()?, rows.formula().node?);
        debug_assert_eq!(dtype, formula.dtype, "{}", request.name);
        drop(rows);
        let Node { depth, level, rounds, .. } = *formula;
        let frame = formula.frame.clone();
        let term = Term::Built(Box::new(Self { request, formula }));
        let mut node = Node::over(term, dtype, shape, device, args);
        node.depth = node.depth.max(depth.saturating_add(1));
        (node.frame, node.level, node.rounds) = (frame, level, rounds);
        Ok(node)
    }
}
