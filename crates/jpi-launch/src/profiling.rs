//! The profiler, options and filters of a launch: its own keys first, then its sets in the workspace.

use std::collections::HashMap;

use roxmltree::Node;
use tptp_protocol::options::{CLIENT_KEY_PREFIX, CallOptions, Requests, Settings, WORKBENCH_KEY_PREFIX};

use crate::attributes::Attributes;
use crate::parse_xml;
use crate::workspace::Workspace;

const ANALYSIS_TYPE: &str = "org.eclipse.tptp.analysisType.jvmti.";

pub fn settings(launch: &Attributes, workspace: &Workspace, warnings: &mut Vec<String>) -> Result<Settings, String> {
    let preferences = workspace.preferences(WORKBENCH_KEY_PREFIX.trim_end_matches('.'))?;
    let named = |key: &str| launch.text(&format!("{WORKBENCH_KEY_PREFIX}{key}"));
    let mut requests = Requests::default();
    let mut set_types = String::new();
    if let Some(id) = named("ATTR_PROFILING_SET") {
        let found = each_in_set(&preferences, id, |node| match (node.attribute("name"), node.attribute("value")) {
            (Some(name), Some(value)) => requests.set_option(name, value),
            (Some(name), None) if node.has_tag_name("profilingType") => set_types += &format!("{name},"),
            _ => {}
        });
        if !found {
            warnings.push(format!("cannot find the profiling set {id:?}; going by the launch's own settings"));
        }
    }
    if let Some(id) = named("ATTR_FILTER_SET") {
        let mut rules = 0;
        each_in_set(&preferences, id, |node| {
            if let (Some(class), Some(visibility)) = (node.attribute("text"), node.attribute("visibility")) {
                let mode = [("1", "INCLUDE"), ("0", "EXCLUDE")]
                    .iter()
                    .find(|it| it.0 == visibility)
                    .map_or(visibility, |it| it.1);
                let patterns = format!("{class} {}", node.attribute("method").unwrap_or("*"));
                rules += usize::from(requests.add_pair("SETMETHODFILTER", &patterns, mode));
            }
        });
        if rules == 0 {
            warnings.push(format!("cannot find the filter set {id:?}; give filters with --filters or --include"));
        }
    }
    for (key, value) in launch.values.iter().filter(|(key, _)| key.starts_with(CLIENT_KEY_PREFIX)) {
        requests.set_option(key, value);
    }

    // The keys of a profiler that was once chosen linger, so they decide only if nothing names an analysis.
    let collector = named("ATTR_DATA_COLLECTOR");
    let chosen = collector.and_then(analyses).or_else(|| analyses(&set_types));
    if let Some(collector) = collector.filter(|collector| !collector.contains(ANALYSIS_TYPE)) {
        warnings.push(format!("jpi has no collector {collector:?}; going by the launch's options"));
    }
    let calls_only = Settings { calls: Some(CallOptions::default()), ..Settings::default() };
    let mut settings = chosen.unwrap_or_else(|| requests.choose_profilers(calls_only));
    warnings.extend(requests.apply(&mut settings));
    Ok(settings)
}

fn analyses(names: &str) -> Option<Settings> {
    let has = |kind| names.contains(&format!("{ANALYSIS_TYPE}{kind}"));
    let settings = Settings {
        calls: has("execution").then(Default::default),
        heap: has("heap").then(Default::default),
        threads: has("thread").then(Default::default),
        ..Settings::default()
    };
    (settings != Settings::default()).then_some(settings)
}

/// Visits the elements of the set with this id. Each kind of set is one preference that holds XML.
fn each_in_set(preferences: &HashMap<String, String>, id: &str, mut visit: impl FnMut(Node)) -> bool {
    preferences.values().any(|value| {
        let visited = parse_xml(value, |root| {
            let set = root.children().find(|set| set.attribute("id") == Some(id));
            Ok(set.map(|set| set.descendants().skip(1).for_each(&mut visit)))
        });
        matches!(visited, Ok(Some(())))
    })
}
