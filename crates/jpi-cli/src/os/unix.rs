//! Files and their owners on Linux and macOS.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub const PATH_SEPARATOR: char = ':';

pub fn permissions(mode: u32) -> Option<Permissions> {
    Some(Permissions::from_mode(mode))
}

/// Makes `folder`, which is inside `base`, and fails if another user could change what it holds.
pub fn create_private_folder(base: &Path, folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = fs::symlink_metadata(base)?;
    let is_private = found.uid() == nix::unistd::geteuid().as_raw() && found.mode() & 0o022 == 0;
    if is_private { Ok(()) } else { Err(io::Error::other("others can write to it")) }
}

/// A path among the temporary files that no other user would choose.
pub fn own_temporary(name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("{name}-{}", nix::unistd::geteuid()))
}

pub fn standard_input() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}
