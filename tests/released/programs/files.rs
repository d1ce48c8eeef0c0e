//! The files that releases saved, and `ndarray`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayD, array};
use stridewise::safetensors::{self, Reader};
use stridewise::{DType, Device, ErrorKind, Tensor, npy};

use crate::dtypes::RELEASED;
use crate::{refusal, tensor, values};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn saved(release: &str, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(release).join("saved").join(name)
}

/// Every tensor that ad0181e saved is this matrix, cast to its dtype.
#[track_caller]
fn check(found: &Tensor, dtype: DType) {
    let matrix = tensor(&[0.0, 1.0, -2.5, 3.25, 100.0, -0.1], [2, 3]);
    assert_eq!((found.dtype(), found.shape()), (dtype, matrix.shape()));
    assert_eq!(values(found), values(matrix.cast(dtype)));
}

#[test]
fn npy_files() -> Outcome {
    let (device, folder) = (Device::best(), tempfile::tempdir()?);
    let x = npy::load(saved("ad0181e", "matrix.npy"), &device)?;
    check(&x, DType::F32);

    let path = folder.path().join("x.npy");
    assert_eq!(refusal(npy::load(&path, &device)), Some(ErrorKind::File));
    npy::save(&path, &x)?;
    check(&npy::load(&path, &device)?, DType::F32);
    Ok(())
}

#[test]
fn safetensors_files() -> Outcome {
    let (device, folder) = (Device::best(), tempfile::tempdir()?);
    let all: BTreeMap<String, Tensor> =
        safetensors::load(saved("ad0181e", "dtypes.safetensors"), &device)?;
    RELEASED.into_iter().for_each(|dtype| check(&all[dtype.name()], dtype));
    let metadata = BTreeMap::from([("commit".to_owned(), "ad0181e".to_owned())]);
    assert_eq!(Reader::open(saved("ad0181e", "dtypes.safetensors"))?.metadata(), &metadata);

    let path = folder.path().join("x.safetensors");
    safetensors::save(&path, [("x", all["bf16"].view())])?;
    check(&Reader::open(&path)?.load("x", &device)?, DType::BF16);
    safetensors::save_with_metadata(&path, &all, &metadata)?;
    let reader = Reader::open(&path)?;
    assert_eq!((reader.names(), reader.metadata()), (Vec::from_iter(all.into_keys()), &metadata));
    Ok(())
}

/// The file has every byte as an element of each 8-bit float.
#[test]
fn fp8_in_safetensors() -> Outcome {
    let (stored, folder) = (saved("6777dac", "fp8.safetensors"), tempfile::tempdir()?);
    let bytes = Vec::from_iter(0..=255u8);
    let all = safetensors::load(&stored, &Device::best())?;
    for (dtype, of_0x41) in [(DType::F8E4M3, 2.25), (DType::F8E5M2, 2.5)] {
        let x = &all[dtype.name()];
        assert_eq!((x.dtype(), x.shape(), values(x)[0x41]), (dtype, &[16, 16][..], of_0x41));
        assert_eq!(x.bitcast(DType::U8).eval()?.to_vec::<u8>()?, bytes);
    }
    safetensors::save(folder.path().join("again"), &all)?;
    assert_eq!(fs::read(folder.path().join("again"))?, fs::read(stored)?);
    Ok(())
}

#[test]
fn sharded_models() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (shard, name) in [("one", "a"), ("two", "b")] {
        safetensors::save(folder.path().join(shard), [(name, &tensor(&[name.as_bytes()[0]], []))])?;
    }
    let index = folder.path().join("model.safetensors.index.json");
    fs::write(&index, r#"{"weight_map": {"a": "one", "b": "two"}}"#)?;
    assert_eq!(Reader::open(&index)?.names(), ["a", "b"]);
    assert_eq!(safetensors::load(&index, &Device::best())?["b"].item::<u8>()?, b'b');
    Ok(())
}

#[test]
fn tensors_as_ndarray_views() -> Outcome {
    use stridewise::ndarray::{as_array, as_array_mut};

    let mut x = Tensor::from_vec(vec![1, 2, 3, 4], [2, 2])?;
    as_array_mut::<i32>(&mut x)?[[0, 1]] = 9;
    assert_eq!(as_array::<i32>(x.transpose(0, 1)?)?, array![[1, 3], [9, 4]].into_dyn());
    Ok(())
}

#[test]
fn ndarray_views() -> Outcome {
    use stridewise::ndarray::{to_array, view, view_mut};

    let (x, mut sum) = (array![[1f32, 2.0], [3.0, 4.0]], Array2::<f32>::zeros((2, 2)));
    view_mut(&mut sum)?.assign(view(&x)? + view(x.t())?)?;
    assert_eq!(sum, array![[2.0, 5.0], [5.0, 8.0]]);
    let copy: ArrayD<i32> = to_array(&tensor(&[1, 2], [2, 1]))?;
    assert_eq!(copy, array![[1], [2]].into_dyn());
    Ok(())
}
