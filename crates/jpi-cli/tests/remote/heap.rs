use std::collections::HashSet;

use testkit::jdks;
use tptp_protocol::trace::{self, Event};
use tptp_protocol::wire::Body;

use crate::fixture::*;
use crate::sessions::settle;

/// What a trace says of the arrays that `Served` makes, one for each order: `+` and `-` for each allocation and
/// freeing, `D` for each dump and `R` for each root. Then the sums of the totals: allocated, and live.
fn story_in(trace: &[u8]) -> (String, [i64; 2]) {
    let (mut class, mut objects, mut sites) = (0, HashSet::new(), HashSet::new());
    let (mut story, mut totals) = (String::new(), [0, 0]);
    trace::read(trace, |event| match event {
        Event::ClassDef(def) if def.name == "[Lserved.Served;" => class = def.class,
        Event::ObjAlloc(object) if object.class == class && objects.insert(object.object) => story.push('+'),
        Event::ObjFree(free) if objects.remove(&free.object) => story.push('-'),
        Event::HeapDumpDef(_) => story.push('D'),
        Event::GcRoot(root) if objects.contains(&root.object) => story.push('R'),
        Event::AllocationSite(site) if site.class == class => _ = sites.insert(site.site),
        Event::Allocations(news) if sites.contains(&news.site) => {
            totals = [totals[0] + news.objects, totals[1] + news.live_objects];
        }
        _ => {}
    })
    .unwrap();
    (story, totals)
}

#[tokio::test]
async fn a_running_jvm_has_its_heap_profiled_paused_collected_and_dumped_again_and_again() {
    for jdk in jdks() {
        let place = Place::new();
        let controller = place.controller(jdk, &[]);
        let mut jvm = place.jvm(jdk, "enabled;HeapProf");
        jvm.fib(1);
        for _ in 0..2 {
            let (mut client, agent) = client_of(controller.port, &jvm).await;
            client.profile(&agent, &[]).await.unwrap();
            let mut trace = first_data(&mut client).await;
            settle(&mut client, &agent).await;
            jvm.fib(1);
            client.send(Body::StopMonitor { agent: agent.clone() }).await.unwrap();
            settle(&mut client, &agent).await;
            jvm.fib(1);
            client.start_monitoring(&agent).await.unwrap();
            client.custom(&agent, "RUNGC").await.unwrap();
            settle(&mut client, &agent).await;
            jvm.fib(1);
            jvm.fib(1);
            client.custom(&agent, "ANALYSEHEAP").await.unwrap();
            client.detach(&agent).await.unwrap();
            trace.extend(client.data_to_end().await.unwrap());
            assert_eq!(story_in(&trace), ("+-++-DR".to_owned(), [3, 1]), "JDK {}", jdk.version);
            assert_eq!(calls_in(&trace).len(), 0);
        }
        assert_eq!(jvm.finish(), "", "JDK {}", jdk.version);
    }
}
