//! Rewriting tensors in place.

use super::invocation::{SlotValues, write};
use crate::base::error::Result;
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
/// an array of any number. `Exprs` is a tuple or an array of as many [`Expr`].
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

macro_rules! impl_targets {
    (@expr $type:ident) => { Expr<'a> };
    ($(($($type:ident $place:tt),*))*) => {$(
        impl<'a, $($type: sealed::Target<'a>),*> sealed::Targets<'a, ($(impl_targets!(@expr $type),)*)>
            for ($($type,)*)
        {
            fn update(
                self,
                change: impl FnOnce(($(impl_targets!(@expr $type),)*)) -> ($(impl_targets!(@expr $type),)*),
            ) -> Result<()> {
                update_views([$(self.$place.into_view()),*], |old| change(old.into()).into())
            }
        }
    )*};
}

impl_targets! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

fn update_views<'a, const N: usize>(
    targets: [ViewMut<'a>; N],
    change: impl FnOnce([Expr<'a>; N]) -> [Expr<'a>; N],
) -> Result<()> {
    let scope = Scope::new();
    let values = change(std::array::from_fn(|place| {
        Expr::slot(scope, Slot::Output(place), targets[place].dtype(), Some(targets[place].shape()))
    }));
    let outputs = &targets.each_ref().map(|target| &target.region);
    let slots = SlotValues { scope: Some(scope), outputs, ..SlotValues::default() };
    // SAFETY: the targets are mutable views.
    unsafe { write("update", &values, slots) }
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
