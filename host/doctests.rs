//! Compiles the manual's programs, and programs that must not compile.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/guide.md")]
struct Guide;

#[doc = include_str!("../docs/operations.md")]
struct Operations;

#[doc = include_str!("../docs/reductions.md")]
struct Reductions;

#[doc = include_str!("../docs/scans.md")]
struct Scans;

#[doc = include_str!("../docs/special-functions.md")]
struct SpecialFunctions;

#[doc = include_str!("../docs/gradients.md")]
struct Gradients;

#[doc = include_str!("../docs/fills.md")]
struct Fills;

#[doc = include_str!("../docs/indexing.md")]
struct Indexing;

#[doc = include_str!("../docs/scatters.md")]
struct Scatters;

#[doc = include_str!("../docs/sorts.md")]
struct Sorts;

#[doc = include_str!("../docs/porting.md")]
struct Porting;

#[cfg(all(feature = "ndarray", feature = "npy", feature = "safetensors"))]
#[doc = include_str!("../docs/files.md")]
struct Files;

#[cfg(feature = "cuda")]
#[doc = include_str!("../docs/interop.md")]
struct Interop;

/// Stable rustdoc accepts any error, so each case has a twin that shows that the rest compiles.
///
/// ```
/// use stridewise::{Expr, Result, Tensor, View, update_all};
/// fn other_tensor(x: &mut Tensor, y: &Tensor) -> Result<()> {
///     x.assign(y.permute([1, 0])?)?;
///     x.update(|old| old + y.permute([1, 0]).unwrap())
/// }
/// fn two_targets(x: &mut Tensor, y: &mut Tensor) -> Result<()> {
///     update_all((x.view_mut(), y.view_mut()), |(a, b)| (b, a))
/// }
/// fn shared(view: View<'_>) -> Result<View<'_>> {
///     View::clone(&view).broadcast_to([2, 2])
/// }
/// fn borrowed(x: &Tensor) -> (View<'_>, Expr<'_>) {
///     (x.view(), x + 1)
/// }
/// fn owned(x: Tensor) -> Expr<'static> {
///     x + 1
/// }
/// fn evaluated_first(x: &mut Tensor) -> Result<()> {
///     let next = (&*x + 1).eval()?;
///     x.assign(next)
/// }
/// ```
///
/// An update cannot read its target through another view:
///
/// ```compile_fail,E0502
/// fn overlapping(x: &mut stridewise::Tensor) -> stridewise::Result<()> {
///     x.update(|old| old + x.permute([1, 0]).unwrap())
/// }
/// ```
///
/// Nor can a stored expression:
///
/// ```compile_fail,E0502
/// fn stored(x: &mut stridewise::Tensor) -> stridewise::Result<()> {
///     let next = &*x + 1;
///     x.assign(next)
/// }
/// ```
///
/// Two targets cannot share memory:
///
/// ```compile_fail,E0499
/// fn one_target_twice(x: &mut stridewise::Tensor) -> stridewise::Result<()> {
///     stridewise::update_all((x.view_mut(), x.view_mut()), |(a, b)| (b, a))
/// }
/// ```
///
/// A mutable view cannot be broadcast or cloned:
///
/// ```compile_fail,E0599
/// fn broadcast(view: stridewise::ViewMut<'_>) {
///     view.broadcast_to([2, 2]);
/// }
/// ```
///
/// ```compile_fail,E0599
/// fn cloned(view: stridewise::ViewMut<'_>) {
///     stridewise::ViewMut::clone(&view);
/// }
/// ```
///
/// Neither a view nor an expression outlives its tensor:
///
/// ```compile_fail,E0515
/// fn dangling(x: stridewise::Tensor) -> stridewise::View<'static> {
///     x.view()
/// }
/// ```
///
/// ```compile_fail,E0515
/// fn dangling(x: stridewise::Tensor) -> stridewise::Expr<'static> {
///     &x + 1
/// }
/// ```
struct Borrowing;
