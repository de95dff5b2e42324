//! Every event, described once. `table.rs` explains the notation.
//!
//! Threads, classes, methods and objects have ids of their own, from 1; 0 means none. An id is defined before it is
//! used. A new record of ours is one more entry with the id `EXTENSION` and an element name that starts with `jpi`.

use super::Format;
use super::binary::{self, Body, EXTENSION, Unused};
use super::fields::{Byte, Flag, Frame, Int, Kind, List, Long, Stack, Text, Time, Values};
use super::table::{Record, events};
use super::xml::Element;

events! {
    Node = "node", 1001 {
        id: String = Text("nodeId"),
        hostname: String = Text("hostname"),
        ip_address: String = Text("ipaddress"),
        /// Minutes west of UTC.
        timezone: i64 = Long("timezone") optional,
        time_ns: i64 = Time("time") optional,
    }

    ProcessCreate = "processCreate", 1002 {
        id: String = Text("processId"),
        name: String = Text("name"),
        pid: i64 = Int("pid"),
        node_id: String = Text("nodeIdRef"),
        time_ns: i64 = Time("time"),
        /// Written under a name of our own, since some command lines hang the loader's parser of `application_executable`.
        [S] command_line: String = Text("jpiCommandLine") optional,
    }

    AgentCreate = "agentCreate", 1003 {
        id: String = Text("agentId"),
        process_id: String = Text("processIdRef"),
        /// See [`ADDING_AGENT_NAME`](super::ADDING_AGENT_NAME).
        name: String = Text("agentName"),
        agent_type: String = Text("agentType"),
        time_ns: i64 = Time("time"),
        parameters: String = Text("agentParameters") optional,
        version: String = Text("version"),
    }

    AgentDestroy = "agentDestroy", 1004 {
        agent_id: String = Text("agentIdRef"),
        time_ns: i64 = Time("time"),
    }

    TraceStart = "traceStart", 1005 {
        id: String = Text("traceId"),
        agent_id: String = Text("agentIdRef"),
        time_ns: i64 = Time("time"),
        [S] language: String = Text("language") optional,
        precision: i64 = Long("precision") optional,
    }

    /// A trace without this event was cut short.
    TraceEnd = "traceEnd", 1006 {
        trace_id: String = Text("traceIdRef"),
        time_ns: i64 = Time("time"),
    }

    /// A filter rule, for display only.
    Filter = "filter", 1007 {
        [S] pattern: String = Text("pattern"),
        generic_pattern: String = Text("genericPattern"),
        mode: String = Text("mode"),
        method_pattern: String = Text("methodPattern"),
        method_generic_pattern: String = Text("methodGenericPattern"),
        method_mode: String = Text("methodMode"),
    }

    TraceOption = "option", 1008 {
        [S] key: String = Text("key"),
        value: String = Text("value"),
    }

    /// A repeat renames the thread.
    ThreadStart = "threadStart", 1009 {
        [L] thread: i32 = Long("threadId"),
        time_ns: i64 = Time("time"),
        group: String = Text("groupName"),
        parent_group: String = Text("parentName") optional,
        [L] object: i64 = Long("objIdRef") optional,
        name: String = Text("threadName"),
    }

    ThreadEnd = "threadEnd", 1010 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
    }

    ClassDef = "classDef", 1011 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        [I S L] class: i64 = Long("classId"),
        source: String = Text("sourceName"),
        class_loader: String = Text("classLoader") optional,
        super_class: String = Text("superClass") optional,
        [L] object: i64 = Long("objIdRef") optional,
        /// As `Class.getName` gives it: `a.b.Outer$Inner`, `[I`, `[La.b.C;`.
        name: String = Text("name"),
    }

    MethodDef = "methodDef", 1012 {
        /// As in the class file, so `<init>` for a constructor.
        name: String = Text("name"),
        signature: String = Text("signature"),
        visibility: String = Text("visibility") optional,
        is_native: bool = Flag("isNative") optional,
        is_abstract: bool = Flag("isAbstract") optional,
        is_static: bool = Flag("isStatic") optional,
        is_synchronized: bool = Flag("isSynchronized") optional,
        [S] start_line: i64 = Long("startLineNumber") optional,
        end_line: i64 = Long("endLineNumber") optional,
        [S L] class: i64 = Long("classIdRef"),
        method: i32 = Long("methodId"),
        /// The method is only counted: its time is part of its caller's self time.
        [S S] untimed: bool = Flag("jpiUntimed") optional,
    }

    ObjAlloc = "objAlloc", 1013 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        /// Leave it 0 and define the array class: any other value makes the loader append `[]` to the class.
        array_kind: u8 = Byte("isArray") optional,
        [L] object: i64 = Long("objId"),
        size: i64 = Long("size"),
        line: i64 = Long("aLineNr") optional,
        method: i32 = Long("aMethodIdRef") optional,
        [L] class: i64 = Long("classIdRef"),
        /// Only on the wire: what the encoder took off `size`.
        [S S S] excess_size: i64 = Long("jpiExcessSize") optional,
    }

    MethodEntry = "methodEntry", 1014 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        method: i32 = Long("methodIdRef"),
        ticket: i64 = Int("ticket"),
        [L] class: i64 = Long("classIdRef"),
        /// 1 for a thread's outermost frame.
        [L L] depth: i64 = Long("stackDepth"),
        /// Only on the wire: what the encoder took off `depth`.
        [S S] excess_depth: i64 = Long("jpiExcessDepth") optional,
        object: i64 = Long("objIdRef") optional,
        parameters: Vec<String> = Values("parameter") optional,
    }

    /// Pops the thread's top frame whatever the ids say. A binary message with only thread and time takes 30 bytes.
    MethodExit = "methodExit", 1015 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        ticket: i64 = Int("ticket") optional,
        /// The call's own share, without its callees'.
        cpu_ns: i64 = Time("cpuTime") optional,
        method: i32 = Long("methodIdRef") optional,
        [L] object: i64 = Long("objIdRef") optional,
        [L] class: i64 = Long("classIdRef") optional,
        /// Subtracted from the call's time; it includes the callees'. Eclipse reads it from XML only.
        [L S S] overhead_ns: i64 = Time("overhead") optional,
        return_values: Vec<String> = Values("returnValue") optional,
    }

    GcStart = "gcStart", 1023 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
    }

    ObjFree = "objFree", 1024 {
        [L] thread: i32 = Long("threadIdRef") optional,
        time_ns: i64 = Time("time"),
        [L] object: i64 = Long("objIdRef"),
        age: i64 = Long("objAge") optional,
    }

    GcFinish = "gcFinish", 1027 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        total_bytes: i64 = Long("totalObjectSpace") optional,
        used_bytes: i64 = Long("usedObjectSpace") optional,
        used_objects: i64 = Long("usedObjects") optional,
    }

    RuntimeInitDone = "runtimeInitDone", 1030 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
    }

    RuntimeShutdown = "runtimeShutdown", 1031 {
        [L] thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
    }

    MonWait = "monWait", 1032 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        object: i64 = Long("objIdRef"),
        timeout_ms: i64 = Long("timeout"),
        stack: Vec<Frame> = Stack("stack"),
        /// Only on the wire: the outer frames that the encoder took off `stack`.
        excess_stack: Vec<Frame> = List("jpiExcessStack") optional,
    }

    MonWaited = "monWaited", 1033 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        object: i64 = Long("objIdRef"),
        timeout_ms: i64 = Long("timeout"),
        stack: Vec<Frame> = Stack("stack"),
        /// Always written, because the loader keeps the last value it saw. Eclipse reads it from XML only.
        timed_out: bool = Flag("isTimedOut"),
    }

    MonContendedEnter = "monContendedEnter", 1034 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        object: i64 = Long("objIdRef"),
        /// The thread that holds the monitor; 0 if unknown.
        owner: i32 = Long("threadOwner"),
        stack: Vec<Frame> = Stack("stack"),
    }

    MonContendedEntered = "monContendedEntered", 1035 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        object: i64 = Long("objIdRef"),
        stack: Vec<Frame> = Stack("stack"),
    }

    /// Opens a node of a thread's calling-context tree. Its callees follow, then [`AgMethodExit`].
    AgMethodEntry = "agMethodEntry", 1036 {
        thread: i32 = Long("threadIdRef"),
        method: i32 = Long("methodIdRef"),
        /// Self time.
        base_ns: i64 = Time("baseTime"),
        /// The shortest timed call, callees included; 0 if no call was timed.
        min_ns: i64 = Time("minTime"),
        max_ns: i64 = Time("maxTime"),
        /// Leave it 0, since Eclipse miscounts it, and use `cpu_ns`.
        tptp_cpu_ns: i64 = Time("cpuTime") optional,
        count: i64 = Long("count"),
        /// The time comes partly from sampling.
        estimated: bool = Flag("jpiEstimated") optional,
        /// CPU time, without the callees'.
        cpu_ns: i64 = Long("jpiCpuNs") optional,
        /// Calls that Eclipse is not shown yet, or (negative) is shown now. The true count is `count + held_calls`.
        held_calls: i64 = Long("jpiHeldCalls") optional,
        /// Likewise, the true self time is `base_ns + held_ns`.
        held_ns: i64 = Long("jpiHeldNs") optional,
        /// Time below this context in folded calls: part of its total time, but not of its self time.
        folded_ns: i64 = Long("jpiFoldedNs") optional,
        /// Only on the wire: what the encoder took off `count`.
        excess_count: i64 = Long("jpiExcessCount") optional,
    }

    AgMethodExit = "agMethodExit", 1037 {
        thread: i32 = Long("threadIdRef"),
        method: i32 = Long("methodIdRef"),
    }

    HeapDumpDef = "heapDumpDef", 1038 {
        heap_dump: i64 = Long("heapDumpId"),
        time_ns: i64 = Time("time"),
        name: String = Text("name"),
        base_ns: i64 = Time("baseTime"),
    }

    GcRoot = "gcRoot", 1039 {
        class: i64 = Long("classIdRef"),
        object: i64 = Long("objIdRef"),
        root_type: String = Text("type"),
        /// Eclipse reads it from XML only.
        heap_dump: i64 = Long("heapDumpIdRef") optional,
    }

    ObjReference = "objReference", 1040 {
        owner: i64 = Long("ownerObjIdRef"),
        target: i64 = Long("targetObjIdRef"),
        heap_dump: i64 = Long("heapDumpIdRef"),
        field: i64 = Long("fieldIdRef") optional,
    }

    /// Send it without a stack: Eclipse piles each notify's stack onto the next one. So too the next two events.
    MonNotifyCalled = "monNotifyCalled", 1042 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        object: i64 = Long("objIdRef"),
        all: bool = Flag("isNotifyAll"),
        stack: Vec<Frame> = Stack("stack"),
    }

    /// `object` is the target thread's, as in its [`ThreadStart`].
    ThreadInterruptCalled = "threadInterruptCalled", 1043 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        object: i64 = Long("objIdRef"),
        [B] stack: Vec<Frame> = Stack("stack"),
    }

    ThreadStartCalled = "threadStartCalled", 1044 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        object: i64 = Long("objIdRef"),
        [B] stack: Vec<Frame> = Stack("stack"),
    }

    ThreadSleepStart = "threadSleepStart", 1045 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
    }

    ThreadSleepEnd = "threadSleepEnd", 1046 {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
    }

    /// A method's flat totals so far. Eclipse reads it from XML only, also as `methodInvocations`.
    MethodCount = "methodCount", EXTENSION {
        method: i32 = Long("methodIdRef"),
        count: i64 = Long("count"),
        total_ns: i64 = Time("totalTime") optional,
        min_ns: i64 = Time("minTime") optional,
        max_ns: i64 = Time("maxTime") optional,
    }

    // Our own records. Fields may be added at the end; none may change or move, since users keep their traces.

    /// Marks a trace as ours. The encoder writes it and the decoder checks it; neither passes it on.
    JpiFormat = "jpiFormat", EXTENSION {
        version: i64 = Long("version"),
    }

    /// A method, or with an empty `method` a class, that was left without probes.
    Skipped = "jpiSkipped", EXTENSION {
        class: String = Text("class"),
        method: String = Text("method"),
        signature: String = Text("signature"),
        reason: String = Text("reason"),
    }

    /// Something that the reader of the report must know.
    Note = "jpiNote", EXTENSION {
        text: String = Text("text"),
    }

    /// Adds to the exact total time of a method, which replaces the lower bound that folding leaves.
    MethodTotal = "jpiMethodTotal", EXTENSION {
        method: i32 = Long("methodIdRef"),
        total_ns: i64 = Long("totalNs"),
    }

    /// A class, and the line of an included method that its objects are charged to. A trace with these holds all
    /// of its heap figures in [`Allocations`]; any [`ObjAlloc`] only repeats them for Eclipse. When the settings
    /// change within a trace, the ids of sites and contexts are defined anew.
    AllocationSite = "jpiAllocationSite", EXTENSION {
        site: i32 = Long("siteId"),
        class: i64 = Long("classIdRef"),
        method: i32 = Long("methodIdRef"),
        line: i64 = Long("line"),
    }

    /// The included callers of a site: those of `parent`, and then `method`. 0 is no callers.
    AllocationContext = "jpiAllocationContext", EXTENSION {
        context: i32 = Long("contextId"),
        parent: i32 = Long("parentIdRef"),
        method: i32 = Long("methodIdRef"),
    }

    /// Adds to one thread's figures for a site in a context. The thread may have ended.
    Allocations = "jpiAllocations", EXTENSION {
        thread: i32 = Long("threadIdRef"),
        site: i32 = Long("siteIdRef"),
        context: i32 = Long("contextIdRef"),
        objects: i64 = Long("objects") optional,
        bytes: i64 = Long("bytes") optional,
        live_objects: i64 = Long("liveObjects") optional,
        live_bytes: i64 = Long("liveBytes") optional,
        /// The collections that the objects have survived, summed over the live and the dead.
        age: i64 = Long("age") optional,
        /// From here on, the last three are estimates.
        sampled: bool = Flag("sampled") optional,
    }

    /// Ends a run of [`Allocations`]: the sums so far are the figures of this moment.
    HeapSnapshot = "jpiHeapSnapshot", EXTENSION {
        time_ns: i64 = Time("time"),
        after_collection: bool = Flag("afterCollection") optional,
        /// Adds to what was allocated with no included method on the stack, which is in no other figure.
        outside_objects: i64 = Long("outsideObjects") optional,
        outside_bytes: i64 = Long("outsideBytes") optional,
    }

    /// Adds to the live objects of a class in the whole heap, whoever made them.
    ClassCensus = "jpiClassCensus", EXTENSION {
        class: i64 = Long("classIdRef"),
        objects: i64 = Long("objects"),
        bytes: i64 = Long("bytes"),
    }

    /// Ends a run of [`ClassCensus`].
    HeapCensus = "jpiHeapCensus", EXTENSION {
        time_ns: i64 = Time("time"),
        /// It may hold objects from before the session, or from a pause.
        is_wider: bool = Flag("wider") optional,
    }

    /// What holds a site's objects. It replaces the site's earlier path.
    RootPath = "jpiRootPath", EXTENSION {
        site: i32 = Long("siteIdRef"),
        /// Such as `static field` or `local variable`.
        root: String = Text("root"),
        /// Each holder's class from the root on, and its field, which is empty for an array.
        classes: Vec<String> = List("classes"),
        fields: Vec<String> = List("fields"),
        /// How many steps are left out of the middle.
        omitted: i64 = Long("omitted") optional,
    }

    /// A method in a [`StackFrame`]. With no class, it is a label such as `[truncated]`.
    StackMethod = "jpiStackMethod", EXTENSION {
        id: i64 = Long("id"),
        class: String = Text("class"),
        name: String = Text("name"),
        signature: String = Text("signature"),
    }

    /// A stack is the id of its innermost frame; 0 is the empty one.
    StackFrame = "jpiStackFrame", EXTENSION {
        id: i64 = Long("id"),
        caller: i64 = Long("caller"),
        method: i64 = Long("method"),
        line: i64 = Long("line") optional,
    }

    /// Adds to the totals of one cause of stalls. One that goes on is counted once, and gets more time later.
    Stalls = "jpiStalls", EXTENSION {
        thread: i32 = Long("threadIdRef"),
        /// The name of a [`StallKind`](super::StallKind).
        kind: String = Text("kind"),
        count: i64 = Long("count"),
        ns: i64 = Long("ns"),
        max_ns: i64 = Long("maxNs"),
        stack: i64 = Long("stack") optional,
        /// Of the monitor, the blocker, or the thread that was started or interrupted.
        class: String = Text("class") optional,
        /// Tells monitors of one class apart; 0 if they are not.
        monitor: i64 = Long("monitor") optional,
        owner: i32 = Long("owner") optional,
        is_pinned: bool = Flag("pinned") optional,
        /// The owner was not seen holding the lock during these stalls.
        is_owner_inferred: bool = Flag("ownerInferred") optional,
    }

    /// The totals before it reach to this time. It tells how long a run was whose trace has no end.
    Saved = "jpiSaved", EXTENSION {
        time_ns: i64 = Time("time"),
    }

    /// A thread has another name than the one it started with.
    ThreadName = "jpiThreadName", EXTENSION {
        thread: i32 = Long("threadIdRef"),
        name: String = Text("name"),
    }

    /// One thread of a deadlock. Position 0 begins a new cycle.
    DeadlockLink = "jpiDeadlock", EXTENSION {
        thread: i32 = Long("threadIdRef"),
        time_ns: i64 = Time("time"),
        position: i64 = Long("position"),
        class: String = Text("class"),
        monitor: i64 = Long("monitor"),
        holder: i32 = Long("holder"),
        stack: i64 = Long("stack"),
    }

    /// Adds to the sampled time of one thread and stack.
    Samples = "jpiSamples", EXTENSION {
        thread: i32 = Long("threadIdRef"),
        stack: i64 = Long("stack"),
        wall_ns: i64 = Long("wallNs") optional,
        cpu_ns: i64 = Long("cpuNs") optional,
        cpu_samples: i64 = Long("cpuSamples") optional,
        /// They were taken at safepoints.
        is_biased: bool = Flag("biased") optional,
    }

    /// Further collections by one collector. The heap's used bytes are summed over the `measured` ones.
    Collections = "jpiCollections", EXTENSION {
        time_ns: i64 = Time("time"),
        collector: String = Text("collector"),
        count: i64 = Long("count"),
        measured: i64 = Long("measured"),
        used_before: i64 = Long("usedBefore"),
        used_after: i64 = Long("usedAfter"),
    }

    /// `loader` is the class of its loader, or empty for the boot loader.
    ClassLoad = "jpiClassLoad", EXTENSION {
        time_ns: i64 = Time("time"),
        name: String = Text("name"),
        loader: String = Text("loader") optional,
    }

    ClassUnload = "jpiClassUnload", EXTENSION {
        time_ns: i64 = Time("time"),
        name: String = Text("name"),
        loader: String = Text("loader") optional,
    }

    /// Adds to the global references that one stack has made, and to how many of those are deleted.
    JniReferences = "jpiJniReferences", EXTENSION {
        stack: i64 = Long("stack"),
        is_weak: bool = Flag("weak"),
        made: i64 = Long("made"),
        deleted: i64 = Long("deleted"),
    }

    /// One compiled form of a method.
    CodeLoad = "jpiCodeLoad", EXTENSION {
        time_ns: i64 = Time("time"),
        address: i64 = Long("address"),
        size: i64 = Long("size"),
        /// A stack of one frame.
        method: i64 = Long("method"),
        /// It was compiled before the trace began, or during a pause.
        is_replayed: bool = Flag("replayed") optional,
        /// In threes: the offsets where a stretch starts and ends, and its stack from `method` to the inlined one.
        inlined: Vec<i64> = List("inlined") optional,
    }

    CodeUnload = "jpiCodeUnload", EXTENSION {
        time_ns: i64 = Time("time"),
        address: i64 = Long("address"),
    }

    /// Adds to a figure that a plug-in keeps of some subject, such as a method.
    PluginRecord = "jpiPluginRecord", EXTENSION {
        plugin: String = Text("plugin"),
        subject: String = Text("subject"),
        figure: String = Text("figure"),
        value: i64 = Long("value"),
    }

    /// A limit of a rules file was passed. Only a rule's first few breaches are written.
    RuleBreach = "jpiRuleBreach", EXTENSION {
        line: i64 = Long("line"),
        rule: String = Text("rule"),
        /// `ns`, `bytes`, `calls` or `objects`.
        unit: String = Text("unit"),
        value: i64 = Long("value"),
        time_ns: i64 = Time("time"),
        thread: String = Text("threadName"),
        /// The innermost frame first.
        stack: Vec<Frame> = List("stack"),
        /// The call had not ended, and `value` is its time so far.
        is_running: bool = Flag("running") optional,
    }

    /// What one rule saw during one session.
    RuleResult = "jpiRuleResult", EXTENSION {
        line: i64 = Long("line"),
        rule: String = Text("rule"),
        unit: String = Text("unit"),
        /// The methods that got its probes.
        matched: i64 = Long("matched"),
        /// The calls that were checked, or how often objects were counted.
        measured: i64 = Long("measured"),
        unchecked: i64 = Long("unchecked"),
        breaches: i64 = Long("breaches"),
        worst: i64 = Long("worst"),
        /// The first reason why something that it names went unchecked.
        gap: String = Text("gap") optional,
    }

    /// Elements that this table does not describe. An XML trace holds them as they are, if they are well-formed.
    Fragment = "jpiFragment", EXTENSION {
        xml: String = Text("xml"),
    }

    /// A binary message that this table does not describe. A binary trace holds it as it is, if Eclipse can skip it.
    Opaque = "jpiOpaque", EXTENSION {
        id: i64 = Int("id"),
        body: Vec<u8> = List("body"),
    }
}
