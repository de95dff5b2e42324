//! Where the thread profiler's probes go: into the few JDK methods that park, sleep, start and interrupt, and after
//! each `notify`. The JIT replaces `notify` itself, so it can only be seen at its call sites.

use jpi_instrument::opcode::{DUP, INVOKEINTERFACE, INVOKESTATIC, INVOKEVIRTUAL, LCONST_0};
use jpi_instrument::{ClassFile, Patch, Result, Snippet};

use crate::kernel::probes::THREAD_CLASS as PROBES;

const DUP2: u8 = DUP + 3;
const THREAD: &[u8] = b"java/lang/Thread";
const VIRTUAL_THREAD: &[u8] = b"java/lang/VirtualThread";

/// Besides `LockSupport`, some classes of some releases call `Unsafe.park` themselves.
const JDK_CLASSES: [&str; 7] = [
    "java.lang.Thread",
    "java.lang.VirtualThread",
    "java.util.concurrent.locks.LockSupport",
    "java.util.concurrent.locks.StampedLock",
    "java.util.concurrent.DelayScheduler",
    "java.util.concurrent.Exchanger",
    "java.util.concurrent.ForkJoinPool",
];

pub fn may_need_any(class: &str, is_included: bool, bytes: Option<&[u8]>) -> bool {
    // Their code runs while virtual threads switch.
    let is_core = class.starts_with("java.lang.") || class.starts_with("jdk.internal.");
    // To look into every loaded class would take retransforming it, so among those the filters choose.
    let may_notify = || bytes.map_or(is_included, names_notify);
    JDK_CLASSES.contains(&class) || !is_core && may_notify()
}

/// Looks for the constants, which begin with their length.
fn names_notify(class: &[u8]) -> bool {
    [&b"\0\x06notify"[..], b"\0\x09notifyAll"].iter().any(|name| memchr::memmem::find(class, name).is_some())
}

pub fn add(class: &mut ClassFile<'_>, patch: &mut Patch<'_>) -> Result<()> {
    let member = &class.methods[patch.body.method];
    let (owner, method) = (class.name()?.to_vec(), class.pool.utf8(member.name)?.to_vec());
    let descriptor = class.pool.utf8(member.descriptor)?.to_vec();
    let (none, this) = (Snippet::default(), Snippet::default().load(b"Ljava/lang/Thread;", 0));
    let on_entry = match (&owner[..], &method[..]) {
        (THREAD | VIRTUAL_THREAD, b"interrupt") => Some((this, "interrupt", "(Ljava/lang/Object;)V")),
        (VIRTUAL_THREAD, b"start") if descriptor != b"()V" => Some((this, "start", "(Ljava/lang/Object;)V")),
        (VIRTUAL_THREAD, b"parkOnCarrierThread") => Some((none.clone(), "pinned", "()V")),
        _ => None,
    };
    if let Some((arguments, probe, descriptor)) = on_entry {
        patch.on_entry(&arguments.invoke_static(&mut class.pool, PROBES, probe, descriptor)?);
    }
    if owner == VIRTUAL_THREAD {
        return Ok(());
    }
    let is_jdk = owner.starts_with(b"java/");
    let body = patch.body;
    for (index, instruction) in body.instructions.iter().enumerate() {
        if !(INVOKEVIRTUAL..=INVOKEINTERFACE).contains(&instruction.opcode) {
            continue;
        }
        let callee = class.pool.member(instruction.operand)?;
        let site = match (callee.name, callee.descriptor) {
            (b"notify", b"()V") if instruction.opcode != INVOKESTATIC && owner != THREAD => Site::Notify("notified"),
            (b"notifyAll", b"()V") if instruction.opcode != INVOKESTATIC && owner != THREAD => {
                Site::Notify("notifiedAll")
            }
            (b"park", b"(ZJ)V") | (b"parkVirtualThread", b"(J)V") if is_jdk => Site::Park { has_time: true },
            (b"parkVirtualThread", b"()V") if is_jdk => Site::Park { has_time: false },
            (b"sleep0" | b"sleepNanos0", _) if owner == THREAD => Site::Sleep,
            (b"start0", _) if owner == THREAD => Site::Start,
            _ => continue,
        };
        let is_deadline = method == b"parkUntil" && callee.name == b"park";
        let mut call =
            |before: Snippet, probe, descriptor| before.invoke_static(&mut class.pool, PROBES, probe, descriptor);
        let copy = none.clone().instruction(&[DUP], 1);
        match site {
            Site::Notify(probe) => {
                patch.before(index, &copy);
                patch.after(index, &call(none.clone(), probe, "(Ljava/lang/Object;)V")?);
            }
            Site::Park { has_time } => {
                let time = none.clone().instruction(&[if has_time { DUP2 } else { LCONST_0 }], 2);
                patch.before(index, &call(time, if is_deadline { "parkUntil" } else { "park" }, "(J)V")?);
                patch.after(index, &call(none.clone(), "parked", "()V")?);
            }
            // The whole method, which has another branch for virtual threads.
            Site::Sleep => {
                patch.on_entry(&call(none.clone(), "sleep", "()V")?);
                let slept = call(none.clone(), "slept", "()V")?;
                patch.on_return(&slept);
                patch.on_throw(&slept);
            }
            Site::Start => patch.before(index, &call(copy, "start", "(Ljava/lang/Object;)V")?),
        }
    }
    Ok(())
}

enum Site {
    Notify(&'static str),
    Park { has_time: bool },
    Sleep,
    Start,
}
