//! The files that the release saved, and `ndarray`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayD, array};
use stridewise::safetensors::{self, Reader};
use stridewise::{DType, Device, ErrorKind, Tensor, npy};

use crate::dtypes::RELEASED;
use crate::{refusal, tensor, values};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn saved(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("saved").join(name)
}

/// Every saved tensor is this matrix, cast to its dtype.
#[track_caller]
fn check(found: &Tensor, dtype: DType) {
    let matrix = tensor(&[0.0, 1.0, -2.5, 3.25, 100.0, -0.1], [2, 3]);
    assert_eq!((found.dtype(), found.shape()), (dtype, matrix.shape()));
    assert_eq!(values(found), values(matrix.cast(dtype)));
}

#[test]
fn npy_files() -> Outcome {
    let (device, folder) = (Device::best(), tempfile::tempdir()?);
    let x = npy::load(saved("matrix.npy"), &device)?;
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
    let all: BTreeMap<String, Tensor> = safetensors::load(saved("dtypes.safetensors"), &device)?;
    RELEASED.into_iter().for_each(|dtype| check(&all[dtype.name()], dtype));
    let metadata = BTreeMap::from([("commit".to_owned(), "ad0181e".to_owned())]);
    assert_eq!(Reader::open(saved("dtypes.safetensors"))?.metadata(), &metadata);

    let path = folder.path().join("x.safetensors");
    safetensors::save(&path, [("x", all["bf16"].view())])?;
    check(&Reader::open(&path)?.load("x", &device)?, DType::BF16);
    safetensors::save_with_metadata(&path, &all, &metadata)?;
    let reader = Reader::open(&path)?;
    assert_eq!((reader.names(), reader.metadata()), (Vec::from_iter(all.into_keys()), &metadata));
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
