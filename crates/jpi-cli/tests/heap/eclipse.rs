use serde_json::{Value, json};
use testkit::{Eclipse, finish, jdks};

use crate::{FIXTURES, jpi};

fn class<'a>(model: &'a Value, name: &str) -> &'a Value {
    model["classes"].as_array().unwrap().iter().find(|class| class["name"] == name).unwrap()
}

#[test]
fn eclipse_shows_the_same_figures_from_tptps_agent_line() {
    let Some(eclipse) = Eclipse::find() else { return };
    let ends = [&jdks()[0], &jdks()[jdks().len() - 1]];
    for (jdk, file, options) in
        [(ends[0], "t.trcxml", ":allocsites=true,dump=true"), (ends[1], "t.trcbin", ":dump=true")]
    {
        let jpi = jpi();
        let line = format!("JPIAgent:server=standalone,file={file};HeapProf{options}");
        let agent = format!("-agentpath:{}={line}", jpi.agent_path().display());
        finish(jpi.java(jdk).args([&agent, "-cp", FIXTURES.class_path(), "Shop", "1500"])).success();
        let (model, report) = (eclipse.load(&jpi.path(file)), jpi.report(&jpi.path(file)));

        let has_sites = options.contains("allocsites");
        let order = class(&model, "Shop$Order");
        assert_eq!((&order["total_instances"], &order["live_instances"]), (&json!(6000), &json!(1500)), "{line}");
        let sites = if has_sites { json!([{"method": "Shop.order", "line": 20, "objects": 6000}]) } else { json!([]) };
        assert_eq!(order["sites"], sites, "{line}");
        assert!(model["agent"]["profile_kind"].as_str().unwrap().starts_with("HEAP"), "{}", model["agent"]);
        assert!(model["gc"].as_array().unwrap().len() >= 10, "{line}");
        for ours in report.list("allocations").iter().filter(|it| !it["class"].as_str().unwrap().contains("Lambda")) {
            let theirs = class(&model, ours["class"].as_str().unwrap());
            let figures = ["total_instances", "total_bytes", "live_instances", "live_bytes"].map(|key| &theirs[key]);
            assert_eq!(figures, ["objects", "bytes", "live_objects", "live_bytes"].map(|key| &ours[key]), "{ours}");
        }

        let dump = &model["heap_dumps"][0];
        // Eclipse's binary reader loses the ids of every reference.
        if file.ends_with("xml") {
            assert_eq!(dump["references"]["java.lang.Object[] > Shop$Order"], 1500, "{line}: {dump}");
        }
        assert!(dump["roots"]["STICKY_CLASS > java.util.ArrayList"].is_number(), "{line}: {}", dump["roots"]);
    }
}
