//! Sharded safetensors models.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use stridewise::safetensors::{self, Reader};
use stridewise::{DType, Device, ErrorKind};
use tempfile::TempDir;

use super::{assert_same, sample};
use crate::support::{Outcome, assert_refused};

on_every_device!(a_model_opens_through_its_index);

const INDEX: &str = "model.safetensors.index.json";

/// A folder with the shards `one`, which has `a` and `c`, and `two`, which has `b` and another `c`.
fn shards() -> Outcome<TempDir> {
    let folder = tempfile::tempdir()?;
    for (shard, tensors) in [
        ("one", [("a", DType::F32), ("c", DType::I8)]),
        ("two", [("b", DType::BF16), ("c", DType::U64)]),
    ] {
        let tensors = tensors.map(|(name, dtype)| (name.to_owned(), sample(dtype).unwrap()));
        let metadata = [("format", "pt"), (shard, "here")].map(|(k, v)| (k.into(), v.into()));
        let path = folder.path().join(shard);
        safetensors::save_with_metadata(path, &BTreeMap::from(tensors), &metadata.into())?;
    }
    Ok(folder)
}

fn index_in(folder: impl AsRef<Path>, text: &str) -> Outcome<PathBuf> {
    let path = folder.as_ref().join(INDEX);
    fs::write(&path, text)?;
    Ok(path)
}

fn a_model_opens_through_its_index(device: &Device) -> Outcome {
    let folder = shards()?;
    let text = r#"{"metadata": {"total_size": 168},
        "weight_map": {"a": "one", "b": "./two", "c": "one"}}"#;
    for text in [text, &format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let index = index_in(&folder, text)?;
        let tensors = safetensors::load(&index, device)?;
        assert_eq!(Vec::from_iter(tensors.keys()), ["a", "b", "c"]);
        for (tensor, dtype) in tensors.values().zip([DType::F32, DType::BF16, DType::I8]) {
            assert_eq!(tensor.device(), device);
            assert_same(tensor, &sample(dtype)?)?;
        }
        let reader = Reader::open(&index)?;
        assert_eq!(Vec::from_iter(reader.metadata().keys()), ["format", "one", "two"]);
    }
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_download_cache_of_links_opens() -> Outcome {
    let (blobs, snapshot) = (shards()?, tempfile::tempdir()?);
    let index = index_in(&blobs, r#"{"weight_map": {"b": "shard"}}"#)?;
    std::os::unix::fs::symlink(index, snapshot.path().join(INDEX))?;
    std::os::unix::fs::symlink(blobs.path().join("two"), snapshot.path().join("shard"))?;
    assert_eq!(Reader::open(snapshot.path().join(INDEX))?.names(), ["b"]);
    Ok(())
}

#[test]
fn a_plain_file_opens_under_an_indexs_name() -> Outcome {
    let folder = shards()?;
    fs::rename(folder.path().join("one"), folder.path().join(INDEX))?;
    assert_eq!(Reader::open(folder.path().join(INDEX))?.names(), ["a", "c"]);
    Ok(())
}

#[test]
fn a_shard_in_another_folder_is_refused() -> Outcome {
    let folder = shards()?;
    let inner = folder.path().join("inner");
    fs::create_dir(&inner)?;
    for shard in [folder.path().join("one").to_str().unwrap(), "../one", "x/one", "..", ".", ""] {
        let index = index_in(&inner, &serde_json::json!({"weight_map": {"a": shard}}).to_string())?;
        assert_refused(Reader::open(index), ErrorKind::File, &[INDEX, "\"a\"", "index's folder"]);
    }
    Ok(())
}

#[test]
fn bad_indices_are_refused_with_their_cause() -> Outcome {
    let folder = shards()?;
    fs::write(folder.path().join("cut"), &fs::read(folder.path().join("one"))?[..200])?;
    for (text, words) in [
        ("", ["not valid JSON", "line 1"]),
        (r#"{"weight_map": {"a": "one",}}"#, ["not valid JSON", "trailing comma"]),
        (r#"{"model_type": "gpt2"}"#, ["not a safetensors index", "weight_map"]),
        ("[]", ["not a safetensors index", "weight_map"]),
        (r#"{"weight_map": {"a": 1}}"#, ["\"a\"", "not 1"]),
        (r#"{"weight_map": {"a": "two"}}"#, ["two", "lacks"]),
        (r#"{"weight_map": {"a": "one", "b": "three"}}"#, ["cannot read", "three"]),
        (r#"{"weight_map": {"a": "cut"}}"#, ["cut", "truncated"]),
        (&format!(r#"{{"weight_map": {{"a": "{INDEX}"}}}}"#), ["not a whole", "safetensors file"]),
    ] {
        let result = Reader::open(index_in(&folder, text)?);
        assert_refused(result, ErrorKind::File, &[INDEX, words[0], words[1]]);
    }
    Ok(())
}
