//! Clients that follow a program in application mode.

use testkit::{jdks, newest_jdk};
use tptp_protocol::wire::Body;

use crate::fixture::*;
use crate::sessions::settle;

#[tokio::test]
async fn each_client_gets_the_programs_whole_trace_however_late_it_comes() {
    for (jdk, line, route, file) in [
        (&jdks()[0], ",format=binary;CGProf:execdetails=true", &[][..], "trace.trcbin"),
        (newest_jdk(), ";CGProf", &["--multiplexed"], "trace.trcxml"),
    ] {
        let place = Place::new();
        let controller = place.controller(jdk, route);
        let mut jvm = place.application(jdk, line);
        let stretch = |jvm: &mut Jvm| {
            jvm.fib(20);
            jvm.control("startProfiling");
            jvm.fib(20);
            jvm.control("stopProfiling");
        };
        stretch(&mut jvm);
        let (mut first, agent) = client_of(controller.port, &jvm).await;
        first.profile(&agent, &[]).await.unwrap();
        let mut trace = first_data(&mut first).await;
        first.detach(&agent).await.unwrap();
        trace.extend(first.data_to_end().await.unwrap());
        assert_eq!(trace.starts_with(b"<"), file.ends_with("xml"));

        let (mut second, agent) = client_of(controller.port, &jvm).await;
        second.profile(&agent, &WITHOUT_OTHER).await.unwrap();
        second.send(Body::StopMonitor { agent: agent.clone() }).await.unwrap();
        settle(&mut second, &agent).await;
        stretch(&mut jvm);
        second.start_monitoring(&agent).await.unwrap();
        settle(&mut second, &agent).await;
        let ended = tokio::task::spawn_blocking(move || jvm.finish());
        let calls = calls_in(&second.data_to_end().await.unwrap());
        assert!(!ended.await.unwrap().contains("detached"));
        assert_eq!((calls["fib"], calls["twice"]), (2 * CALLS, 1), "{line}");
        assert_eq!(calls, calls_in_file(&place.path(file)));
    }
}
