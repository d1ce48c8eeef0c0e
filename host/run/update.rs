//! Rewriting tensors in place.

use smallvec::SmallVec;

use super::invocation::{SlotValues, write};
use crate::base::error::{Result, ensure};
use crate::base::list::List;
use crate::expr::Expr;
use crate::expr::key::Scope;
use crate::expr::node::Slot;
use crate::tensor::Tensor;
use crate::tensor::view::ViewMut;

mod sealed {
    use crate::base::error::Result;
    use crate::tensor::view::ViewMut;

    pub trait Target<'a> {
        fn into_view(self) -> ViewMut<'a>;
    }

    pub trait Targets<'a, Exprs> {
        fn update(self, change: impl FnOnce(Exprs) -> Exprs) -> Result<()>;
    }
}

/// What [`update_all`] writes: a tuple of up to eight `&mut Tensor`, `ViewMut` or `&mut ViewMut`, or
/// an array or a `Vec` of any number, or a slice of tensors. `Exprs` is a tuple, an array or a `Vec` of
/// as many [`Expr`].
pub trait Targets<'a, Exprs>: sealed::Targets<'a, Exprs> {}

impl<'a, Exprs, T: sealed::Targets<'a, Exprs>> Targets<'a, Exprs> for T {}

impl<'a> sealed::Target<'a> for &'a mut Tensor {
    fn into_view(self) -> ViewMut<'a> {
        self.view_mut()
    }
}

impl<'a> sealed::Target<'a> for &'a mut ViewMut<'_> {
    fn into_view(self) -> ViewMut<'a> {
        self.view_mut()
    }
}

impl<'a> sealed::Target<'a> for ViewMut<'a> {
    fn into_view(self) -> ViewMut<'a> {
        self
    }
}

impl<'a, T: sealed::Target<'a>, const N: usize> sealed::Targets<'a, [Expr<'a>; N]> for [T; N] {
    fn update(self, change: impl FnOnce([Expr<'a>; N]) -> [Expr<'a>; N]) -> Result<()> {
        update_views(self.map(T::into_view), change)
    }
}

impl<'a, T: sealed::Target<'a>> sealed::Targets<'a, Vec<Expr<'a>>> for Vec<T> {
    fn update(self, change: impl FnOnce(Vec<Expr<'a>>) -> Vec<Expr<'a>>) -> Result<()> {
        update_views(Vec::from_iter(self.into_iter().map(T::into_view)), change)
    }
}

impl<'a> sealed::Targets<'a, Vec<Expr<'a>>> for &'a mut [Tensor] {
    fn update(self, change: impl FnOnce(Vec<Expr<'a>>) -> Vec<Expr<'a>>) -> Result<()> {
        Vec::from_iter(self).update(change)
    }
}

impl<'a> sealed::Targets<'a, Vec<Expr<'a>>> for &'a mut Vec<Tensor> {
    fn update(self, change: impl FnOnce(Vec<Expr<'a>>) -> Vec<Expr<'a>>) -> Result<()> {
        self[..].update(change)
    }
}

macro_rules! impl_targets {
    (@expr $type:ident) => { Expr<'a> };
    ($(($($type:ident $field:tt),*))*) => {$(
        impl<'a, $($type: sealed::Target<'a>),*> sealed::Targets<'a, ($(impl_targets!(@expr $type),)*)>
            for ($($type,)*)
        {
            fn update(
                self,
                change: impl FnOnce(($(impl_targets!(@expr $type),)*)) -> ($(impl_targets!(@expr $type),)*),
            ) -> Result<()> {
                update_views([$(self.$field.into_view()),*], |old| change(old.into()).into())
            }
        }
    )*};
}

impl_targets! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

fn update_views<'a, L>(
    targets: L,
    change: impl FnOnce(L::Of<Expr<'a>>) -> L::Of<Expr<'a>>,
) -> Result<()>
where
    L: List<Of<Expr<'a>>: AsRef<[Expr<'a>]>> + AsRef<[ViewMut<'a>]>,
{
    let (scope, targets) = (Scope::new(), targets.as_ref());
    let old = |(number, target): (usize, &ViewMut<'_>)| {
        Expr::slot(scope, Slot::Output(number), target.dtype(), Some(target.shape()))
    };
    let values = change(L::collect(targets.iter().enumerate().map(old)));
    let (values, count) = (values.as_ref(), targets.len());
    ensure!(
        values.len() == count,
        Argument,
        "update: {} values do not fit {count} targets",
        values.len()
    );
    let outputs = &SmallVec::<[_; 8]>::from_iter(targets.iter().map(|target| &target.region));
    let slots = SlotValues { scope: Some(scope), outputs, ..SlotValues::default() };
    // SAFETY: the targets are mutable views.
    unsafe { write("update", values, slots) }
}

/// Rewrites several tensors, those of one shape in one pass. Every read sees the old values.
///
/// ```
/// # use stridewise::{Tensor, update_all};
/// let mut position = Tensor::from_vec(vec![0.0f32, 1.0], [2])?;
/// let mut velocity = Tensor::from_vec(vec![2.0f32, 4.0], [2])?;
/// update_all((&mut position, &mut velocity), |(p, v)| (p + &v * 0.5, v - 1.0))?;
/// assert_eq!(position.to_vec::<f32>()?, [1.0, 3.0]);
/// # Ok::<(), stridewise::Error>(())
/// ```
pub fn update_all<'a, Exprs>(
    targets: impl Targets<'a, Exprs>,
    change: impl FnOnce(Exprs) -> Exprs,
) -> Result<()> {
    targets.update(change)
}
