//! Draws a graph of views, joins, gathers, reductions, scans, sorts, scatters, fills and arithmetic.

use fastrand::Rng;
use stridewise::{Axes, DType, Expr, Fill, Generator, INFER, concat, stack};

type Build = Box<dyn for<'a> Fn(&[Expr<'a>]) -> Expr<'a>>;

/// For an index of the result: an operand's number, and the index there.
type Source = Box<dyn Fn(Vec<usize>) -> (usize, Vec<usize>)>;

pub struct Step {
    pub text: String,
    pub args: Vec<usize>,
    pub shape: Vec<usize>,
    /// None for an input.
    pub build: Option<Build>,
    /// For a step that only moves elements.
    pub source: Option<Source>,
}

pub struct Graph {
    pub steps: Vec<Step>,
    pub dtype: DType,
    /// Whether it must have a gradient everywhere.
    is_smooth: bool,
    max_len: usize,
    rng: Rng,
}

pub fn len_of(shape: &[usize]) -> usize {
    shape.iter().product()
}

pub fn flat(index: &[usize], shape: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |at, (own, size)| at * size + own)
}

pub fn unflat(mut rest: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    index.iter_mut().rev().for_each(|size| (*size, rest) = (rest % *size, rest / *size));
    index
}

fn with(shape: &[usize], axis: usize, size: usize) -> Vec<usize> {
    [&shape[..axis], &[size], &shape[axis + 1..]].concat()
}

/// Adds a step, whose text is its formula and the named values.
macro_rules! step {
    ($graph:ident, $args:expr, $shape:expr, [$($value:ident),*], |$x:ident| $build:expr
        $(, |$index:ident| $source:expr)?) => {{
        let text = format!("{}{}", stringify!($build), [String::new() $(, format!(", {} = {:?}", stringify!($value), $value))*].concat());
        let (args, shape) = ($args.to_vec(), $shape.to_vec());
        let build: Build = { $(#[allow(unused_variables)] let $value = $value.to_owned();)* Box::new(move |$x| $build) };
        #[allow(unused_mut)]
        let source = None::<Source> $(.or(Some(Box::new(move |mut $index| $source))))?;
        $graph.steps.push(Step { text, args, shape, build: Some(build), source });
        $graph.steps.len() - 1
    }};
}

// It comes after `step!`, which it uses.
mod ordering;

impl Graph {
    /// The first step is an input, and the last has its shape.
    pub fn draw(seed: u64, dtype: DType, is_smooth: bool, max_len: usize) -> Self {
        let mut graph =
            Self { steps: Vec::new(), dtype, is_smooth, max_len, rng: Rng::with_seed(seed) };
        let rank = graph.rng.usize(1..4);
        let most = (max_len as f64 / 4.0).powf(1.0 / rank as f64) as usize;
        let shape = Vec::from_iter((0..rank).map(|_| {
            let size = graph.rng.usize(1..=most);
            if graph.rng.bool() { size.next_multiple_of(4) } else { size }
        }));
        let mut last = graph.input(shape.clone());
        for _ in 0..graph.rng.usize(2..14) {
            let from = if graph.rng.u8(..5) == 0 { graph.rng.usize(..=last) } else { last };
            last = graph.grow(from);
        }
        // An update then writes in place.
        if graph.rng.u8(..8) == 0 {
            graph.put(0, last)
        } else {
            graph.fitted(last, &shape)
        };
        graph
    }

    fn input(&mut self, shape: Vec<usize>) -> usize {
        self.steps.push(Step {
            text: "input".into(),
            args: vec![],
            shape,
            build: None,
            source: None,
        });
        self.steps.len() - 1
    }

    /// A value of this shape: a new one, or one that the graph has.
    fn partner(&mut self, shape: Vec<usize>) -> usize {
        let alike =
            Vec::from_iter((0..self.steps.len()).filter(|&at| self.steps[at].shape == shape));
        let dtype = self.dtype;
        match (self.rng.u8(..8), self.rng.choice(alike)) {
            (0..4, Some(known)) => known,
            (0..3, None) => {
                let from = self.rng.usize(..self.steps.len());
                self.fitted(from, &shape)
            }
            (4, _) => self.random(shape),
            (5, _) => step!(self, [], shape, [shape], |_x| Fill::range(0.0, 0.0625)
                .expr(&shape, dtype)
                .cos()),
            _ => self.input(shape),
        }
    }

    /// A value from which indices are made. In a smooth graph no input moves it.
    fn decider(&mut self, shape: Vec<usize>) -> usize {
        if self.is_smooth { self.random(shape) } else { self.partner(shape) }
    }

    fn random(&mut self, shape: Vec<usize>) -> usize {
        let (dtype, key) = (self.dtype, Generator::new(self.rng.u64(..)).next_key());
        step!(self, [], shape, [shape], |_x| Fill::uniform(-1.0, 1.0, key).expr(&shape, dtype))
    }

    /// The elements of `from`, cut or repeated to fill `shape`.
    fn fitted(&mut self, from: usize, shape: &[usize]) -> usize {
        let (old, new) = (self.steps[from].shape.clone(), shape.to_vec());
        let (has, needs) = (len_of(&old), len_of(shape));
        let more = needs.saturating_sub(has);
        step!(
            self,
            [from],
            shape,
            [new],
            |x| x[0].flatten(..).pad_wrap([(0, more)]).slice(0, ..needs).reshape(&new),
            |at| (0, unflat(flat(&at, &new) % has, &old))
        )
    }

    fn grow(&mut self, from: usize) -> usize {
        let shape = self.steps[from].shape.clone();
        let may_grow = len_of(&shape) * 3 <= self.max_len && shape.len() < 5;
        if shape.is_empty() {
            return step!(self, [from], [1, 3], [], |x| x[0].broadcast_to([1, 3]), |_at| (
                0,
                vec![]
            ));
        }
        let axis = self.rng.usize(..shape.len());
        match self.rng.u8(..23) {
            0..3 if may_grow => self.join(from, shape, axis),
            3 if may_grow => self.repeat(from, shape, axis),
            0..8 => self.view(from, shape, axis),
            8 | 9 => self.reduce(from, shape, axis),
            10 => self.gather(from, shape, axis),
            11 => step!(self, [from], shape, [], |x| (&x[0] * 1.25).sin()),
            12 if !self.is_smooth => self.count(from, shape, axis),
            12..14 => self.scan(from, shape, axis),
            14 | 15 => self.sort(from, shape, axis),
            16 | 17 => self.scatter(from, shape, axis),
            18 => {
                let values = self.rng.usize(..self.steps.len());
                self.put(from, values)
            }
            _ => {
                let own = if self.rng.u8(..4) == 0 { with(&shape, axis, 1) } else { shape.clone() };
                let args = [from, self.partner(own)];
                match self.rng.bool() {
                    true => step!(self, args, shape, [], |x| &x[0] * x[1].tanh()),
                    false => step!(self, args, shape, [], |x| &x[0] - &x[1]),
                }
            }
        }
    }

    fn view(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let (size, rank, rng) = (shape[axis], shape.len(), &mut self.rng);
        let named = axis as isize - rank as isize * rng.isize(0..2);
        match rng.u8(..8) {
            0 | 1 => {
                let start = rng.usize(..size.div_ceil(2));
                let (end, step) = (
                    rng.usize(size / 2 + 1..=size),
                    *rng.choice(&[1, 1, 1, 2, 3, -1, -2isize]).unwrap(),
                );
                let new = with(&shape, axis, (end - start).div_ceil(step.unsigned_abs()));
                step!(
                    self,
                    [from],
                    new,
                    [named, start, end, step],
                    |x| x[0].slice_step(named, start..end, step),
                    |at| {
                        at[axis] = (if step > 0 { start } else { end - 1 })
                            .wrapping_add_signed(at[axis] as isize * step);
                        (0, at)
                    }
                )
            }
            2 => {
                let (index, new) =
                    (rng.usize(..size), [&shape[..axis], &shape[axis + 1..]].concat());
                step!(self, [from], new, [named, index], |x| x[0].index(named, index), |at| {
                    at.insert(axis, index);
                    (0, at)
                })
            }
            3 | 4 => {
                let mut axes = Vec::from_iter(0..rank);
                rng.shuffle(&mut axes);
                let new = Vec::from_iter(axes.iter().map(|&axis| shape[axis]));
                step!(self, [from], new, [axes], |x| x[0].permute(&axes), |at| {
                    (
                        0,
                        (0..rank)
                            .map(|old| at[axes.iter().position(|&own| own == old).unwrap()])
                            .collect(),
                    )
                })
            }
            5 => {
                let shift = rng.isize(-9..10);
                step!(self, [from], shape, [named, shift], |x| x[0].roll(named, shift), |at| {
                    at[axis] = (at[axis] as isize - shift).rem_euclid(size as isize) as usize;
                    (0, at)
                })
            }
            _ => {
                let (mut new, mut left) = (Vec::new(), len_of(&shape));
                for _ in 0..rng.usize(..3) {
                    let divisors =
                        Vec::from_iter((1..=left.min(300)).filter(|size| left % size == 0));
                    new.push(rng.choice(divisors).unwrap());
                    left /= new[new.len() - 1];
                }
                let axis = rng.usize(..=new.len());
                new.insert(axis, left);
                let asked = with(&new, axis, INFER);
                step!(self, [from], new, [asked], |x| x[0].reshape(&asked), |at| (
                    0,
                    unflat(flat(&at, &new), &shape)
                ))
            }
        }
    }

    fn repeat(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        if self.rng.bool() {
            let new = [&shape[..axis], &[self.rng.usize(1..4)], &shape[axis..]].concat();
            return step!(
                self,
                [from],
                new,
                [axis, new],
                |x| x[0].unsqueeze(axis).broadcast_to(&new),
                |at| {
                    at.remove(axis);
                    (0, at)
                }
            );
        }
        let (size, step) = (self.rng.usize(1..=shape[axis].min(4)), self.rng.usize(1..4));
        let new = [with(&shape, axis, (shape[axis] - size) / step + 1), vec![size]].concat();
        step!(self, [from], new, [axis, size, step], |x| x[0].windows(axis, size, step), |at| {
            at[axis] = at[axis] * step + at[at.len() - 1];
            (0, at[..at.len() - 1].to_vec())
        })
    }

    fn join(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let (kind, mut args) = (self.rng.u8(..6), vec![from]);
        if kind < 3 {
            for _ in 0..self.rng.usize(1..3) {
                let size = if kind == 0 { shape[axis] } else { self.rng.usize(1..=shape[axis]) };
                args.push(self.partner(with(&shape, axis, size)));
            }
            self.rng.shuffle(&mut args);
            let sizes = Vec::from_iter(args.iter().map(|&arg| self.steps[arg].shape[axis]));
            if kind == 0 {
                let axis = axis + self.rng.usize(..2);
                let new = [&shape[..axis], &[args.len()], &shape[axis..]].concat();
                return step!(self, args, new, [axis], |x| stack(axis, x), |at| (
                    at.remove(axis),
                    at
                ));
            }
            return step!(
                self,
                args,
                with(&shape, axis, sizes.iter().sum()),
                [axis],
                |x| concat(axis, x),
                |at| {
                    let mut part = 0;
                    while at[axis] >= sizes[part] {
                        (at[axis], part) = (at[axis] - sizes[part], part + 1);
                    }
                    (part, at)
                }
            );
        }
        let mut widths = vec![(0, 0); shape.len()];
        for axis in [axis, self.rng.usize(..shape.len())] {
            widths[axis] = (self.rng.usize(..3), self.rng.usize(..3));
        }
        let new =
            Vec::from_iter(shape.iter().zip(&widths).map(|(size, ends)| ends.0 + size + ends.1));
        let before = Vec::from_iter(widths.iter().map(|ends| ends.0 as isize));
        let inner = move |at: Vec<usize>, rule: fn(isize, isize) -> Option<isize>| {
            let index = |axis: usize| {
                rule(at[axis] as isize - before[axis], shape[axis] as isize).map(|at| at as usize)
            };
            (0..at.len()).map(index).collect::<Option<_>>().map_or((1, vec![]), |at| (0, at))
        };
        match kind {
            3 => step!(self, args, new, [widths], |x| x[0].pad_edge(&widths), |at| inner(
                at,
                |at, size| Some(at.clamp(0, size - 1))
            )),
            4 => step!(self, args, new, [widths], |x| x[0].pad_wrap(&widths), |at| inner(
                at,
                |at, size| Some(at.rem_euclid(size))
            )),
            _ => {
                args.push(self.partner(vec![]));
                step!(self, args, new, [widths], |x| x[0].pad(&widths, &x[1]), |at| inner(
                    at,
                    |at, size| (0..size).contains(&at).then_some(at)
                ))
            }
        }
    }

    fn reduce(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let axes =
            Vec::from_iter((0..shape.len()).filter(|&own| own == axis || self.rng.u8(..4) == 0));
        let kept = axes.iter().fold(shape.clone(), |shape, &axis| with(&shape, axis, 1));
        let dropped = Vec::from_iter(
            (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]),
        );
        match self.rng.u8(..5) {
            0 => step!(self, [from], dropped, [axes], |x| x[0].mean(&axes[..])),
            1 if !self.is_smooth => {
                step!(self, [from], kept, [axes], |x| x[0].max(Axes::keep(&axes[..])))
            }
            1 | 2 => step!(self, [from], kept, [axes], |x| x[0].logsumexp(Axes::keep(&axes[..]))),
            3 => step!(self, [from], shape, [axes], |x| x[0].softmax(&axes[..])),
            _ => step!(self, [from], shape, [axes], |x| &x[0] - x[0].mean(Axes::keep(&axes[..]))),
        }
    }

    fn gather(&mut self, from: usize, shape: Vec<usize>, axis: usize) -> usize {
        let (size, count) = (shape[axis], self.rng.usize(1..=shape[axis]));
        let new = with(&shape, axis, count);
        fn indices<'a>(x: &Expr<'a>, size: usize) -> Expr<'a> {
            (x * 100).cast(DType::I32) % size
        }
        if self.rng.bool() {
            let args = [from, self.decider(vec![count])];
            return step!(self, args, new, [axis], |x| x[0].take(axis, indices(&x[1], size)));
        }
        let args = [from, self.decider(new.clone())];
        step!(self, args, new, [axis], |x| x[0].take_along_axis(axis, indices(&x[1], size)))
    }
}
