//! Reads and writes safetensors files. A sharded model is read through its `index.json`.
//!
//! ```no_run
//! use std::collections::BTreeMap;
//!
//! use stridewise::{DType, Device, safetensors};
//!
//! let (device, mut halved) = (Device::best(), BTreeMap::new());
//! let mut model = safetensors::Reader::open("model.safetensors")?;
//! for name in model.names() {
//!     let weight = model.load(&name, &device)?;
//!     let dtype = if weight.dtype() == DType::F32 { DType::BF16 } else { weight.dtype() };
//!     halved.insert(name, weight.cast(dtype).eval()?);
//! }
//! safetensors::save_with_metadata("model.bf16.safetensors", &halved, model.metadata())?;
//! # Ok::<(), stridewise::Error>(())
//! ```

mod index;
mod shard;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use stridewise_kernels::dtype::DType;

use self::shard::{MAX_HEADER, Shard};
use super::elements;
use super::file::{self, file_error};
use crate::base::error::{Result, ensure, error};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::view::View;

/// How many shards a reader keeps open. It opens any other anew for each tensor.
const MAX_OPEN_SHARDS: usize = 32;

/// The header's key for text that is not a tensor.
const METADATA_KEY: &str = "__metadata__";

const DTYPES: [(DType, Dtype); 15] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::F8E4M3, Dtype::F8_E4M3),
    (DType::F8E5M2, Dtype::F8_E5M2),
];

/// An open file or sharded model, from which tensors are read one at a time.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    shards: Vec<Shard>,
    /// Each tensor with the index of its shard.
    tensors: BTreeMap<String, (usize, TensorInfo)>,
    metadata: BTreeMap<String, String>,
}

impl Reader {
    /// Reads the header, and checks it against the length of the file.
    ///
    /// A path that ends in `.json` may be the index of a sharded model. Its shards, which must lie
    /// in its folder, are all checked, and the tensors are those that it lists.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let reader = Self::read_headers(path.as_ref())?;
        reader.shards.iter().for_each(Shard::wait_for_next_tick);
        Ok(reader)
    }

    fn read_headers(path: &Path) -> Result<Self> {
        let (shards, tensors, metadata) = Default::default();
        let mut reader = Self { path: path.to_owned(), shards, tensors, metadata };
        match Shard::open(path, true) {
            Ok((shard, header)) => reader.add(shard, &header, header.offset_keys())?,
            Err(_) if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) => {
                file::naming("read", path, || {
                    index::read(path)?.into_iter().try_for_each(|(path, names)| {
                        let stays_open = reader.shards.len() < MAX_OPEN_SHARDS;
                        let (shard, header) = Shard::open(&path, stays_open)?;
                        reader.add(shard, &header, names)
                    })
                })?
            }
            Err(error) => return Err(error),
        }
        Ok(reader)
    }

    fn add(&mut self, shard: Shard, header: &Metadata, names: Vec<String>) -> Result<()> {
        for name in names {
            let info = header.info(&name).ok_or_else(|| {
                error!(File, "it lists tensor {name:?} in {:?}, which lacks it", shard.path)
            })?;
            self.tensors.insert(name, (self.shards.len(), info.clone()));
        }
        self.metadata.extend(header.metadata().clone().into_iter().flatten());
        self.shards.push(shard);
        Ok(())
    }

    /// The names of the tensors, sorted.
    pub fn names(&self) -> Vec<String> {
        self.tensors.keys().cloned().collect()
    }

    /// The text that was saved beside the tensors. That of shards is merged, and where they differ
    /// the last by name wins.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Reads the tensor called `name` onto `device`. A bool is true if its byte is not 0.
    ///
    /// The values are those that the file had when it was opened. If they are gone, that is an error.
    pub fn load(&mut self, name: &str, device: &Device) -> Result<Tensor> {
        let (dtype, layout, shard, start) = self.locate(name)?;
        shard.read(start, |file| elements::read(file, layout, dtype, false, device))
    }

    /// A tensor's dtype and layout, its file, and where in that file's data it starts.
    fn locate(&self, name: &str) -> Result<(DType, Layout, &Shard, usize)> {
        file::naming("read", &self.path, || {
            let info = self.tensors.get(name);
            let (shard, info) =
                info.ok_or_else(|| error!(Argument, "it has no tensor called {name:?}"))?;
            let (dtype, _) = DTYPES.iter().find(|pair| pair.1 == info.dtype).ok_or_else(|| {
                error!(File, "tensor {name:?} has dtype {}, which is not supported", info.dtype)
            })?;
            let layout = Layout::row_major(&info.shape)
                .map_err(|cause| error!(File, "tensor {name:?}: {cause}"))?;
            Ok((*dtype, layout, &self.shards[*shard], info.data_offsets.0))
        })
    }
}

/// Reads every tensor of a file, or of an [index](Reader::open), onto `device`. If one has an
/// unsupported dtype none is read, but a [`Reader`] still reaches the others.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<BTreeMap<String, Tensor>> {
    let mut reader = Reader::read_headers(path.as_ref())?;
    let names = reader.names();
    names.iter().try_for_each(|name| reader.locate(name).map(drop))?;
    names.into_iter().map(|name| reader.load(&name, device).map(|tensor| (name, tensor))).collect()
}

/// Writes named tensors or views, from any devices.
///
/// If this fails, a file that was at `path` is left as it was.
pub fn save<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Into<View<'a>>)>,
) -> Result<()> {
    save_with_metadata(path, tensors, &BTreeMap::new())
}

/// Like [`save`], with text for [`Reader::metadata`].
pub fn save_with_metadata<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Into<View<'a>>)>,
    metadata: &BTreeMap<String, String>,
) -> Result<()> {
    let path = path.as_ref();
    file::naming("write", path, || {
        let mut named = BTreeMap::new();
        for (name, tensor) in tensors {
            let name = name.as_ref();
            ensure!(name != METADATA_KEY, Argument, "the format reserves the name {name:?}");
            let is_new = named.insert(name.to_owned(), tensor.into()).is_none();
            ensure!(is_new, Argument, "two tensors are called {name:?}");
        }
        // With the widest dtypes first, every tensor is aligned for readers that map the file.
        let mut tensors = Vec::from_iter(named);
        tensors.sort_by_key(|(_, view)| Reverse(view.dtype().size()));
        let header = encode_header(&tensors, metadata)?;
        file::replace(path, |file| {
            file.write_all(&header).map_err(file_error)?;
            tensors.iter().try_for_each(|(_, view)| elements::write(file, view))
        })
    })
}

/// Everything that comes before the elements.
fn encode_header(
    tensors: &[(String, View<'_>)],
    metadata: &BTreeMap<String, String>,
) -> Result<Vec<u8>> {
    let (mut infos, mut end) = (Vec::new(), 0usize);
    for (name, view) in tensors {
        let pair = DTYPES.iter().find(|pair| pair.0 == view.dtype());
        let &(_, dtype) =
            pair.ok_or_else(|| error!(DType, "the format has no {}", view.dtype()))?;
        let start = end;
        end = (start.checked_add(view.region.bytes()))
            .ok_or_else(|| error!(Limit, "the total size of the tensors overflows"))?;
        let info = TensorInfo { dtype, shape: view.shape().to_vec(), data_offsets: (start, end) };
        infos.push((name.clone(), info));
    }
    let metadata = (!metadata.is_empty()).then(|| metadata.clone().into_iter().collect());
    let header = Metadata::new(metadata, infos).map_err(file_error)?;
    let mut json = serde_json::to_value(header).map_err(file_error)?;
    // The metadata went through a hash map, and equal inputs should give equal files.
    json.sort_all_objects();
    let mut text = json.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(size_of::<u64>()), b' ');
    let len = text.len() as u64;
    ensure!(
        len <= MAX_HEADER,
        Limit,
        "its header needs {len} bytes, and the limit is {MAX_HEADER}"
    );
    Ok([&len.to_le_bytes(), &*text].concat())
}
