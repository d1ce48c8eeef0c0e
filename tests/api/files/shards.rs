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

/// Gives shard `number` one tensor, named after it, that holds `value`.
fn write_shard(path: &Path, number: usize, value: i32) -> Outcome {
    let header = format!(r#"{{"{number}":{{"dtype":"I32","shape":[],"data_offsets":[0,4]}}}}"#);
    let len = (header.len() as u64).to_le_bytes();
    Ok(fs::write(path, [&len, header.as_bytes(), &value.to_le_bytes()].concat())?)
}

/// The index of `count` shards that each hold their own number.
fn numbered_shards(folder: &Path, count: usize) -> Outcome<PathBuf> {
    let mut map = BTreeMap::new();
    for number in 0..count {
        write_shard(&folder.join(format!("{number:04}")), number, number as i32)?;
        map.insert(number.to_string(), format!("{number:04}"));
    }
    index_in(folder, &serde_json::json!({"weight_map": map}).to_string())
}

#[cfg(target_os = "linux")]
#[test]
fn more_shards_than_open_files_are_read() -> Outcome {
    if !crate::support::is_in_own_process(&[]) {
        return Ok(());
    }
    let limit = libc::rlimit { rlim_cur: 1024, rlim_max: 1024 };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
    let (folder, cpu) = (tempfile::tempdir()?, Device::cpu());
    let all = safetensors::load(numbered_shards(folder.path(), 1100)?, &cpu)?;
    std::env::set_current_dir(&folder)?;
    let mut reader = Reader::open(INDEX)?;
    std::env::set_current_dir("..")?;
    for number in 0..1100 {
        assert_eq!(all[&number.to_string()].item::<i32>()?, number);
        assert_eq!(reader.load(&number.to_string(), &cpu)?.item::<i32>()?, number);
    }
    Ok(())
}

#[test]
fn a_shard_that_changes_gives_its_old_values_or_an_error() -> Outcome {
    const COUNT: usize = 40;
    type Change = fn(&Path, usize) -> Outcome;
    let overwrite: Change = |path, number| write_shard(path, number, -1);
    let remove: Change = |path, _| Ok(fs::remove_file(path)?);
    let recreate: Change = |path, number| {
        fs::remove_file(path)?;
        write_shard(path, number, -1)
    };
    let swap_with_the_same_time: Change = |path, number| {
        let new = path.with_extension("new");
        write_shard(&new, number, -1)?;
        fs::File::options().write(true).open(&new)?.set_modified(path.metadata()?.modified()?)?;
        Ok(fs::rename(new, path)?)
    };
    for (change, keeps_open_files) in
        [(overwrite, false), (remove, true), (recreate, true), (swap_with_the_same_time, true)]
    {
        let (folder, cpu) = (tempfile::tempdir()?, Device::cpu());
        let mut reader = Reader::open(numbered_shards(folder.path(), COUNT)?)?;
        for (number, is_open) in [(COUNT - 1, false), (0, true)] {
            let name = format!("{number:04}");
            change(&folder.path().join(&name), number)?;
            let result = reader.load(&number.to_string(), &cpu);
            if is_open && keeps_open_files {
                assert_eq!(result?.item::<i32>()?, 0);
            } else {
                assert_refused(result, ErrorKind::File, &[&name]);
            }
        }
        assert_eq!(reader.load("38", &cpu)?.item::<i32>()?, 38);
    }
    Ok(())
}
