//! Files on Windows, where a new one takes its rights from its folder, and a user's own folders are private.

use std::fs::{File, Permissions};
use std::io;
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};

pub const PATH_SEPARATOR: char = ';';

pub fn permissions(_mode: u32) -> Option<Permissions> {
    None
}

pub fn create_private_folder(_base: &Path, folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)
}

pub fn own_temporary(name: &str) -> PathBuf {
    std::env::temp_dir().join(name)
}

pub fn standard_input() -> io::Result<File> {
    Ok(io::stdin().as_handle().try_clone_to_owned()?.into())
}
