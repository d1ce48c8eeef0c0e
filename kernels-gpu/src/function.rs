//! A scalar function in the form that both back ends call.

use core::hash::{Hash, Hasher};

use crate::dtype::DType;
use crate::thread::{Thread, receive, send};
use crate::word::Word;

pub const MAX_ARITY: usize = 4;

/// Where each argument's elements start. Entries past the function's arity are ignored.
pub type Columns = [*const u8; MAX_ARITY];

/// One function for one set of argument types.
#[derive(Debug)]
pub struct Function {
    /// Also the name of its PTX snippet.
    pub name: &'static str,
    pub args: &'static [DType],
    pub result: DType,
    /// The name of the snippet that mends rare results, if the function's own snippet leaves any.
    pub patch: Option<&'static str>,
    /// Applies the function to `len` elements on the CPU. Each column must hold `len` aligned,
    /// valid elements, and `out` must have room for as many results and overlap no column.
    #[cfg(not(target_arch = "nvptx64"))]
    pub run: unsafe fn(columns: Columns, out: *mut u8, len: usize),
}

impl Function {
    pub const fn new<F: Formula>(name: &'static str, patch: Option<&'static str>) -> Self {
        Self {
            name,
            patch,
            args: F::Args::DTYPES,
            result: F::Out::DTYPE,
            #[cfg(not(target_arch = "nvptx64"))]
            run: match name.as_bytes() {
                #[cfg(target_arch = "x86_64")]
                b"pow_f32" => crate::math::avx512::run::<F, f32>,
                #[cfg(target_arch = "x86_64")]
                b"pow_f64" => crate::math::avx512::run::<F, f64>,
                _ => crate::block::run::<F>,
            },
        }
    }

    /// Applies the function to one element, given as [`Word`]s.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn call(&self, args: &[u64]) -> u64 {
        const { assert!(cfg!(target_endian = "little"), "a word's low bytes must come first") };
        let mut words = [0; MAX_ARITY];
        for ((word, &arg), &dtype) in words.iter_mut().zip(args).zip(self.args) {
            *word = if dtype == DType::Bool { bool::from_word(arg).to_word() } else { arg };
        }
        let mut out = 0u64;
        let columns = words.each_ref().map(|word| core::ptr::from_ref(word).cast());
        // SAFETY: a u64 is large and aligned enough for any element, and bools were made 0 or 1.
        unsafe { (self.run)(columns, (&raw mut out).cast(), 1) };
        out
    }
}

// Functions live in statics, so an address identifies one.
impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        core::ptr::hash(self, state);
    }
}

/// A function in f32 and in f64.
pub struct ForFloats([Function; 2]);

impl ForFloats {
    /// Takes the f32 form, then the f64 one.
    pub const fn new(functions: [Function; 2]) -> Self {
        Self(functions)
    }

    pub fn function(&'static self, dtype: DType) -> &'static Function {
        &self.0[usize::from(dtype == DType::F64)]
    }
}

/// A function as a type, so that loops inline it. Made by `function!`.
pub trait Formula {
    type Args: Arguments;
    type Out: Word;

    /// The result, and whether the arguments are rare ones for which it is void.
    fn common(args: Self::Args) -> (Self::Out, bool);

    /// The result for rare arguments.
    fn rare(args: Self::Args) -> Self::Out;

    /// The function's PTX snippet: from the arguments, what `common` returns.
    #[inline(always)]
    fn snippet(thread: &mut impl Thread) {
        let (value, is_rare) = Self::common(Self::Args::receive(thread));
        send(thread, value);
        send(thread, u32::from(is_rare));
    }

    /// The second snippet: from the arguments and the first snippet's outputs, the result. Keeping the
    /// branch apart lets a vector's common paths share their constants and overlap.
    #[inline(always)]
    fn patch(thread: &mut impl Thread) {
        let args = Self::Args::receive(thread);
        let (value, is_rare): (Self::Out, u32) = (receive(thread), receive(thread));
        send(thread, if is_rare != 0 { Self::rare(args) } else { value });
    }
}

/// A tuple of elements.
pub trait Arguments: Copy {
    const DTYPES: &'static [DType];

    /// # Safety
    /// Each column must hold a valid element of its type at `index`.
    unsafe fn read(columns: Columns, index: usize) -> Self;

    fn receive(thread: &mut impl Thread) -> Self;
}

macro_rules! impl_arguments {
    ($(($($type:ident $position:literal),*))*) => {$(
        impl<$($type: Word),*> Arguments for ($($type,)*) {
            const DTYPES: &'static [DType] = &[$($type::DTYPE),*];

            #[inline(always)]
            unsafe fn read(columns: Columns, index: usize) -> Self {
                // SAFETY: the caller vouches for the elements.
                unsafe { ($(columns[$position].cast::<$type>().add(index).read(),)*) }
            }

            #[inline(always)]
            fn receive(thread: &mut impl Thread) -> Self {
                ($(receive::<$type>(thread),)*)
            }
        }
    )*};
}

impl_arguments!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// Makes a [`Function`] and exports its PTX snippet:
/// `function!("name", (x: f32, y: f32) -> f32, common_path [| rare_path])`.
///
/// With a rare path, the common one returns `(value, is_rare)`.
macro_rules! function {
    (@common ($($arg:ident),*), $common:path) => { ($common($($arg),*), false) };
    (@common ($($arg:ident),*), $common:path, $rare:path) => { $common($($arg),*) };
    (@rare ($($arg:ident),*), $common:path) => { $common($($arg),*) };
    (@rare ($($arg:ident),*), $common:path, $rare:path) => { $rare($($arg),*) };
    (@patch $name:expr) => { None };
    (@patch $name:expr, $rare:path) => {{
        $crate::thread::export_snippet!(concat!($name, "_patch"), <This as $crate::function::Formula>::patch);
        Some(concat!($name, "_patch"))
    }};
    ($name:expr, ($($arg:ident: $type:ty),*) -> $out:ty, $common:path $(| $rare:path)?) => {{
        struct This;
        impl $crate::function::Formula for This {
            type Args = ($($type,)*);
            type Out = $out;

            #[inline(always)]
            fn common(($($arg,)*): Self::Args) -> ($out, bool) {
                $crate::function::function!(@common ($($arg),*), $common $(, $rare)?)
            }

            #[inline(always)]
            fn rare(($($arg,)*): Self::Args) -> $out {
                $crate::function::function!(@rare ($($arg),*), $common $(, $rare)?)
            }
        }
        $crate::thread::export_snippet!($name, <This as $crate::function::Formula>::snippet);
        $crate::function::Function::new::<This>($name, $crate::function::function!(@patch $name $(, $rare)?))
    }};
}

pub(crate) use function;
