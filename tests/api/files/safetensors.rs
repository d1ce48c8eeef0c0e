//! The safetensors format.

use std::collections::BTreeMap;

use stridewise::safetensors::{self, Reader};
use stridewise::{DType, Device, ErrorKind, Tensor};

use super::{Scratch, assert_same, assert_survives_damage, fixture, sample};
use crate::support::{Outcome, assert_refused};

on_every_device!(the_python_packages_file_opens_and_is_saved_again, views_are_saved);

fn the_python_packages_file_opens_and_is_saved_again(device: &Device) -> Outcome {
    let file = Scratch::holding(fixture!("all.safetensors"))?;
    let metadata = BTreeMap::from([("format".to_owned(), "pt".to_owned())]);
    for _ in ["theirs", "ours"] {
        let tensors = safetensors::load(&file, device)?;
        assert_eq!(Reader::open(&file)?.metadata(), &metadata);
        assert!(tensors.values().all(|tensor| tensor.device() == device));
        for &dtype in DType::ALL {
            assert_same(&tensors[dtype.name()], &sample(dtype)?)?;
        }
        assert_same(&tensors["scalar"], &Tensor::from_vec(vec![2.5f64], [])?)?;
        assert_same(&tensors["empty"], &Tensor::from_vec::<f32>(vec![], [0, 3])?)?;
        let bools = tensors["loose_bools"].to_vec::<bool>()?;
        assert_eq!(bools.into_iter().map(u8::from).collect::<Vec<_>>(), [0, 1, 1, 1]);
        safetensors::save_with_metadata(&file, &tensors, &metadata)?;
    }
    Ok(())
}

fn views_are_saved(device: &Device) -> Outcome {
    let (file, x) = (Scratch::new()?, sample(DType::I32)?.to_device(device)?);
    let views = [("a \"größe\"\n", x.permute([2, 0, 1])?), ("", x.slice(0, 1..)?)];
    safetensors::save(&file, views.clone())?;
    let loaded = safetensors::load(&file, &Device::cpu())?;
    for (name, view) in views {
        assert_same(&loaded[name], &view.to_device(device)?)?;
    }
    Ok(())
}

#[test]
fn the_formats_own_crate_reads_our_files_and_finds_them_aligned() -> Outcome {
    let file = Scratch::new()?;
    let odd = Tensor::from_vec(vec![1u8, 2, 3], [3])?;
    safetensors::save(&file, [("a", &odd), ("b", &sample(DType::F64)?)])?;
    let bytes = std::fs::read(&file)?;
    let theirs = ::safetensors::SafeTensors::deserialize(&bytes)?;
    assert_eq!(theirs.tensor("a")?.data(), [1, 2, 3]);
    assert_eq!((theirs.tensor("b")?.data().as_ptr().addr() - bytes.as_ptr().addr()) % 8, 0);
    Ok(())
}

#[test]
fn equal_inputs_give_equal_files_even_without_tensors() -> Outcome {
    let metadata = (0..20).map(|key| (key.to_string(), String::new())).collect();
    let files = [Scratch::new()?, Scratch::new()?];
    for file in &files {
        safetensors::save_with_metadata(file, &BTreeMap::<String, Tensor>::new(), &metadata)?;
        assert!(safetensors::load(file, &Device::cpu())?.is_empty());
    }
    assert_eq!(std::fs::read(&files[0])?, std::fs::read(&files[1])?);
    Ok(())
}

#[test]
fn a_reader_reaches_the_tensors_beside_an_unsupported_one() -> Outcome {
    let (file, cpu) = (Scratch::holding(fixture!("float8.safetensors"))?, Device::cpu());
    let words = [Scratch::NAME, "quantised", "F8_E8M0"];
    assert_refused(safetensors::load(&file, &cpu), ErrorKind::File, &words);
    let mut reader = Reader::open(&file)?;
    assert_eq!(reader.names(), ["f32", "quantised"]);
    assert_refused(reader.load("quantised", &cpu), ErrorKind::File, &words);
    assert_refused(reader.load("bias", &cpu), ErrorKind::Argument, &[Scratch::NAME, "bias"]);
    assert_same(&reader.load("f32", &cpu)?, &sample(DType::F32)?)
}

#[test]
fn bad_names_are_refused() -> Outcome {
    let (file, x) = (Scratch::new()?, sample(DType::U8)?);
    assert_refused(safetensors::save(&file, [("w", &x), ("w", &x)]), ErrorKind::Argument, &["two"]);
    let reserved = safetensors::save(&file, [("__metadata__", &x)]);
    assert_refused(reserved, ErrorKind::Argument, &["reserves"]);
    assert!(!file.path.exists());
    Ok(())
}

#[test]
fn bad_headers_are_refused_at_once() -> Outcome {
    let assert_unreadable = |file: Scratch, reason| {
        let result = safetensors::load(file, &Device::cpu());
        assert_refused(result, ErrorKind::File, &[Scratch::NAME, reason]);
    };
    for (shape, offsets, data, reason) in [
        ("[1000000000000]", "[0,4000000000000]", 8, "truncated"),
        ("[1]", "[0,4]", 8, "4 bytes at its end"),
        ("[3]", "[0,8]", 8, "not valid"),
        ("[1]", "[4,8]", 8, "not valid"),
        ("[4294967296,4294967296]", "[0,0]", 0, "not valid"),
        ("[0,4294967296,4294967296]", "[0,0]", 0, "too large"),
        (&"[".repeat(10_000), "[0,0]", 0, "not valid"),
    ] {
        let text = format!(r#"{{"x":{{"dtype":"F32","shape":{shape},"data_offsets":{offsets}}}}}"#);
        let bytes = [&(text.len() as u64).to_le_bytes(), text.as_bytes(), &vec![0; data]].concat();
        assert_unreadable(Scratch::holding(&bytes)?, reason);
    }
    assert_unreadable(Scratch::holding(&[0xff; 16])?, "not a whole safetensors file");
    assert_unreadable(Scratch::holding(&99_999_999u64.to_le_bytes())?, "truncated");
    Ok(())
}

#[test]
fn damaged_files_are_errors() -> Outcome {
    let file = Scratch::new()?;
    safetensors::save(&file, [("a", &sample(DType::Bool)?), ("b", &sample(DType::F16)?)])?;
    assert_survives_damage(&std::fs::read(&file)?, |file| safetensors::load(file, &Device::cpu()))
}
