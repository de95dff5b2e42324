//! Stands in for `async_trace` on systems whose signals it does not know. No tracer can be had.

use std::convert::Infallible;
use std::sync::atomic::AtomicI64;

use super::{Jni, Sample};

pub struct AsyncTracer {
    never: Infallible,
    pub lost: AtomicI64,
}

pub enum CpuTimer {}

impl AsyncTracer {
    pub fn get(_jni: Jni<'_>) -> Result<&'static AsyncTracer, &'static str> {
        Err("sampling by signals needs Linux")
    }

    pub fn call_roll(&self, _os_thread: i32) {
        match self.never {}
    }

    pub fn sample_now(&self, _os_thread: i32) {
        match self.never {}
    }

    pub fn cpu_timer(&self, _os_thread: i32, _first_ns: i64, _interval_ns: i64) -> Option<CpuTimer> {
        match self.never {}
    }

    pub fn drain(&self) -> Vec<Sample> {
        match self.never {}
    }
}
