//! What saving does to the file that was there.

use std::fs;

use stridewise::{DType, ErrorKind, Tensor, npy, safetensors};

use super::{Scratch, sample};
use crate::support::{Outcome, assert_refused};

#[test]
fn a_save_that_fails_halfway_leaves_the_old_file_and_nothing_else() -> Outcome {
    let file = Scratch::holding(b"old")?;
    // The header is written before the copy of this view runs out of memory.
    let one = Tensor::from_vec(vec![1.0f64], [])?;
    let huge = one.broadcast_to([1 << 56])?;
    for result in [npy::save(&file, &huge), safetensors::save(&file, [("x", &huge)])] {
        assert_refused(result, ErrorKind::OutOfMemory, &[Scratch::NAME]);
    }
    assert_eq!(fs::read(&file)?, b"old");
    assert_eq!(fs::read_dir(&file.folder)?.count(), 1);
    Ok(())
}

#[test]
fn paths_that_cannot_be_files_are_refused() -> Outcome {
    let (file, x) = (Scratch::new()?, sample(DType::U8)?);
    for path in [file.folder.path(), &file.path.join("x.npy"), "".as_ref()] {
        assert_refused(npy::save(path, &x), ErrorKind::File, &[&format!("{path:?}")]);
    }
    assert_eq!(fs::read_dir(&file.folder)?.count(), 0);
    Ok(())
}

#[cfg(unix)]
#[test]
fn permissions_are_those_of_a_plain_write() -> Outcome {
    use std::os::unix::fs::PermissionsExt;

    let mode = |file: &Scratch| fs::metadata(file).map(|data| data.permissions().mode() & 0o777);
    let (file, x) = (Scratch::new()?, sample(DType::U8)?);
    npy::save(&file, &x)?;
    assert_eq!(mode(&file)?, mode(&Scratch::holding(b"")?)?);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640))?;
    safetensors::save(&file, [("x", &x)])?;
    assert_eq!(mode(&file)?, 0o640);
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_link_stays_and_its_target_is_written() -> Outcome {
    let file = Scratch::new()?;
    let link = file.folder.path().join("link");
    std::os::unix::fs::symlink(Scratch::NAME, &link)?;
    // The link dangles the first time.
    for dtype in [DType::U8, DType::F32] {
        npy::save(&link, &sample(dtype)?)?;
        assert!(link.is_symlink());
        assert_eq!(npy::load(&file, &stridewise::Device::cpu())?.dtype(), dtype);
    }
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_written_to() -> Outcome {
    use std::os::fd::AsRawFd;

    let (mut reader, writer) = std::io::pipe()?;
    npy::save(format!("/dev/fd/{}", writer.as_raw_fd()), &sample(DType::U8)?)?;
    drop(writer);
    assert_eq!(std::io::copy(&mut reader, &mut std::io::sink())?, 128 + 24);
    Ok(())
}
