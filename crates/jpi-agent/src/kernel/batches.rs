//! How many classes are retransformed at a time.
//!
//! HotSpot stops the world once for each batch, to repair whatever points to the old methods. From JDK 13 on that is one
//! walk of all classes and compiled code, so one batch is best. JDK 8 walks all classes again for each class of the batch
//! (JDK-8078725), and 11 all compiled code (JDK-8139551). No batching shortens that, so there a batch is as large as a
//! short pause allows.

use std::time::{Duration, Instant};

use tptp_protocol::trace::Note;

use super::session::Session;
use crate::jvm;

const SMALLEST: usize = 50;
const MOST_GROWTH: usize = 4;
/// It includes the parsing and verifying, during which the program runs.
const BATCH_TIME: Duration = Duration::from_millis(250);
const WORTH_A_WARNING: Duration = Duration::from_secs(3);
/// With fewer, a long time says more about a busy machine.
const MANY_CLASSES: usize = 2000;

pub(super) fn run<T>(session: Option<&Session>, classes: &[T], retransform: impl Fn(&[T])) {
    let session = session.filter(|session| !session.profilers.is_empty());
    let (mut rest, mut len) = (classes, if jvm::java_release() < 13 { SMALLEST } else { usize::MAX });
    let mut may_warn = classes.len() >= MANY_CLASSES;
    for round in 1.. {
        let (batch, started) = (rest.split_off(..len.min(rest.len())).unwrap_or_default(), Instant::now());
        if !batch.is_empty() {
            retransform(batch);
        }
        if rest.is_empty() {
            return;
        }
        let each = started.elapsed().div_f64(batch.len() as f64);
        len = (BATCH_TIME.div_duration_f64(each) as usize).clamp(SMALLEST, len * MOST_GROWTH);
        let Some(Session { output, .. }) = session else { continue };
        // The first batch also bears what the JVM does only once.
        let time = each.mul_f64(rest.len() as f64);
        if round > 1 && time > WORTH_A_WARNING && std::mem::take(&mut may_warn) {
            let text = warning(classes.len(), time);
            output.send(|trace| trace.tell(text));
        }
        if output.ask(|trace| trace.is_called_off()) == Some(true) {
            let text = format!("profiling ended before {} of {} classes had their probes", rest.len(), classes.len());
            return output.send(|trace| trace.event(Note { text }));
        }
    }
}

fn warning(classes: usize, time: Duration) -> String {
    format!(
        "JDK {} needs about {} s to give {classes} classes their probes, and as long or longer to take them out. It \
         may stop the program for most of that time, in short pauses.\n\
         Both shrink with the number of classes: name the packages that matter, with --include or a filter.",
        jvm::java_release(),
        time.as_secs()
    )
}
