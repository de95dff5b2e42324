//! What a run may replace, and what it says of the file that was asked for.

use testkit::{Finished, finish, jdks};

use crate::{JAVA, jpi, shell};

#[test]
fn a_run_that_fails_to_start_leaves_the_earlier_trace() {
    let script = r#"jpi run -q -o good.trcbin -- java Quiet; cp good.trcbin t.trcbin
        mkdir newer; cp "$CLASSPATH/Quiet.class" newer
        printf '\177' | dd of=newer/Quiet.class bs=1 seek=7 conv=notrunc status=none
        try() { jpi run -q -o t.trcbin "$@" || true; cmp good.trcbin t.trcbin; }
        try -- sh -c 'java Nope'
        try -- sh -c 'java -version'
        try --include '*' --exec-details -- java Nope
        for profiler in cpu sample; do
            try --profiler $profiler -- java -cp newer Quiet
            try --profiler $profiler -- java 'Quiet$NoMain'
        done
        ls *.trcbin"#;
    for jdk in jdks() {
        let run = finish(jpi().shell(jdk, &[], script).env("CLASSPATH", JAVA.class_path())).success();
        assert_eq!(run.stdout, "good.trcbin\nt.trcbin\n", "JDK {}", jdk.version);
    }
}

#[test]
fn a_java_agent_is_not_taken_for_the_program() {
    let script = r#"jpi run -q -o good.trcbin -- java Busy > /dev/null
        echo 'Premain-Class: Meddler' > manifest; jar cfm meddler.jar manifest
        agent="-agentpath:$(jpi agent-path)=JPIAgent:server=standalone,file=t.trcbin"
        for profiler in CGProf HeapProf:objects=totals SampleProf; do
            for agents in "$agent;$profiler -javaagent:meddler.jar" "-javaagent:meddler.jar $agent;$profiler"; do
                cp good.trcbin t.trcbin
                for main in Nope 'Quiet$NoMain'; do java $agents $main || cmp good.trcbin t.trcbin; done
                java $agents Quiet; jpi report t.trcbin > report; grep -q '^Quiet ' report
            done
        done"#;
    for jdk in [&jdks()[0], testkit::newest_jdk()] {
        finish(jpi().shell(jdk, &[], script).env("CLASSPATH", JAVA.class_path())).success();
    }
}

#[test]
fn a_program_with_no_probes_that_ends_at_once_or_is_killed_replaces_the_earlier_trace() {
    let script = r#"jpi run -q -o t.trcbin -- java Busy > /dev/null
        is_of() { jpi report t.trcbin > report; grep -q "^$1" report; }
        jpi run -q -o t.trcbin --profiler sample -- sh -c 'java -version; java Quiet'; is_of 'Quiet '
        jpi run -q -o t.trcbin --profiler sample -- javac -version; is_of '.*javac'
        java "-agentpath:$(jpi agent-path)=JPIAgent:server=standalone,file=t.trcbin;SampleProf" -Dhang Quiet &
        trap "kill -9 $!" EXIT
        for _ in {1..300}; do is_of "Quiet (pid $!" && exit; sleep 0.1; done; false"#;
    for jdk in jdks() {
        finish(jpi().shell(jdk, &[], script).env("CLASSPATH", JAVA.class_path())).success();
    }
}

fn run(script: &str) -> Finished {
    finish(&mut shell(&jpi(), &[], script)).success()
}

#[test]
fn only_a_trace_or_an_empty_file_is_replaced() {
    let said = run(r#"jar cf app.jar -C "$CLASSPATH" .; echo '<project><option/></project>' > pom.xml
        for name in app.jar pom.xml; do
            cp $name copy; jpi run -o $name -- java Quiet || cmp $name copy
        done
        touch trace; for _ in 1 2; do jpi run -q -o trace -- java Quiet; done"#);
    assert_eq!(said.stderr.matches("exists and is not a trace").count(), 2, "{said:?}");
}

#[test]
fn a_run_of_several_jvms_says_that_the_named_file_is_not_theirs() {
    let said = run("jpi run -q -o t.trcbin -- java Quiet; jpi run -q -o t.trcbin -- sh -c 'java Quiet; java Quiet'");
    assert!(said.stderr.contains("t.trcbin was not written, and still holds an earlier run"), "{said:?}");
}

#[test]
fn the_verdicts_of_a_jvm_that_still_runs_are_not_in_yet() {
    let said = run("touch on; echo 'Busy.main runs over 5 times' > rules
        jpi run --rules rules -o t.trcbin -- sh -c 'java Busy on & until [ -e t.$!.trcbin ]; do sleep 0.1; done' || echo $?
        rm on; flock t.*.trcbin true");
    assert!(said.stdout.starts_with("3\n") && said.stderr.contains("verdicts are not in yet"), "{said:?}");
}

#[test]
fn patterns_that_match_nothing_are_named_once() {
    let said = run("jpi run --include com.nope --include Busy.step -- java Busy").stderr;
    let why = "including only `com.nope`, `Busy.step` left out 1; for a method, write `Busy#step`\n";
    assert_eq!(said.matches(why).count(), 1, "{said}");
}

#[test]
fn a_program_that_is_launched_in_a_rare_way_replaces_the_earlier_trace() {
    let script = r#"jpi run -q -o earlier.trcbin -- java Busy > /dev/null
        jar cfe quiet.jar Quiet -C "$CLASSPATH" Quiet.class; unset CLASSPATH
        try() { cp earlier.trcbin t.trcbin; jpi run -q -o t.trcbin "$@"; if cmp -s earlier.trcbin t.trcbin; then echo "$@"; fi; }
        try --profiler sample -- java -Xbootclasspath/a:quiet.jar -jar quiet.jar
        [ $RELEASE -ge 11 ] || exit 0
        echo 'class Tiny { public static void main(String[] none) {} }' > Tiny.java
        try --profiler heap -- java Tiny.java
        [ $RELEASE -ge 25 ] || exit 0
        java -XX:AOTCacheOutput=quiet.aot -jar quiet.jar > /dev/null
        try --profiler sample -- java -XX:AOTCache=quiet.aot -jar quiet.jar"#;
    for jdk in [&jdks()[0], testkit::newest_jdk()] {
        let jpi = jpi();
        let mut shell = jpi.shell(jdk, &[], script);
        let run = finish(shell.env("CLASSPATH", JAVA.class_path()).env("RELEASE", jdk.version.to_string())).success();
        assert_eq!(run.stdout, "", "JDK {}", jdk.version);
    }
}
