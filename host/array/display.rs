//! Tensors as text. `Debug` describes a tensor; `Display` reads and prints its values.

use std::fmt::{self, Formatter};

use crate::base::element::{Element, Scalar, with_element};
use crate::base::error::Result;
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, View};

/// Above this many elements, only the ends of each axis are printed.
const FULL_LIMIT: usize = 1000;
const EDGE: usize = 3;
/// Where Rust pads the shortest digits of an f32 with zeros that the value does not have.
const PADDED: std::ops::Range<f64> = 1e7..1e16;

fn describe(name: &str, view: &View<'_>, formatter: &mut Formatter<'_>) -> fmt::Result {
    write!(formatter, "{name}({} {:?}", view.dtype(), view.shape())?;
    if !view.is_row_major() {
        write!(formatter, ", strides {:?}", view.strides())?;
    }
    write!(formatter, " on {})", view.device())
}

struct Printer {
    precision: Option<usize>,
    is_abridged: bool,
    cells: Vec<String>,
    /// The text, with a NUL where each cell goes once their common width is known.
    frame: String,
}

impl Printer {
    fn row<T: Element>(&mut self, view: &View<'_>) -> Result<()> {
        for (place, value) in view.to_vec::<T>()?.into_iter().enumerate() {
            self.frame += if place == 0 { "\0" } else { ", \0" };
            let wide = Scalar::new(value).to_f64();
            self.cells.push(match self.precision {
                Some(digits) if T::DTYPE.is_float() => format!("{value:.digits$}"),
                _ if T::DTYPE.is_float() && PADDED.contains(&wide.abs()) => format!("{wide:?}"),
                _ => format!("{value:?}"),
            });
        }
        Ok(())
    }

    fn nest(&mut self, view: View<'_>, depth: usize) -> Result<()> {
        let Some(&size) = view.shape().first() else {
            return with_element!(view.dtype(), T => self.row::<T>(&view));
        };
        let separator = match view.rank() {
            1 => ", ".to_owned(),
            rank => format!(",{}{}", "\n".repeat(rank.min(3) - 1), " ".repeat(depth + 1)),
        };
        // Many short axes escape abridging, so the number of cells is bounded too.
        let shown = if self.is_abridged && size > 2 * EDGE { EDGE } else { size };
        self.frame.push('[');
        for (is_tail, range) in [(false, 0..shown), (true, (size - shown).max(shown)..size)] {
            if is_tail && !range.is_empty() {
                self.frame += &format!("{separator}...{separator}");
            }
            if view.rank() == 1 {
                with_element!(view.dtype(), T => self.row::<T>(&view.view().slice(0, range)?))?;
                continue;
            }
            for index in range.clone() {
                self.frame += if index > range.start { &separator } else { "" };
                if self.cells.len() > 2 * FULL_LIMIT {
                    self.frame += "...";
                    break;
                }
                self.nest(view.view().index(0, index)?, depth + 1)?;
            }
        }
        self.frame.push(']');
        Ok(())
    }
}

impl<Borrow> fmt::Display for TensorView<Borrow> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return formatter.write_str("[]");
        }
        let mut printer = Printer {
            precision: formatter.precision(),
            is_abridged: self.len() > FULL_LIMIT,
            cells: Vec::new(),
            frame: String::new(),
        };
        // Returning `fmt::Error` would make `to_string` panic.
        if let Err(error) = printer.nest(self.view(), 0) {
            return write!(formatter, "<{error}>");
        }
        let widest = printer.cells.iter().map(String::len).max();
        let width = widest.filter(|_| self.rank() > 1).unwrap_or(0);
        let mut cells = printer.cells.iter();
        for piece in printer.frame.split('\0') {
            formatter.write_str(piece)?;
            if let Some(cell) = cells.next() {
                // The formatter's own padding panics above 65,535.
                write!(formatter, "{}{cell}", " ".repeat(width.saturating_sub(cell.len())))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.view(), formatter)
    }
}

impl<Borrow> fmt::Debug for TensorView<Borrow> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        describe("View", &self.view(), formatter)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        describe("Tensor", &self.view(), formatter)
    }
}
