//! The conventions of other libraries, for code that is ported from them.

pub mod caffe2;
pub mod libnd4j;
