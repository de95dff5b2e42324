//! Class loads and unloads. JVMTI has no event for an unload, so each class has a weak reference.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use tptp_protocol::trace::{ClassLoad, ClassUnload};

use crate::jvm::{self, Class, Jni, Tags, Weak};
use crate::kernel::{Output, clock, muting};

struct Loaded {
    class: Weak,
    name: String,
    loader: String,
}

pub struct Classes {
    output: Output,
    /// A class that has been met has this profiler's number as its tag.
    tags: &'static Tags,
    number: i64,
    loaded: Mutex<Vec<Loaded>>,
}

impl Classes {
    pub fn new(output: Output) -> jvm::Result<Classes> {
        static TAGS: OnceLock<Tags> = OnceLock::new();
        static PROFILERS: AtomicI64 = AtomicI64::new(0);
        let tags = match TAGS.get() {
            Some(tags) => tags,
            None => Tags::new().map(|tags| TAGS.get_or_init(|| tags))?,
        };
        Ok(Classes { output, tags, number: PROFILERS.fetch_add(1, Relaxed) + 1, loaded: Mutex::default() })
    }

    pub fn meet_loaded(&self, jni: Jni<'_>) {
        let _ = jni.with_frame(16, |jni| {
            jni.loaded_classes().unwrap_or_default().into_iter().for_each(|class| self.on_load(jni, class, false));
        });
    }

    pub fn on_load(&self, jni: Jni<'_>, class: Class<'_>, is_recording: bool) {
        if self.tags.get(class.object()) == self.number {
            return;
        }
        let _ = self.tags.set(class.object(), self.number);
        let names = jni.with_frame(4, |jni| -> jvm::Result<_> {
            let loader = jni.class_loader(class)?.map(|loader| jni.class_name(jni.class_of(loader)?)).transpose()?;
            Ok((jni.class_name(class)?, loader.unwrap_or_default()))
        });
        let Some((name, loader)) = names.flatten().ok().filter(|(name, _)| !name.starts_with('[')) else { return };
        if is_recording && !muting::is_muted() {
            let load = ClassLoad { time_ns: clock::now_ns(), name: name.clone(), loader: loader.clone() };
            self.output.send(move |trace| trace.event(load));
        }
        if let Some(class) = jni.weak(class.object()) {
            self.loaded.lock().push(Loaded { class, name, loader });
        }
    }

    /// Sends the unloads since the last sweep.
    pub fn sweep(&self, jni: Jni<'_>, is_recording: bool) {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _sweeping = ONE_AT_A_TIME.lock();
        // Taken out, so that loading goes on meanwhile.
        let mut loaded = std::mem::take(&mut *self.loaded.lock());
        let time_ns = clock::now_ns();
        for Loaded { class, name, loader } in loaded.extract_if(.., |it| it.class.is_cleared(jni)) {
            class.delete(jni);
            if is_recording {
                self.output.send(move |trace| trace.event(ClassUnload { time_ns, name, loader }));
            }
        }
        self.loaded.lock().append(&mut loaded);
    }

    pub fn forget_all(&self, jni: Jni<'_>) {
        let loaded = std::mem::take(&mut *self.loaded.lock());
        loaded.into_iter().for_each(|loaded| loaded.class.delete(jni));
    }
}
