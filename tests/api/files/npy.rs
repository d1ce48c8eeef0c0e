//! NumPy's format.

use stridewise::{DType, Device, ErrorKind, Tensor, npy};

use super::{Scratch, assert_same, assert_survives_damage, fixture, sample};
use crate::support::{Outcome, assert_refused};

on_every_device!(numpys_files_open, views_are_saved_in_row_major_order);

const SAVED_BY_NUMPY: [(DType, &[u8]); 12] = [
    (DType::Bool, fixture!("bool.npy")),
    (DType::I8, fixture!("i8.npy")),
    (DType::I16, fixture!("i16.npy")),
    (DType::I32, fixture!("i32.npy")),
    (DType::I64, fixture!("i64.npy")),
    (DType::U8, fixture!("u8.npy")),
    (DType::U16, fixture!("u16.npy")),
    (DType::U32, fixture!("u32.npy")),
    (DType::U64, fixture!("u64.npy")),
    (DType::F16, fixture!("f16.npy")),
    (DType::F32, fixture!("f32.npy")),
    (DType::F64, fixture!("f64.npy")),
];

/// A version 1 file with this header and 24 bytes of zeros.
fn with_header(text: &str) -> Outcome<Scratch> {
    let len = (text.len() as u16).to_le_bytes();
    Scratch::holding(&[b"\x93NUMPY\x01\x00", &len[..], text.as_bytes(), &[0; 24]].concat())
}

fn with_shape(shape: &str) -> Outcome<Scratch> {
    with_header(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n"))
}

fn assert_unreadable(file: Scratch, reason: &str) {
    assert_refused(npy::load(&file, &Device::cpu()), ErrorKind::File, &[Scratch::NAME, reason]);
}

fn numpys_files_open(device: &Device) -> Outcome {
    let load = |bytes| -> Outcome<Tensor> { Ok(npy::load(Scratch::holding(bytes)?, device)?) };
    let variants = [
        (DType::F16, fixture!("big_endian_f16.npy")),
        (DType::I32, fixture!("big_endian_i32.npy")),
        (DType::F64, fixture!("big_endian_fortran_f64.npy")),
        (DType::F32, fixture!("fortran_f32.npy")),
        (DType::F32, fixture!("version_2_f32.npy")),
        (DType::F32, fixture!("version_3_f32.npy")),
    ];
    for (dtype, bytes) in SAVED_BY_NUMPY.into_iter().chain(variants) {
        let tensor = load(bytes)?;
        assert_eq!(tensor.device(), device);
        assert_same(&tensor, &sample(dtype)?)?;
    }
    assert_eq!(load(fixture!("fortran_f32.npy"))?.strides(), [1, 2, 6]);
    assert_same(&load(fixture!("scalar.npy"))?, &Tensor::from_vec(vec![2.5f64], [])?)?;
    assert_same(&load(fixture!("empty.npy"))?, &Tensor::from_vec::<f32>(vec![], [0, 3])?)?;
    let bools = load(fixture!("loose_bools.npy"))?.to_vec::<bool>()?;
    assert_eq!(bools.into_iter().map(u8::from).collect::<Vec<_>>(), [0, 1, 1, 1]);
    Ok(())
}

fn views_are_saved_in_row_major_order(device: &Device) -> Outcome {
    let (file, x) = (Scratch::new()?, sample(DType::I32)?.to_device(device)?);
    for view in [
        x.view(),
        x.slice(0, 1..)?,
        x.permute([2, 0, 1])?.slice_step(0, .., -2)?,
        x.index(1, 1)?.broadcast_to([2, 2, 4])?,
        x.index(0, 1)?.index(0, 2)?,
        x.index(0, 1)?.index(0, 2)?.index(0, 3)?,
        x.slice(1, 0..0)?,
    ] {
        npy::save(&file, &view)?;
        let loaded = npy::load(&file, &Device::cpu())?;
        assert!(loaded.is_row_major());
        assert_eq!((loaded.shape(), loaded.to_vec::<i32>()?), (view.shape(), view.to_vec()?));
    }
    Ok(())
}

#[test]
fn saved_files_have_numpys_bytes_but_for_the_spelling_of_the_shape() -> Outcome {
    let file = Scratch::new()?;
    for (dtype, expected) in SAVED_BY_NUMPY {
        npy::save(&file, &sample(dtype)?)?;
        let saved = std::fs::read(&file)?;
        let end_of_shape = expected.iter().position(|&byte| byte == b')').unwrap();
        assert_eq!(saved[..end_of_shape], expected[..end_of_shape], "{dtype}");
        assert_eq!(saved[127..], expected[127..], "{dtype}");
    }
    Ok(())
}

#[test]
fn headers_of_other_writers_open() -> Outcome {
    let reordered = with_header(r#"{"shape":(2,3),"fortran_order":True,"descr":"<f4"}"#)?;
    for file in [with_shape("(2L, 3L)")?, reordered] {
        assert_eq!(npy::load(file, &Device::cpu())?.shape(), [2, 3]);
    }
    Ok(())
}

#[test]
fn unsupported_dtypes_are_named() -> Outcome {
    for (bytes, name) in [
        (fixture!("complex.npy"), "<c8"),
        (fixture!("date.npy"), "<M8[s]"),
        (fixture!("object.npy"), "|O"),
        (fixture!("structured.npy"), "structured"),
        (fixture!("text.npy"), "<U2"),
    ] {
        assert_unreadable(Scratch::holding(bytes)?, name);
    }
    let file = Scratch::new()?;
    assert_refused(npy::save(&file, &sample(DType::BF16)?), ErrorKind::DType, &["bf16", "cast"]);
    assert!(!file.path.exists());
    Ok(())
}

#[test]
fn bad_headers_are_refused_at_once() -> Outcome {
    for (shape, reason) in [
        ("(7,)", "needs 28 bytes, but 24"),
        ("(1000000, 1000000, 1000)", "truncated"),
        ("(4294967296, 4294967296)", "too large"),
        ("(0, 4294967296, 4294967296)", "too large"),
        ("(99999999999999999999999,)", "not valid"),
        ("(0xffffffffff, 0xffffffffff)", "not valid"),
        ("(-1,)", "not valid"),
        ("6", "not valid"),
        (&format!("({})", "1, ".repeat(33)), "rank 33"),
        (&"(".repeat(1000), "not valid"),
        (&"{".repeat(1000), "not valid"),
    ] {
        assert_unreadable(with_shape(shape)?, reason);
    }
    assert_unreadable(with_header("{'descr': '<f4', 'shape': (6,)}")?, "fortran_order");
    assert_unreadable(Scratch::holding(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{")?, "4294967295 bytes");
    assert_unreadable(Scratch::holding(b"\x93NUMPY\x04\x00\x00\x00")?, "version 4.0");
    assert_unreadable(Scratch::holding(b"PK\x03\x04 and so on")?, ".npz");
    Ok(())
}

#[test]
fn paths_without_a_file_are_refused() -> Outcome {
    let (missing, cpu) = (Scratch::new()?, Device::cpu());
    assert_refused(npy::load(&missing, &cpu), ErrorKind::File, &[Scratch::NAME]);
    assert_refused(npy::load(&missing.folder, &cpu), ErrorKind::File, &["not a regular file"]);
    Ok(())
}

#[test]
fn damaged_files_are_errors() -> Outcome {
    assert_survives_damage(fixture!("i16.npy"), |file| npy::load(file, &Device::cpu()))
}
