//! One safetensors file, whose data is read only while it is still the file that gave the header.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use safetensors::tensor::Metadata;

use crate::base::error::{Result, ensure, error};
use crate::interop::file::{self, file_error};

/// The format's limit on the bytes in a header.
pub(super) const MAX_HEADER: u64 = 100_000_000;

/// File times come from a coarse clock, which ticks at least this often on Linux and Windows.
const CLOCK_TICK: Duration = Duration::from_millis(16);

#[derive(Debug)]
pub(super) struct Shard {
    /// As the caller gave it, for errors.
    pub path: PathBuf,
    source: Source,
    version: Version,
    /// Where in the file the header's offsets count from.
    data_start: u64,
}

#[derive(Debug)]
enum Source {
    Open(File),
    /// Holds the absolute path, since the working directory may change.
    Closed(PathBuf),
}

/// What tells a file from a later one at its path.
#[derive(Debug)]
struct Version {
    /// The length and the time of the last write.
    contents: (u64, Option<SystemTime>),
    /// On Unix, the device, the inode and the time of the inode's last change.
    identity: Option<(u64, u64, i64, i64)>,
}

impl Version {
    fn of(file: &File) -> Result<Self> {
        let status = file.metadata().map_err(file_error)?;
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            Some((status.dev(), status.ino(), status.ctime(), status.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let identity = None;
        Ok(Self { contents: (status.len(), status.modified().ok()), identity })
    }
}

impl Shard {
    /// Reads the header, and checks it against the length of the file.
    pub fn open(path: &Path, stays_open: bool) -> Result<(Self, Metadata)> {
        file::naming("read", path, || {
            let mut file = file::open(path)?;
            let version = Version::of(&file)?;
            let header = file::read_header(&file, size_of::<u64>(), MAX_HEADER)
                .map_err(|cause| error!(File, "it is not a whole safetensors file: {cause}"))?;
            let header: Metadata = serde_json::from_slice(&header)
                .map_err(|cause| error!(File, "its header is not valid: {cause}"))?;
            let data_len = header.data_len() as u64;
            file::require(&file, data_len, "the data that its header lists")?;
            let extra = file::remaining(&file)?.saturating_sub(data_len);
            ensure!(extra == 0, File, "{extra} bytes at its end belong to no tensor");
            let data_start = file.stream_position().map_err(file_error)?;
            let source = match stays_open {
                true => Source::Open(file),
                false => Source::Closed(path::absolute(path).map_err(file_error)?),
            };
            Ok((Self { path: path.to_owned(), source, version, data_start }, header))
        })
    }

    /// If the file was written a moment ago, waits until another write would get another time.
    pub fn wait_for_next_tick(&self) {
        if let Some(age) = self.version.contents.1.and_then(|written| written.elapsed().ok()) {
            thread::sleep(CLOCK_TICK.saturating_sub(age));
        }
    }

    /// Gives `read` the file, positioned at `offset` in its data.
    pub fn read<T>(&self, offset: usize, read: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        file::naming("read", &self.path, || {
            let reopened;
            let mut file = match &self.source {
                Source::Open(file) => file,
                Source::Closed(path) => {
                    reopened = file::open(path)?;
                    &reopened
                }
            };
            file.seek(SeekFrom::Start(self.data_start + offset as u64)).map_err(file_error)?;
            let result = read(file);
            // Checked last, to catch a write during the read. An open file is still itself when it
            // is renamed or unlinked, although that changes its inode.
            let now = Version::of(file)?;
            let is_itself =
                matches!(self.source, Source::Open(_)) || now.identity == self.version.identity;
            let is_unchanged = is_itself && now.contents == self.version.contents;
            ensure!(is_unchanged, File, "it has changed since it was opened; open it again");
            result
        })
    }
}
