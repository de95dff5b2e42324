use std::fs;
use std::path::{Path, PathBuf};

use jpi_launch::{Launch, LaunchError};
use tempfile::TempDir;

const SETTINGS: &str = "ws/.metadata/.plugins/org.eclipse.core.runtime/.settings";
const SETS: &str = r#"profilingTypeSets=<?xml version\="1.0" encoding\="UTF-8"?><profilingSets><profilingSet id\="memory" name\="Memory" description\="a&\#xA;b"><profilingTypes><profilingType name\="org.eclipse.hyades.profilingType.memoryHeap"/></profilingTypes><attributes><attribute name\="SETOPTION_ALLOCATION_INFORMATION" value\="default"/><attribute name\="SETOPTION_STACK_INFORMATION" value\="none"/><attribute name\="org.eclipse.tptp.platform.jvmti.client.ATTR_EXEC_OBJ_ALLOC_SITE" value\="false"/></attributes></profilingSet><profilingSet id\="history (1)"><attributes><attribute name\="SETOPTION_STACK_INFORMATION" value\="normal"/><attribute name\="org.eclipse.hyades.trace.ui.ATTR_SHOW_EXECUTION_FLOW" value\="true"/></attributes></profilingSet></profilingSets>
filters_set=<filters><filter id\="mine"><contents><content text\="a.*" method\="get*" visibility\="0"/><content text\="a.*" method\="*" visibility\="1"/></contents></filter></filters>
defaultProfilingSet=memory
"#;

struct Workspace(TempDir);

impl Workspace {
    fn new() -> Workspace {
        let workspace = Workspace(tempfile::tempdir().unwrap());
        let root = workspace.path("").display().to_string();
        let app = r#"<classpath>
            <classpathentry kind="src" path="src"/><classpathentry kind="src" path="gen" output="gen-bin"/>
            <classpathentry kind="con" path="org.eclipse.jdt.launching.JRE_CONTAINER"/>
            <classpathentry kind="lib" path="lib/a b.jar"/><classpathentry kind="src" path="/Base"/>
            <classpathentry kind="var" path="JARS/v.jar"/><classpathentry kind="output" path="bin"/></classpath>"#;
        let base = r#"<classpath><classpathentry kind="src" path="/App"/><classpathentry kind="output" path="out"/>
            <classpathentry kind="con" path="org.eclipse.m2e.MAVEN2_CLASSPATH_CONTAINER"/></classpath>"#;
        let uri = format!("URI//file:{root}far%20away");
        for (name, text) in [
            ("ws/app-checkout/.project", "<projectDescription><name>App</name></projectDescription>"),
            ("ws/app-checkout/.classpath", app),
            ("far away/.classpath", base),
            (
                "ws/.metadata/.plugins/org.eclipse.core.resources/.projects/Base/.location",
                &format!("@@\0{}{uri}\0\0", uri.len() as u8 as char),
            ),
            (&format!("{SETTINGS}/org.eclipse.hyades.trace.ui.prefs"), SETS),
            (
                &format!("{SETTINGS}/org.eclipse.jdt.core.prefs"),
                &format!("org.eclipse.jdt.core.classpathVariable.JARS={root}jars"),
            ),
        ] {
            workspace.write(name, text);
        }
        for file in [
            "ws/app-checkout/bin/x",
            "ws/app-checkout/gen-bin/x",
            "ws/app-checkout/lib/a b.jar",
            "far away/out/x",
            "jars/v.jar",
        ] {
            workspace.write(file, "");
        }
        workspace
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// A key's prefix is `jdt`, `ui` or `ti`. Later keys win.
    fn load(&self, attributes: &[(&str, &str)]) -> Result<Launch, LaunchError> {
        let mut xml = String::from("\u{feff}<?xml version=\"1.0\"?>\r\n<launchConfiguration type=\"a.Type\">\r\n");
        for (key, value) in [("jdt MAIN_TYPE", "a.Main"), ("jdt PROJECT_ATTR", "App")].iter().chain(attributes) {
            let key =
                key.replace("jdt ", "org.eclipse.jdt.launching.").replace("ui ", "org.eclipse.hyades.trace.ui.ATTR_");
            let key = key.replace("ti ", "org.eclipse.tptp.platform.jvmti.client.ATTR_");
            xml += &format!("<stringAttribute key='{key}' value='{value}'/>\r\n");
        }
        let name = "ws/.metadata/.plugins/org.eclipse.debug.core/.launches/Main.launch";
        self.write(name, &(xml + "</launchConfiguration>"));
        Launch::load(&self.path(name), None, Vec::new())
    }
}

#[test]
fn the_command_has_the_projects_class_path_and_the_launchs_arguments() {
    let workspace = Workspace::new();
    let arguments = [
        ("jdt VM_ARGUMENTS", "-Da=1&#13;&#10;${env_var:JPI_IS_UNSET} -Xmx64m"),
        ("jdt PROGRAM_ARGUMENTS", r#""x y" "${workspace_loc:/Base/in}""#),
    ];
    let launch = workspace.load(&arguments).unwrap();
    let entries =
        ["ws/app-checkout/bin", "ws/app-checkout/gen-bin", "ws/app-checkout/lib/a b.jar", "far away/out", "jars/v.jar"];
    let class_path = std::env::join_paths(entries.map(|entry| workspace.path(entry))).unwrap();
    let input = workspace.path("far away/in");
    let expected =
        ["-Da=1", "-Xmx64m", "-classpath", class_path.to_str().unwrap(), "a.Main", "x y", input.to_str().unwrap()];
    assert_eq!(launch.arguments, expected);
    assert_eq!(launch.directory, workspace.path("ws/app-checkout"));
    assert!(
        matches!(&launch.warnings[..], [only] if only.contains("MAVEN2_CLASSPATH_CONTAINER")),
        "{:?}",
        launch.warnings
    );
}

#[test]
fn the_launch_chooses_the_profiler_before_its_set_does() {
    let workspace = Workspace::new();
    let collector =
        |kind| format!("org.eclipse.tptp.trace.jvmti.jvmtiMechanism:org.eclipse.tptp.analysisType.jvmti.{kind}");
    let (execution, heap) = (collector("execution"), collector("heap"));
    // Expected: per-call details if calls are profiled, and sites if the heap is.
    for (attributes, expected) in [
        (&[("ui DATA_COLLECTOR", "")][..], (Some(false), None)),
        (&[("ui PROFILING_SET", "memory")], (None, Some(false))),
        (&[("ui PROFILING_SET", "history (1)")], (Some(true), None)),
        (
            &[("ui PROFILING_SET", "memory"), ("ui DATA_COLLECTOR", &heap), ("ti EXEC_OBJ_ALLOC_SITE", "true")],
            (None, Some(true)),
        ),
        (
            &[("ui DATA_COLLECTOR", &execution), ("ti HEAP_COLLECT_INSTANCE", "true"), ("ti EXEC_FLOW", "true")],
            (Some(true), None),
        ),
    ] {
        let settings = workspace.load(attributes).unwrap().settings;
        let found = (settings.calls.map(|calls| calls.exec_details), settings.heap.map(|heap| heap.alloc_sites));
        assert_eq!(found, expected, "{attributes:?}");
    }
}

#[test]
fn filters_and_the_destination_are_read() {
    let launch = Workspace::new()
        .load(&[("ui FILTER_SET", "mine"), ("ui PROFILE_TO_FILE", "true"), ("ui DESTINATION_FILE", "t.trcxml")])
        .unwrap();
    let rules: Vec<String> = launch.settings.filters.rules().iter().map(ToString::to_string).collect();
    assert_eq!(rules, ["a.* get* EXCLUDE", "a.* * INCLUDE"]);
    assert_eq!(launch.output.as_deref(), Some(Path::new("t.trcxml")));
}

#[test]
fn a_destination_on_another_machine_is_left_out() {
    for file in [r"C:\traces\t.trcxml", "/no/such/t.trcxml"] {
        let launch = Workspace::new().load(&[("ui PROFILE_TO_FILE", "true"), ("ui DESTINATION_FILE", file)]).unwrap();
        assert_eq!(launch.output, None);
        assert!(launch.warnings.iter().any(|warning| warning.contains("t.trcxml")), "{:?}", launch.warnings);
    }
}

#[test]
fn the_launchs_own_tptp_agent_is_left_out_and_other_agents_stay() {
    for (argument, stays) in [
        ("-XrunpiAgent:server=controlled", false),
        ("-agentlib:JPIBootLoader=JPIAgent:server=enabled;CGProf", false),
        ("-agentpath:/tptp/libJPIBootLoader.so=JPIAgent;CGProf", false),
        ("-agentlib:other=piAgent", true),
    ] {
        let launch = Workspace::new().load(&[("jdt VM_ARGUMENTS", argument)]).unwrap();
        assert_eq!(launch.arguments[0] == argument, stays, "{argument}");
        assert_eq!(launch.warnings.iter().any(|warning| warning.contains(argument)), !stays, "{argument}");
    }
}

#[test]
fn what_cannot_be_resolved_is_named() {
    let workspace = Workspace::new();
    for (attribute, named) in [
        (("jdt MAIN_TYPE", ""), "of type \"a.Type\", names no main class"),
        (("jdt PROJECT_ATTR", "Gone"), "the project \"Gone\""),
        (("jdt PROGRAM_ARGUMENTS", "${string_prompt}"), "${string_prompt}"),
        (("jdt WORKING_DIRECTORY", "/no/such"), "\"/no/such\" does not exist"),
        (("ui PROFILING_SET", "lost"), "the profiling set \"lost\""),
        (("ui FILTER_SET", "lost"), "the filter set \"lost\""),
        (("jdt JRE_CONTAINER", "c/type/java-6-sun"), "the JRE \"java-6-sun\""),
    ] {
        let said =
            workspace.load(&[attribute]).map_or_else(|error| error.to_string(), |launch| launch.warnings.join("\n"));
        assert!(said.contains(named), "{said}");
    }
}
