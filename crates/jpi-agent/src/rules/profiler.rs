//! The rules as the kernel sees them: a profiler that hooks the methods which they name.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jpi_instrument::{ClassFile, Patch, Snippet, text};
use jpi_report::sections::rules::describe_gap;
use plugin_bridge::Profiler;
use tptp_protocol::rules::{Measure, Rule};
use tptp_protocol::trace::{Note, Skipped};

use super::check::{Check, MOST_FRAMES_SEARCHED};
use super::running_calls::{self, Occasion};
use super::{ACTIVE, UNSEEN_END, live_objects};
use crate::jvm::{self, Direct, Jni};
use crate::kernel::{Output, Probing, jdk, probes};

/// A bridge only passes its call on, which would then count twice.
const BRIDGE: u16 = 0x0040;
const USUAL_FRAMES: usize = 1024;
const VIRTUAL_THREAD: &str = "java.lang.VirtualThread";
const COUNTED_TWICE: &str = "this JVM may add megabytes to a call that meets a collection; \
    start it under jpi run, or with -XX:-FastTLABRefill";

pub struct RuleProfiler {
    checks: Vec<Arc<Check>>,
    output: Output,
}

impl RuleProfiler {
    pub fn new(rules: &[Rule], output: Output) -> std::io::Result<RuleProfiler> {
        let checks = rules.iter().map(|rule| Arc::new(Check::new(rule.clone(), output.clone()))).collect();
        let profiler = RuleProfiler { checks, output };
        running_calls::watch(profiler.of(Measure::Time).map(Arc::downgrade).collect())?;
        Ok(profiler)
    }

    fn of(&self, measure: Measure) -> impl Iterator<Item = &Arc<Check>> {
        self.checks.iter().filter(move |check| check.rule.measure == measure)
    }

    fn stop_checking(&self, jni: Jni<'_>, occasion: Occasion) {
        for check in &self.checks {
            running_calls::judge(jni, check, occasion).into_iter().for_each(|breach| check.report(breach));
        }
        ACTIVE.store(Arc::default());
        self.checks.iter().filter(|check| check.open.clear()).for_each(|check| check.note_gap(UNSEEN_END));
    }

    fn start_checking(&self, jni: Jni<'_>) {
        let _ = jni.with_frame(16, |jni| self.note_earlier_calls(jni));
        // A call may have begun just as a pause did.
        self.checks.iter().for_each(|check| _ = check.open.clear());
        ACTIVE.store(self.checks.clone().into());
        self.of(Measure::LiveObjects).for_each(|check| live_objects::catch_up(jni, check));
    }

    /// Calls that are running have no probes, or began in a pause.
    fn note_earlier_calls(&self, jni: Jni<'_>) {
        let checks: Vec<_> = self.of(Measure::Time).chain(self.of(Measure::Allocation)).collect();
        if checks.is_empty() {
            return;
        }
        for (thread, _, mut frames) in jni.all_stacks(USUAL_FRAMES) {
            if frames.len() == USUAL_FRAMES {
                frames = jni.frames_of(thread, MOST_FRAMES_SEARCHED);
            }
            for check in checks.iter().filter(|check| check.names_any(jni, &frames)) {
                check.note_gap("a call was running before the rule began, or during a pause");
            }
        }
        // JVMTI cannot list them.
        let is_used =
            |class| jni.class_name(class).is_ok_and(|it| it == VIRTUAL_THREAD) && jni.has_run_initializer(class);
        if jni.loaded_classes().unwrap_or_default().into_iter().any(is_used) {
            checks
                .iter()
                .for_each(|check| check.note_gap("a virtual thread may have been in a call before the rule began"));
        }
    }
}

impl Probing for RuleProfiler {
    fn probes_methods(&self) -> bool {
        false
    }

    fn hooks_class(&self, name: &str, _: bool, _: Option<&[u8]>) -> bool {
        !probes::is_ours(name) && self.checks.iter().any(|check| check.rule.matches_class(name))
    }

    fn hook(&self, class: &mut ClassFile<'_>, patch: &mut Patch<'_>) -> jpi_instrument::Result<()> {
        let (name, index) = (text(class.name()?).replace('/', "."), patch.body.method);
        let method = text(class.pool.utf8(class.methods[index].name)?).into_owned();
        let names_it = |check: &&Arc<Check>| check.rule.matches_method(&method) && check.rule.matches_class(&name);
        let checks: Vec<_> = self.checks.iter().filter(names_it).collect();
        if checks.is_empty() || class.methods[index].access & BRIDGE != 0 {
            return Ok(());
        }
        if let Some(reason) = jdk::class_is_off_limits(&name).or_else(|| jdk::method_is_off_limits(class, &name, index))
        {
            let skipped = Skipped { class: name, method, reason: reason.to_owned(), ..Skipped::default() };
            self.on_unhooked(&skipped);
            self.output.send(|trace| trace.event(skipped));
            return Ok(());
        }
        for check in checks {
            add_probes(class, patch, check)?;
            check.matched.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn on_unhooked(&self, Skipped { class, method, reason, .. }: &Skipped) {
        let names_it = |rule: &Rule| rule.matches_class(class) && (method.is_empty() || rule.matches_method(method));
        for check in self.checks.iter().filter(|check| names_it(&check.rule)) {
            let dot = if method.is_empty() { "" } else { "." };
            check.note_gap(&format!("{class}{dot}{method} has no probes, since {reason}"));
        }
    }
}

impl Profiler<Direct> for RuleProfiler {
    fn start(&self, jni: Jni<'_>) {
        probes::link_rules(jni);
        // The first reading asks JVMTI, which a probe should not.
        jni.stack_room();
        if self.of(Measure::Allocation).next().is_some() && jvm::may_count_buffers_twice() {
            self.output.send(|trace| trace.event(Note { text: COUNTED_TWICE.to_owned() }));
        }
        self.start_checking(jni);
    }

    fn set_paused(&self, jni: Jni<'_>, paused: bool) {
        if paused { self.stop_checking(jni, Occasion::Pause) } else { self.start_checking(jni) }
    }

    fn stop(&self, jni: Jni<'_>) {
        self.stop_checking(jni, Occasion::End);
        self.of(Measure::LiveObjects).for_each(|check| live_objects::on_stop(jni, check));
        let results: Vec<_> = self.checks.iter().map(|check| check.result()).collect();
        self.output.send(|trace| {
            for result in results {
                describe_gap(&result).into_iter().for_each(|gap| trace.tell(gap));
                trace.event(result);
            }
        });
    }
}

fn add_probes(class: &mut ClassFile<'_>, patch: &mut Patch<'_>, check: &Check) -> jpi_instrument::Result<()> {
    let is_watched = !jpi_instrument::calls::may_exit_unseen(class, patch.body);
    let pool = &mut class.pool;
    let push_id = Snippet::default().int(pool, check.id)?;
    if matches!(check.rule.measure, Measure::Calls | Measure::LiveObjects) {
        patch.on_entry(&push_id.invoke_static(pool, probes::CLASS, "ruleCount", "(I)V")?);
        return Ok(());
    }
    let token = patch.add_local(b"J")?;
    let push_call = push_id.int(pool, is_watched.into())?;
    patch.on_entry(&push_call.clone().invoke_static(pool, probes::CLASS, "ruleBegin", "(IZ)J")?.store(b"J", token));
    let end = push_call.load(b"J", token).invoke_static(pool, probes::CLASS, "ruleEnd", "(IZJ)V")?;
    patch.on_return(&end);
    patch.on_throw(&end);
    Ok(())
}
