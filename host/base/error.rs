//! The one error type.

use std::fmt;
use std::sync::Arc;

/// The result of a call that can be refused or can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused or failed. A refused call has written nothing.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

/// The class of an [`Error`], for callers that react to some and report the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes, axes or ranges do not fit.
    Shape,
    /// An operation has no meaning for a dtype, or a conversion needs an explicit cast.
    DType,
    /// A device is missing, or operands are on different ones.
    Device,
    /// An argument's value is not allowed.
    Argument,
    /// A documented limit was passed.
    Limit,
    /// Memory ran out. The device still works.
    OutOfMemory,
    /// The NVIDIA driver reported a failure, which the message names.
    Driver,
    /// A file could not be read or written, or its contents are not valid.
    File,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

// `main` and `unwrap` print this form, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({:?})", self.message, self.kind)
    }
}

impl std::error::Error for Error {}

/// `error!(Kind, "format", ...)` makes an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::base::error::Error::new(
            $crate::base::error::ErrorKind::$kind,
            format_args!($($message)*),
        )
    };
}

/// `ensure!(condition, Kind, "format", ...)` returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if let false = $condition {
            return Err($crate::base::error::error!($($error)*));
        }
    };
}

pub(crate) use {ensure, error};
