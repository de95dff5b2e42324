//! What a plug-in can ask of the agent at any time.

use std::convert::Infallible;

use crate::abi::{self, JpiHost};
use crate::{Access, Batch, Here, Interest, Object, borrowed, c_string};

/// A plug-in's handles.
pub enum Bridged {}

impl Access for Bridged {
    type Vm<'a> = Host;
    type Here<'a> = Here<'a>;
    type Object<'a> = Object<'a>;
    type Class<'a> = ClassId;
    type Batch<'a> = Batch<'a>;
    type Internal<'a> = Infallible;

    fn interest_of(event: Infallible) -> Interest {
        match event {}
    }
}

/// Ids are small numbers, fit to index a vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MethodId(pub u32);

/// Classes of one name share an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(pub u32);

/// It prints as `a.B.f`.
#[derive(Debug, Clone, Copy)]
pub struct Method {
    pub class: ClassId,
    /// As `Class.getName` gives it.
    pub class_name: &'static str,
    pub name: &'static str,
    pub signature: &'static str,
    /// The first and the last, or zeros.
    pub lines: (u32, u32),
    pub is_static: bool,
}

impl std::fmt::Display for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}", self.class_name, self.name)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Class {
    pub name: &'static str,
    /// Empty unless the class has probes.
    pub source_file: &'static str,
}

/// The agent. A plug-in may keep it, and use it from any thread.
#[derive(Clone, Copy)]
pub struct Host(pub(crate) &'static JpiHost);

// SAFETY: the ABI lets any thread use the table, for the life of the process.
unsafe impl Send for Host {}
// SAFETY: as above.
unsafe impl Sync for Host {}

impl Host {
    /// Panics if the id did not come from an event.
    pub fn method(self, id: MethodId) -> Method {
        // SAFETY: the answer is null, or lasts with its text as long as the process.
        unsafe {
            let raw = (self.0.method_details)(self.0, id.0).as_ref().expect("the method's id is the agent's");
            let [class_name, name, signature] = [raw.class_name, raw.name, raw.signature].map(|text| borrowed(text));
            let (class, lines) = (ClassId(raw.class_id), (raw.first_line, raw.last_line));
            Method { class, class_name, name, signature, lines, is_static: raw.is_static }
        }
    }

    /// Panics if the id did not come from an event.
    pub fn class(self, id: ClassId) -> Class {
        // SAFETY: as for a method.
        unsafe {
            let raw = (self.0.class_details)(self.0, id.0).as_ref().expect("the class's id is the agent's");
            Class { name: borrowed(raw.name), source_file: borrowed(raw.source_file) }
        }
    }

    /// Writes figures to the trace. Reports add up those of one subject and name, so send only what is new. They show
    /// a figure whose name ends in `_ns` as a time, or in `bytes` as a size.
    pub fn record(self, subject: &str, figures: &[(&str, i64)]) {
        let subject = c_string(subject);
        for &(name, value) in figures {
            // SAFETY: the strings outlive the call.
            unsafe { (self.0.record)(self.0, subject.as_ptr(), c_string(name).as_ptr(), value) };
        }
    }

    /// Writes a line that every report of the trace shows.
    pub fn note(self, text: &str) {
        // SAFETY: the string outlives the call.
        unsafe { (self.0.note)(self.0, c_string(text).as_ptr()) }
    }

    /// Turns groups of the declared events off, and on again. Calls that are open when theirs go off get their exits.
    pub fn set_enabled(self, interests: &[Interest], enabled: bool) {
        // SAFETY: it takes any bits.
        unsafe { (self.0.set_enabled)(self.0, Interest::bits(interests), enabled) }
    }

    /// Turns the plug-in off for good, and tells the user why.
    pub fn fail(self, reason: &str) {
        // SAFETY: the string outlives the call.
        unsafe { (self.0.fail)(self.0, c_string(reason).as_ptr()) }
    }

    /// The clock of all events: nanoseconds since 1970.
    pub fn now_ns(self) -> i64 {
        // SAFETY: it takes nothing but the table.
        unsafe { (self.0.now_ns)(self.0) }
    }
}

/// What a plug-in's constructor gets. An option that it does not take is refused.
pub struct Setup {
    pub(crate) host: Host,
    pub(crate) options: Vec<(String, String)>,
    pub(crate) known: Vec<String>,
}

impl Setup {
    pub fn host(&self) -> Host {
        self.host
    }

    /// Takes the value of `key=value`, in any case of the key. If it is repeated, each call takes the next.
    pub fn option<T: std::str::FromStr<Err: std::fmt::Display>>(&mut self, key: &str) -> Result<Option<T>, String> {
        if !self.known.iter().any(|known| known == key) {
            self.known.push(key.to_owned());
        }
        let found = self.options.iter().position(|(given, _)| given.eq_ignore_ascii_case(key));
        let parse = |(_, value): (_, String)| value.parse().map_err(|error| format!("{key}={value}: {error}"));
        found.map(|index| parse(self.options.remove(index))).transpose()
    }

    /// Of what the session's filters include, probes only this: a package, a class or `CLASS#METHOD`, with `*`.
    pub fn include(&mut self, pattern: &str) {
        self.add_criterion(abi::JPI_CRITERION_INCLUDE, pattern);
    }

    /// Leaves this out, whatever includes it.
    pub fn exclude(&mut self, pattern: &str) {
        self.add_criterion(abi::JPI_CRITERION_EXCLUDE, pattern);
    }

    /// Hears only of threads whose name, at their first event, matches this or another such pattern.
    pub fn only_threads(&mut self, pattern: &str) {
        self.add_criterion(abi::JPI_CRITERION_THREAD, pattern);
    }

    fn add_criterion(&mut self, kind: u32, pattern: &str) {
        // SAFETY: the string outlives the call.
        unsafe { (self.host.0.add_criterion)(self.host.0, kind, c_string(pattern).as_ptr()) }
    }
}
