//! Opening files to read, and replacing them whole.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result, ensure, error};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

pub(super) fn file_error(cause: impl Display) -> Error {
    error!(File, "{cause}")
}

/// Runs `work`, and names the file in its error.
pub(super) fn naming<T>(verb: &str, path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work()
        .map_err(|cause| Error::new(cause.kind(), format_args!("cannot {verb} {path:?}: {cause}")))
}

/// Opens a regular file. Only its length can show that a header claims too much.
pub(super) fn open(path: &Path) -> Result<File> {
    ensure!(fs::metadata(path).map_err(file_error)?.is_file(), File, "it is not a regular file");
    File::open(path).map_err(file_error)
}

/// The number of bytes after the file's position.
pub(super) fn remaining(mut file: &File) -> Result<u64> {
    let len = file.metadata().map_err(file_error)?.len();
    Ok(len.saturating_sub(file.stream_position().map_err(file_error)?))
}

/// Checks that the file still has the `bytes` that `what` takes, before anything is allocated.
pub(super) fn require(file: &File, bytes: u64, what: impl Display) -> Result<()> {
    let left = remaining(file)?;
    ensure!(
        bytes <= left,
        File,
        "it is truncated: {what} needs {bytes} bytes, but {left} are left"
    );
    Ok(())
}

/// Reads a header that follows its own length, a little-endian integer of `width` bytes.
pub(super) fn read_header(mut file: &File, width: usize, limit: u64) -> Result<Vec<u8>> {
    let mut len = [0; 8];
    require(file, width as u64, "the header's length")?;
    file.read_exact(&mut len[..width]).map_err(file_error)?;
    let len = u64::from_le_bytes(len);
    ensure!(len <= limit, File, "its header claims {len} bytes, and the limit is {limit}");
    require(file, len, "the header")?;
    let mut header = vec![0; len as usize];
    file.read_exact(&mut header).map_err(file_error)?;
    Ok(header)
}

/// Writes a new file beside `path` and renames it, so that `path` never holds a part of one.
pub(super) fn replace(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let mut permissions = None;
    // Opening the old file refuses what a plain write would: a folder, or a protected file.
    match File::options().write(true).open(path) {
        Ok(mut old) => {
            let metadata = old.metadata().map_err(file_error)?;
            // A pipe or a device has no contents to keep, and must not be replaced.
            if !metadata.is_file() {
                return write(&mut old);
            }
            permissions = Some(metadata.permissions());
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
        Err(cause) => return Err(file_error(cause)),
    }
    let path = behind_links(path);
    let folder = path.parent().ok_or_else(|| file_error("it is not the name of a file"))?;
    // The crate's own way of creating the file would hide it from other users.
    let mut new = tempfile::Builder::new()
        .make_in(folder, |path| File::create_new(path))
        .map_err(file_error)?;
    if let Some(permissions) = permissions {
        new.as_file().set_permissions(permissions).map_err(file_error)?;
    }
    write(new.as_file_mut())?;
    new.as_file().sync_all().map_err(file_error)?;
    new.persist(&path).map(drop).map_err(|failure| file_error(failure.error))
}

/// Where symbolic links lead, even if nothing is there yet.
fn behind_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}
