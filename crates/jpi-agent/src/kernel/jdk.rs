//! Tells the JDK's classes from the application's, and knows which of the JDK's methods cannot take probes.

use jpi_instrument::{ClassFile, text};
use tptp_protocol::text::wildcard_match;

use crate::jvm::{Jni, Object};

/// The JDK's tools and what it generates are loaded by other loaders than its own two.
const PACKAGES: [&str; 7] =
    ["java.", "jdk.", "sun.", "com.sun.proxy.", "com.sun.tools.", "com.sun.source.", "com.sun.jdi."];
const PLATFORM_LOADERS: [&str; 2] =
    ["jdk.internal.loader.ClassLoaders$PlatformClassLoader", "sun.misc.Launcher$ExtClassLoader"];

pub fn contains(jni: Jni<'_>, class: &str, loader: Option<Object<'_>>) -> bool {
    let is_platform = |loader| {
        let name = jni.with_frame(2, |jni| jni.class_name(jni.class_of(loader)?)).flatten();
        name.is_ok_and(|name| PLATFORM_LOADERS.contains(&name.as_str()))
    };
    PACKAGES.iter().any(|package| class.starts_with(package)) || loader.is_none_or(is_platform)
}

const SWITCHES_THREADS: &str = "it runs while a virtual thread mounts or unmounts";
const IS_INTRINSIC: &str = "the JIT replaces it with code of its own, so calls would be missed";

/// Why none of a JDK class's methods may have probes.
pub fn class_is_off_limits(class: &str) -> Option<&'static str> {
    let matches = |patterns: &[&str]| patterns.iter().any(|pattern| wildcard_match(pattern, class));
    if matches(&["java.lang.VirtualThread", "java.lang.VirtualThread$*", "jdk.internal.vm.Continuation*"]) {
        Some(SWITCHES_THREADS)
    } else if matches(&["jdk.internal.misc.Unsafe", "sun.misc.Unsafe", "java.lang.Object", "java.lang.ref.Reference"]) {
        Some("the JVM or the probes depend on its exact code")
    } else {
        None
    }
}

/// JDK 8 marks no intrinsics. These are the classes and methods with code that its `vmSymbols.hpp` names.
const INTRINSICS_OF_8: [(&str, &str); 17] = [
    ("java.lang.Math", "abs sin cos tan atan2 sqrt log log10 pow exp min max *Exact"),
    ("java.lang.Float", "floatToIntBits valueOf floatValue"),
    ("java.lang.Double", "doubleToLongBits valueOf doubleValue"),
    ("java.lang.Integer", "numberOf*Zeros bitCount reverseBytes valueOf intValue toString"),
    ("java.lang.Long", "numberOf*Zeros bitCount reverseBytes valueOf longValue"),
    ("java.lang.Short", "reverseBytes valueOf shortValue"),
    ("java.lang.Character", "reverseBytes valueOf charValue"),
    ("java.lang.B*", "valueOf byteValue booleanValue"),
    ("java.lang.Class", "cast"),
    ("java.lang.String", "compareTo indexOf equals <init>"),
    ("java.lang.StringBu*er", "<init> append toString"),
    ("java.lang.reflect.*", "newInstance invoke"),
    ("java.util.Arrays", "copyOf copyOfRange equals"),
    ("java.nio.Buffer", "checkIndex"),
    ("java.math.BigInteger", "multiplyToLen impl*"),
    ("sun.*", "encodeISOArray implCompress*"),
    ("com.sun.crypto.provider.*", "impl*crypt* processBlocks"),
];

/// Why a method of the JDK may not have probes.
pub fn method_is_off_limits(class: &ClassFile<'_>, name: &str, method: usize) -> Option<&'static str> {
    let member = &class.methods[method];
    for annotation in class.annotations(member).unwrap_or_default() {
        if annotation.ends_with(b"IntrinsicCandidate;") {
            return Some(IS_INTRINSIC);
        }
        if annotation.ends_with(b"/ChangesCurrentThread;") || annotation.ends_with(b"/JvmtiMountTransition;") {
            return Some(SWITCHES_THREADS);
        }
    }
    let method = text(class.pool.utf8(member.name).ok()?);
    let names_it = |&(class, methods): &(&str, &str)| {
        wildcard_match(class, name) && methods.split(' ').any(|pattern| wildcard_match(pattern, &method))
    };
    (crate::jvm::java_release() == 8 && INTRINSICS_OF_8.iter().any(names_it)).then_some(IS_INTRINSIC)
}
