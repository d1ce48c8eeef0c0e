//! Lends candle's memory to stridewise, for reading and for new results.

use std::collections::BTreeMap;
use std::ptr;

use candle_core::{Error, Layout, Result, Shape, Storage, StorageRef, Tensor, bail};
use stridewise::{DType, Expr, TensorView, View, ViewMut, update_all};

use crate::site::{Guard, Site};
use crate::vector::Vector;

/// The dtypes that both libraries have.
const DTYPES: [(candle_core::DType, DType); 10] = [
    (candle_core::DType::U8, DType::U8),
    (candle_core::DType::U32, DType::U32),
    (candle_core::DType::I16, DType::I16),
    (candle_core::DType::I32, DType::I32),
    (candle_core::DType::I64, DType::I64),
    (candle_core::DType::F8E4M3, DType::F8E4M3),
    (candle_core::DType::BF16, DType::BF16),
    (candle_core::DType::F16, DType::F16),
    (candle_core::DType::F32, DType::F32),
    (candle_core::DType::F64, DType::F64),
];

pub fn dtype_of(tensor: &Tensor) -> Result<DType> {
    match DTYPES.iter().find(|pair| pair.0 == tensor.dtype()) {
        Some(pair) => Ok(pair.1),
        None => bail!("stridewise has no dtype like {:?}", tensor.dtype()),
    }
}

/// Tells storages apart, and orders their locks as candle does. The thread must not hold this one's.
pub fn storage_key(tensor: &Tensor) -> usize {
    ptr::from_ref(&*tensor.storage_and_layout().0).addr()
}

/// # Safety
/// The vector must be of `site`, and borrowed as the view's type needs for as long as the view is used.
/// A mutable view's layout must not repeat an element.
pub unsafe fn view_of<Borrow>(
    site: &Site,
    (start, len, dtype): Vector,
    layout: &Layout,
) -> Result<TensorView<Borrow>> {
    let (shape, strides, offset) = (layout.dims(), layout.stride(), layout.start_offset());
    // Safe code can make a tensor whose storage is too short for it.
    let last = shape.iter().zip(strides).try_fold(offset, |last, (&size, &stride)| {
        last.checked_add(size.saturating_sub(1).checked_mul(stride)?)
    });
    if !shape.contains(&0) && last.is_none_or(|last| last >= len) {
        bail!("{layout:?} reaches outside its storage of {len} elements");
    }
    let address = start.wrapping_add(offset.wrapping_mul(dtype.size()) as u64);
    let strides = Vec::from_iter(strides.iter().map(|stride| stride.cast_signed()));
    // SAFETY: the elements lie in the vector. Work on the CPU is done when a call returns, and on a
    // GPU candle frees and reuses memory in the order of the stream that we work on.
    unsafe { TensorView::from_raw_parts(address, dtype, shape, strides, &site.device()) }
        .map_err(Error::wrap)
}

/// A tensor, and the expression that stands for it.
///
/// Despite its lifetime, `expr` may run only while [`Loans`] hold `tensor` and give the same `vector`.
#[derive(Clone)]
pub struct Operand {
    /// Comes first, to be dropped before the stream that `tensor` holds.
    pub expr: Expr<'static>,
    pub vector: Vector,
    /// See [`storage_key`].
    pub key: usize,
    pub tensor: Tensor,
}

/// Keeps writers away from some tensors.
pub struct Loans<'a> {
    /// By the storage's address. To lock one twice would deadlock beside a waiting writer.
    guards: BTreeMap<usize, StorageRef<'a>>,
    tensors: Vec<(usize, &'a Tensor)>,
}

impl<'a> Loans<'a> {
    pub fn new(tensors: impl IntoIterator<Item = &'a Tensor>) -> Self {
        let guard = |tensor: &'a Tensor| tensor.storage_and_layout().0;
        let tensors = Vec::from_iter(tensors.into_iter().map(|one| (storage_key(one), one)));
        let distinct = BTreeMap::from_iter(tensors.iter().copied()).into_iter();
        Self { guards: distinct.map(|(key, tensor)| (key, guard(tensor))).collect(), tensors }
    }

    /// Whether the tensor at `place` has the storage of another.
    pub fn is_shared(&self, place: usize) -> bool {
        self.tensors.iter().filter(|other| other.0 == self.tensors[place].0).count() > 1
    }

    /// One for each tensor. The guards must be kept until the expressions have run.
    pub fn operands<'b>(&'b self, site: &'b Site) -> Result<(Vec<Operand>, Vec<Guard<'b>>)> {
        let operand = |&(key, tensor): &(usize, &Tensor)| {
            dtype_of(tensor)?;
            let (vector, guard) = site.read(&self.guards[&key])?;
            // SAFETY: by the rule of `Operand`, the view is read only while its storage is locked.
            let view: View<'static> = unsafe { view_of(site, vector, tensor.layout())? };
            Ok((Operand { expr: view.into(), vector, key, tensor: tensor.clone() }, guard))
        };
        self.tensors.iter().map(operand).collect()
    }
}

/// What a new contiguous tensor is made from.
pub type Computed = (Storage, Shape);

/// The dtype of the tensor that is to hold `value`.
fn dtype_for(value: &Expr<'_>) -> Result<candle_core::DType> {
    let ours = value.dtype().map_err(Error::wrap)?;
    let stored = if ours == DType::Bool { DType::U8 } else { ours };
    match DTYPES.iter().find(|pair| pair.1 == stored) {
        Some(pair) => Ok(pair.0),
        None => bail!("a result is {ours}, which candle lacks; cast it"),
    }
}

pub fn evaluate(site: &Site, values: &[Expr<'_>]) -> Result<Vec<Computed>> {
    let allocate = |value: &Expr<'_>| {
        let shape = value.shape().map_err(Error::wrap)?.into();
        Ok((site.allocate(&shape, dtype_for(value)?)?, shape))
    };
    let mut results = values.iter().map(allocate).collect::<Result<Vec<_>>>()?;
    let (mut targets, mut guards) = (Vec::<ViewMut<'_>>::new(), Vec::new());
    for (storage, shape) in &mut results {
        let (vector, guard) = site.write(storage.into())?;
        guards.push(guard);
        // SAFETY: the storage is new, and stays borrowed until the views are gone.
        targets.push(unsafe { view_of(site, vector, &Layout::contiguous(&*shape))? });
    }
    update_all(targets, |_| values.to_vec()).map_err(Error::wrap)?;
    drop(guards);
    Ok(results)
}
