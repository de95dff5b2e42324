//! The ids by which plug-ins know classes, from 1. Unlike the kernel's, they are also for classes that are not loaded yet.

use std::sync::LazyLock;

use indexmap::IndexSet;
use parking_lot::Mutex;

static NAMES: LazyLock<Mutex<IndexSet<String>>> = LazyLock::new(Mutex::default);

/// `name` is as `Class.getName` gives it.
pub fn id(name: &str) -> u32 {
    let mut names = NAMES.lock();
    names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.to_owned()).0) as u32 + 1
}

pub fn name(id: u32) -> Option<String> {
    NAMES.lock().get_index((id as usize).checked_sub(1)?).cloned()
}

/// The class of the rows in an array of arrays.
pub fn component_of(array: u32) -> u32 {
    name(array).and_then(|name| name.strip_prefix('[').map(id)).unwrap_or(array)
}
