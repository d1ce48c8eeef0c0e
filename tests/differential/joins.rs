//! Random joins, borders and rolls, against a formula for each index.

use fastrand::Rng;
use stridewise::{DType, Device, Result, Tensor, View, concat, stack};

use crate::case::Buffer;
use crate::data::Data;
use crate::operations::value::{Value, assert_same, tensor, values};
use crate::placement::Placement;

struct Part {
    shape: Vec<usize>,
    placement: Placement,
    memory: Tensor,
    /// In row-major order.
    elements: Vec<Value>,
}

impl Part {
    fn draw(rng: &mut Rng, shape: Vec<usize>, dtype: DType, device: &Device) -> Result<Self> {
        let placement = match rng.bool() {
            true => Placement::random(rng, shape.len(), true),
            false => Placement::dense(shape.len()),
        };
        let buffer = Buffer { placement, data: Data::Random(rng.u64(..)) };
        let contents = buffer.contents(dtype, &shape);
        let elements = buffer.placement.places(&shape).iter().map(|&at| contents[at]).collect();
        let memory = tensor(&contents, dtype, device)?;
        Ok(Self { shape, placement: buffer.placement, memory, elements })
    }

    fn view(&self) -> View<'_> {
        let view = self.placement.view(self.memory.view(), &self.shape);
        view.and_then(|view| view.broadcast_to(&self.shape)).unwrap()
    }

    fn at(&self, index: &[usize]) -> Value {
        self.elements[index.iter().zip(&self.shape).fold(0, |at, (own, size)| at * size + own)]
    }
}

pub fn check(seed: u64, device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(seed);
    let dtype = *rng.choice(DType::ALL).unwrap();
    let mut shape = Vec::from_iter((0..rng.usize(1..4)).map(|_| rng.usize(1..40)));
    let (rank, axis) = (shape.len(), rng.usize(..shape.len()));
    // A GPU joins megabytes in other ways.
    if device.is_cuda() && rng.u8(..4) == 0 {
        shape[0] *= (2 << 20) / dtype.size() / shape.iter().product::<usize>();
    }
    let mut parts = vec![Part::draw(rng, shape.clone(), dtype, device)?];
    let mut wanted = shape.clone();
    let compare = |found: Tensor, shape: &[usize], formula: &dyn Fn(Vec<usize>) -> Value| {
        assert_eq!((found.dtype(), found.shape()), (dtype, shape), "seed {seed}");
        let element = |mut rest: usize| {
            let mut index = shape.to_vec();
            index.iter_mut().rev().for_each(|size| (*size, rest) = (rest % *size, rest / *size));
            formula(index)
        };
        let expected = Vec::from_iter((0..found.len()).map(element));
        assert_same(&values(&found)?, &expected, |at| format!("element {at} of seed {seed}"));
        Ok(())
    };
    match rng.u8(..8) {
        0..3 => {
            for _ in 0..rng.usize(1..4) {
                shape[axis] = rng.usize(1..=parts[0].shape[axis] + 2);
                wanted[axis] += shape[axis];
                parts.push(Part::draw(rng, shape.clone(), dtype, device)?);
            }
            compare(concat(axis, parts.iter().map(Part::view)).eval()?, &wanted, &|mut index| {
                let mut rest = &parts[..];
                while index[axis] >= rest[0].shape[axis] {
                    index[axis] -= rest[0].shape[axis];
                    rest = &rest[1..];
                }
                rest[0].at(&index)
            })
        }
        3 | 4 => {
            for _ in 0..rng.usize(1..3) {
                parts.push(Part::draw(rng, shape.clone(), dtype, device)?);
            }
            let axis = rng.usize(..=rank);
            wanted.insert(axis, parts.len());
            compare(stack(axis, parts.iter().map(Part::view)).eval()?, &wanted, &|mut index| {
                parts[index.remove(axis)].at(&index)
            })
        }
        5 => {
            let shift = rng.isize(-99..100);
            compare(parts[0].view().roll(axis, shift).eval()?, &wanted, &|mut index| {
                index[axis] = (index[axis] as isize - shift).rem_euclid(shape[axis] as isize) as _;
                parts[0].at(&index)
            })
        }
        _ => {
            let widths = Vec::from_iter((0..rank).map(|_| (rng.usize(..3), rng.usize(..3))));
            wanted.iter_mut().zip(&widths).for_each(|(size, ends)| *size += ends.0 + ends.1);
            type Source = fn(isize, isize) -> Option<isize>;
            let x = parts[0].view();
            let (padded, source): (_, Source) = match rng.u8(..3) {
                0 => {
                    (x.pad(&widths, true).eval()?, |at, size| (0..size).contains(&at).then_some(at))
                }
                1 => (x.pad_edge(&widths).eval()?, |at, size| Some(at.clamp(0, size - 1))),
                _ => (x.pad_wrap(&widths).eval()?, |at, size| Some(at.rem_euclid(size))),
            };
            compare(padded, &wanted, &|index| {
                let inner = |axis: usize| {
                    let at = index[axis] as isize - widths[axis].0 as isize;
                    source(at, shape[axis] as isize).map(|at| at as usize)
                };
                let index: Option<Vec<_>> = (0..rank).map(inner).collect();
                index.map_or(Value::Int(1).cast(dtype), |index| parts[0].at(&index))
            })
        }
    }
}
