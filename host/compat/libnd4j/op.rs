//! Finding an operation and running it.

use std::fmt;
use std::str::FromStr;

use stridewise_kernels::dtype::DType;

use super::Form;
use super::form::cut;
use super::operands::{Operands, Parameters, dtype};
use super::table::{Definition, Family, TABLE};
use crate::base::error::{Error, Result, ensure, error};
use crate::base::fp8::ensure_computable;
use crate::expr::Expr;
use crate::expr::node::same_device;
use crate::tensor::view::{View, ViewMut};

/// A broadcast operation `z = op(x, y)`, with its extra parameters. It parses from its name.
#[derive(Clone, Copy)]
pub struct BroadcastOp {
    definition: &'static Definition,
    parameters: Parameters,
}

impl BroadcastOp {
    /// All fifty operations, by family and then by number.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|definition| Self { definition, parameters: Parameters::default() })
    }

    /// The operation with this number in `family`.
    pub fn from_number(family: Family, number: u32) -> Result<Self> {
        Self::all().find(|op| (op.family(), op.number()) == (family, number)).ok_or_else(|| {
            error!(Argument, "libnd4j's {family:?} family has no operation number {number}")
        })
    }

    /// The list that the operation is in.
    pub fn family(self) -> Family {
        self.definition.family
    }

    /// The operation's number in its family.
    pub fn number(self) -> u32 {
        self.definition.number
    }

    /// libnd4j's name, such as `"SquaredSubtract"`.
    pub fn name(self) -> &'static str {
        self.definition.name
    }

    /// Sets libnd4j's `extraParams`. An operation ignores those that it has no use for.
    ///
    /// | Operation | Parameters |
    /// |---|---|
    /// | `Epsilon` | optional: a bound, which counts if it is above 1e-5 |
    /// | `And`, `Or`, `Xor` | optional: the value that is false, in place of 0 |
    /// | `MatchCondition` | required: one that is unused, eps, and the mode from 0 to 15 |
    #[must_use]
    pub fn with_parameters(self, parameters: impl AsRef<[f64]>) -> Self {
        let parameters = std::array::from_fn(|at| parameters.as_ref().get(at).copied());
        Self { parameters, ..self }
    }

    /// The result in dtype `z` as an expression, which fuses with others. Shapes broadcast by
    /// NumPy's rule.
    pub fn expr<'a>(self, x: impl Into<Expr<'a>>, y: impl Into<Expr<'a>>, z: DType) -> Expr<'a> {
        let (name, parameters) = (self.name(), self.parameters);
        let operands = Operands { name, x: x.into(), y: y.into(), z, parameters };
        let dtypes = [dtype(&operands.x), dtype(&operands.y), z];
        if let Err(error) = dtypes.into_iter().try_for_each(|own| ensure_computable(name, own)) {
            return Expr::failed(error);
        }
        // Some operations read only one operand, but the other still shapes the result.
        (self.definition.formula)(&operands).cast(z).spanning(name, [operands.x, operands.y])
    }

    /// Writes `op(x, y)` to `z`, which must have the shape that `form` gives the result.
    pub fn apply<'x, 'y, 'z>(
        self,
        x: impl Into<View<'x>>,
        y: impl Into<View<'y>>,
        z: impl Into<ViewMut<'z>>,
        form: &Form,
    ) -> Result<()> {
        let (large, small) = form.swap_if_inverse(x.into(), y.into());
        self.run(Some(large), small, z.into(), form)
    }

    /// Like [`apply`](Self::apply), with `z` as the large operand too. That is Y in the
    /// [`inverse`](Form::inverse) form, and X in the others.
    pub fn apply_in_place<'z, 'other>(
        self,
        z: impl Into<ViewMut<'z>>,
        other: impl Into<View<'other>>,
        form: &Form,
    ) -> Result<()> {
        self.run(None, other.into(), z.into(), form)
    }

    /// Without `large`, `z` takes its place.
    fn run(
        self,
        large: Option<View<'_>>,
        small: View<'_>,
        mut z: ViewMut<'_>,
        form: &Form,
    ) -> Result<()> {
        let (name, dtype) = (self.name(), z.dtype());
        let whole = large.clone().unwrap_or_else(|| z.view());
        let small = form.lay(name, small, whole.shape())?;
        // Checking the whole first refuses the same calls whatever the range, even an empty one.
        let result = self.in_form(form, whole.into(), &small, dtype);
        let shape = result.shape()?;
        ensure!(shape == z.shape(), Shape, "{name}: Z must be {shape:?}, not {:?}", z.shape());
        same_device(name, small.device(), z.device())?;
        for block in form.blocks(name, z.shape())? {
            let mut target = cut(z.view_mut(), &block)?;
            match &large {
                Some(large) => {
                    let large = cut(large.view(), &block)?;
                    target.assign(self.in_form(form, large.into(), &small, dtype))?;
                }
                None => target.update(|large| self.in_form(form, large, &small, dtype))?,
            }
        }
        Ok(())
    }

    fn in_form<'a>(self, form: &Form, large: Expr<'a>, small: &'a View<'_>, z: DType) -> Expr<'a> {
        let (x, y) = form.swap_if_inverse(large, small.into());
        self.expr(x, y, z)
    }
}

impl FromStr for BroadcastOp {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::all().find(|op| op.name() == name);
        found.ok_or_else(|| error!(Argument, "libnd4j has no broadcast operation called {name:?}"))
    }
}

impl fmt::Display for BroadcastOp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Debug for BroadcastOp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = formatter.debug_tuple(self.name());
        for parameter in self.parameters.iter().flatten() {
            tuple.field(parameter);
        }
        tuple.finish()
    }
}
