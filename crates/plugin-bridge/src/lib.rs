//! The interface between jpi's kernel and a profiler. docs/plugins.md is the tutorial.
//!
//! A plug-in implements [`Profiler`] and names its constructor in [`export_plugin!`]. One in C fills in the table of
//! [`abi`] instead, from `include/jpi_plugin.h`.
//!
//! ```
//! use plugin_bridge::{Event, Interest, Profiler, Setup, export_plugin};
//!
//! struct Starts(plugin_bridge::Host);
//!
//! impl Profiler for Starts {
//!     fn interests(&self) -> &[Interest] {
//!         &[Interest::ThreadStart]
//!     }
//!
//!     fn on_event(&self, event: Event<'_>) {
//!         if let Event::ThreadStart(here) = event {
//!             self.0.record(here.thread.group(), &[("threads", 1)]);
//!         }
//!     }
//! }
//!
//! export_plugin!(|setup: &mut Setup| Ok(Starts(setup.host())));
//! ```

pub mod abi;
#[doc(hidden)]
pub mod export;
mod handles;
mod host;
#[cfg(feature = "loader")]
pub mod loader;
mod profiler;

pub use handles::{Batch, Frame, Here, Object, ObjectDetails, Step, Thread};
pub use host::{Bridged, Class, ClassId, Host, Method, MethodId, Setup};
pub use profiler::{Access, Event, Interest, Profiler};

use std::ffi::{CStr, CString, c_char};

/// C's strings end at the first NUL, so any inside the text is dropped.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// Text that is not UTF-8 reads as `?`.
///
/// # Safety
/// `text` must be null, or a NUL-terminated string that stays as it is for `'a`.
unsafe fn borrowed<'a>(text: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    if text.is_null() { "" } else { unsafe { CStr::from_ptr(text) }.to_str().unwrap_or("?") }
}
