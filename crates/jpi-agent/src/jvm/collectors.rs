//! What the collectors did. JVMTI does not say, so this asks `java.lang.management` and HotSpot's records.

use std::sync::LazyLock;

use jni::objects::{JObject, JString};
use jni::strings::JNIStr;
use jni::{Env, JValue, jni_sig, jni_str};

use super::vm_structs::{offset_of, static_pointer};
use super::{Jni, Result};

pub struct Collector {
    pub name: String,
    /// Its collections since the JVM began.
    pub count: i64,
    /// The heap's used bytes before and after the latest, if they were asked for and are known.
    pub latest: Option<(i64, i64)>,
}

/// How many full collections have begun. `None` until the JVM has counted one of any kind, which some never do.
pub fn full_collections() -> Option<u32> {
    static COUNTS: LazyLock<Option<usize>> = LazyLock::new(|| {
        let offset = offset_of(&[c"CollectedHeap"], c"_total_collections").filter(|_| super::java_release() <= 25)?;
        Some(static_pointer(c"Universe", c"_collectedHeap")? + offset)
    });
    // SAFETY: the heap's record lasts as long as the process. In JDK 8 to 25, `_total_full_collections` is its next field.
    let [all, full] = unsafe { ((*COUNTS)? as *const [u32; 2]).read_volatile() };
    (all != 0).then_some(full)
}

type Java<T> = jni::errors::Result<T>;

fn beans<'local>(env: &mut Env<'local>, getter: &JNIStr) -> Java<Vec<JObject<'local>>> {
    let factory = env.find_class(jni_str!("java/lang/management/ManagementFactory"))?;
    let list = env.call_static_method(&factory, getter, jni_sig!("()Ljava/util/List;"), &[])?.l()?;
    let len = env.call_method(&list, jni_str!("size"), jni_sig!("()I"), &[])?.i()?;
    let item = |at| env.call_method(&list, jni_str!("get"), jni_sig!("(I)Ljava/lang/Object;"), &[JValue::Int(at)])?.l();
    (0..len).map(item).collect()
}

fn name<'local>(env: &mut Env<'local>, bean: &JObject<'_>) -> Java<JString<'local>> {
    let name = env.call_method(bean, jni_str!("getName"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
    env.cast_local::<JString>(name)
}

/// The number of the collector's latest collection, and the used bytes around it.
fn latest(env: &mut Env<'_>, collector: &JObject<'_>) -> Java<(i64, (i64, i64))> {
    let signature = jni_sig!("()Lcom/sun/management/GcInfo;");
    let info = env.call_method(collector, jni_str!("getLastGcInfo"), signature, &[])?.l()?;
    let mut heap_pools = Vec::new();
    for pool in beans(env, jni_str!("getMemoryPoolMXBeans"))? {
        let kind =
            env.call_method(&pool, jni_str!("getType"), jni_sig!("()Ljava/lang/management/MemoryType;"), &[])?.l()?;
        if env.call_method(&kind, jni_str!("ordinal"), jni_sig!("()I"), &[])?.i()? == 0 {
            heap_pools.push(name(env, &pool)?);
        }
    }
    let mut used = |getter: &JNIStr| -> Java<i64> {
        let pools = env.call_method(&info, getter, jni_sig!("()Ljava/util/Map;"), &[])?.l()?;
        let of_pool = |pool: &JString<'_>| {
            let signature = jni_sig!("(Ljava/lang/Object;)Ljava/lang/Object;");
            let usage = env.call_method(&pools, jni_str!("get"), signature, &[JValue::Object(pool)])?.l()?;
            env.call_method(&usage, jni_str!("getUsed"), jni_sig!("()J"), &[])?.j()
        };
        heap_pools.iter().map(of_pool).sum()
    };
    let around = (used(jni_str!("getMemoryUsageBeforeGc"))?, used(jni_str!("getMemoryUsageAfterGc"))?);
    Ok((env.call_method(&info, jni_str!("getId"), jni_sig!("()J"), &[])?.j()?, around))
}

impl Jni<'_> {
    /// The bytes that the heap has left. Asking allocates nothing.
    pub fn heap_room(self) -> Result<i64> {
        self.with_env(|env| {
            env.with_local_frame(8, |env| {
                let (class, signature) =
                    (env.find_class(jni_str!("java/lang/Runtime"))?, jni_sig!("()Ljava/lang/Runtime;"));
                let runtime = env.call_static_method(&class, jni_str!("getRuntime"), signature, &[])?.l()?;
                let mut bytes = |getter: &JNIStr| env.call_method(&runtime, getter, jni_sig!("()J"), &[])?.j();
                Ok(bytes(jni_str!("maxMemory"))? - bytes(jni_str!("totalMemory"))? + bytes(jni_str!("freeMemory"))?)
            })
        })
    }

    /// Always in the same order. One that has collected since `earlier` comes with its latest collection.
    pub fn collectors(self, earlier: &[Collector]) -> Result<Vec<Collector>> {
        self.with_env(|env| {
            env.with_local_frame(256, |env| {
                let mut collectors = Vec::new();
                for (index, bean) in beans(env, jni_str!("getGarbageCollectorMXBeans"))?.iter().enumerate() {
                    let count = env.call_method(bean, jni_str!("getCollectionCount"), jni_sig!("()J"), &[])?.j()?;
                    let is_new = earlier.get(index).is_some_and(|earlier| earlier.count < count);
                    let latest =
                        is_new.then(|| latest(env, bean).inspect_err(|_| env.exception_clear()).ok()).flatten();
                    let name = name(env, bean)?.try_to_string(env)?;
                    let count = latest.map_or(count, |(number, _)| number);
                    collectors.push(Collector { name, count, latest: latest.map(|(_, around)| around) });
                }
                Ok(collectors)
            })
        })
    }
}
