//! The conventions of libnd4j and Caffe2.

mod caffe2_pow;
mod libnd4j_forms;
mod libnd4j_reference;
mod libnd4j_values;
mod libnd4j_zeta;

/// The index of the element at row-major `place` in `shape`.
fn unravel(mut place: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    for entry in index.iter_mut().rev() {
        (place, *entry) = (place / *entry, place % *entry);
    }
    index
}
