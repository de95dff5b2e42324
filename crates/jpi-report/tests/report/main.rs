//! Profiles and their renderings, against naive models, Eclipse's loaders, other tools and a real browser.

mod browser;
mod calls;
mod convert;
mod exports;
mod files;
mod golden;
mod html;
mod push;
mod sections;
mod trace;

use std::path::{Path, PathBuf};
use std::process::Command;

use jpi_report::{Profile, View};
use serde_json::Value;

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testkit/traces").join(name)
}

fn load_bytes(bytes: &[u8]) -> Profile {
    let mut profile = Profile::with_timeline(1000);
    profile.load(std::io::Cursor::new(bytes)).unwrap();
    profile
}

fn load(path: &Path) -> Profile {
    load_bytes(&std::fs::read(path).unwrap())
}

fn json(profile: &Profile) -> Value {
    view_json(&View::new(profile))
}

fn view_json(view: &View) -> Value {
    serde_json::from_slice(&written(|out| jpi_report::json::write(view, out))).unwrap()
}

fn written<T, E: std::fmt::Debug>(write: impl FnOnce(&mut dyn std::io::Write) -> Result<T, E>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    bytes
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The item of `list` whose `key` is `value`.
fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    items(list).iter().find(|item| item[key] == value).unwrap_or_else(|| panic!("no {key} {value} in {list}"))
}

/// The values of some keys of an object, as one array.
fn pick(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| object[key].clone()).collect()
}

fn is_installed(program: &str, argument: &str) -> bool {
    let runs = Command::new(program).arg(argument).output().is_ok();
    if !runs {
        testkit::skip(&format!("{program} is not installed"));
    }
    runs
}
