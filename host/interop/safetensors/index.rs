//! The `index.json` that says which shard holds each tensor of a model.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::shard::MAX_HEADER;
use crate::base::error::{Result, ensure, error};
use crate::interop::file::{self, file_error};

/// The path of each shard, with the names of the tensors that the index lists in it.
pub(super) fn read(path: &Path) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let (mut file, mut text) = (file::open(path)?, String::new());
    let len = file::remaining(&file)?;
    ensure!(len <= MAX_HEADER, File, "it has {len} bytes, and an index's limit is {MAX_HEADER}");
    file.read_to_string(&mut text).map_err(file_error)?;
    // Some editors start a file with a byte order mark.
    let index: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| error!(File, "it is not valid JSON: {cause}"))?;
    let tensors = index["weight_map"].as_object().ok_or_else(|| {
        error!(File, "it is not a safetensors index: it has no object called \"weight_map\"")
    })?;
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for (name, shard) in tensors {
        let file_name = shard.as_str().and_then(bare_name).ok_or_else(|| {
            error!(File, "the shard of {name:?} must be a file in the index's folder, not {shard}")
        })?;
        shards.entry(path.with_file_name(file_name)).or_default().push(name.clone());
    }
    Ok(shards)
}

/// The file's name, if the path leads to no other folder. Symbolic links are not looked at, since
/// download caches make each shard a link to a file elsewhere.
fn bare_name(path: &str) -> Option<&Path> {
    let mut parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    match (parts.next(), parts.next()) {
        (Some(Component::Normal(name)), None) => Some(Path::new(name)),
        _ => None,
    }
}
