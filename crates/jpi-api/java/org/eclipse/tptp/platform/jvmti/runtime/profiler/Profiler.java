package org.eclipse.tptp.platform.jvmti.runtime.profiler;

import java.nio.charset.StandardCharsets;

/**
 * Lets a program profile just the part that it cares about.
 *
 * <pre>
 * Profiler profiler = Profiler.getProfiler();
 * profiler.setMode(Profiler.PROFILER_EXECUTION_AGG);
 * profiler.startProfiling();
 * shop.checkout();
 * profiler.stopProfiling();
 * </pre>
 *
 * <p>Start Java with {@code "-agentpath:$(jpi agent-path)=JPIAgent:server=application,file=shop.trcxml"}. All stretches
 * of profiling go into that one trace. Any thread may call any method.
 *
 * @see LiveProfile
 */
public final class Profiler {
    /** Mode: every entry into a method, and every exit. */
    public static final int PROFILER_EXECUTION_CG = 1;
    /** Mode: the calls and time of each calling context, as totals. Much faster than {@link #PROFILER_EXECUTION_CG}. */
    public static final int PROFILER_EXECUTION_AGG = 2;
    /** Mode: allocated and live objects, by class. */
    public static final int PROFILER_HEAP_STAT = 4;
    /** Mode: allocated and live objects, by class and by the place that allocated them. */
    public static final int PROFILER_HEAP_ALLOCSITE = 8;
    /** Mode: threads, their waits and their contention for monitors. */
    public static final int PROFILER_THREAD = 16;

    /** Option: write TPTP's binary format, not XML. Set it before the first {@link #startProfiling}. */
    public static final String PROFILER_BINARY_OUTPUT = "PROFILER_BINARY_OUTPUT";
    /** Option: the heap profiler records where each object was allocated. */
    public static final String PROFILER_HEAP_ALLOCSITES = "PROFILER_HEAP_ALLOCSITES";
    /** Option: the call profiler records every entry and exit, not totals. */
    public static final String PROFILER_CG_EXECDETAILS = "PROFILER_CG_EXECDETAILS";

    /** From {@link #emitXMLFragment}: the fragment is in the trace. */
    public static final int EMIT_XML_SUCCESS = 0;
    /** From {@link #emitXMLFragment}: profiling is paused, stopped or not yet started, so the fragment was dropped. */
    public static final int EMIT_XML_SUSPENDED_IO = 1;
    /** From {@link #emitXMLFragment}: the fragment was refused or could not be written, or there is no agent. */
    public static final int EMIT_XML_FAIL = 2;

    private static final Profiler INSTANCE = new Profiler();

    private Profiler() {}

    /**
     * Returns the JVM's one profiler.
     *
     * @return the profiler
     * @throws IllegalStateException if the agent is not loaded, or not with {@code server=application}
     */
    public static Profiler getProfiler() {
        try {
            control("getProfiler");
        } catch (UnsatisfiedLinkError absent) {
            throw Agent.absent(absent);
        }
        return INSTANCE;
    }

    /**
     * Chooses what is measured, in place of the profilers on the agent line. It takes effect at once.
     *
     * @param mode one of the modes above, or several joined with {@code |}
     * @throws IllegalArgumentException if it is not
     */
    public void setMode(int mode) {
        configure("setMode", Integer.toString(mode));
    }

    /**
     * Chooses which methods are profiled, in place of the filters on the agent line. It takes effect at once.
     *
     * @param filters the lines of a filter file, such as {@code "com.acme.* * INCLUDE"} and {@code "* * EXCLUDE"}. The
     *     first that matches decides, and what none matches is included. With none, all but the JDK is profiled.
     * @throws IllegalArgumentException if one is malformed; the filters then stay as they were
     */
    public void setFilter(String[] filters) {
        configure("setFilter", filters);
    }

    /**
     * Sets one of the options above. It takes effect at once; a later {@link #setMode} may override it.
     *
     * @param key the option
     * @param value {@code true}, {@code false}, {@code on} or {@code off}, in any case
     * @throws IllegalArgumentException if either is unknown, or the trace has begun in the other format
     */
    public void setOption(String key, String value) {
        configure("setOption", key, value);
    }

    /**
     * Adds the probes, unless they are in. Calls that are already running, such as the caller's, stay out of the trace.
     *
     * @throws IllegalStateException if the trace cannot be written, or {@code jpi attach} is profiling this JVM
     */
    public void startProfiling() {
        control("startProfiling");
    }

    /** Writes out what was measured, and removes the probes. In the trace, calls that are still running end here. */
    public void stopProfiling() {
        control("stopProfiling");
    }

    /** Stops the sending of events, which is far quicker than removing the probes. Pauses do not nest. */
    public void pauseProfiling() {
        control("pauseProfiling");
    }

    /** Ends a pause. Calls made during it stay out of the trace. */
    public void resumeProfiling() {
        control("resumeProfiling");
    }

    /** Runs a full collection. While collection is disabled, it only says so on standard error. */
    public void runGC() {
        control("runGC");
    }

    /**
     * Disables collection as far as HotSpot safely allows, until as many calls of {@link #enableGC} have followed. The
     * JVM still collects when it needs to, but no profiled object is reported as freed meanwhile, and the profiler
     * starts no collection and refuses to suspend the JVM.
     */
    public void disableGC() {
        control("disableGC");
    }

    /** Undoes one {@link #disableGC}, if there is one. */
    public void enableGC() {
        control("enableGC");
    }

    /**
     * Puts XML of the program's own into the trace, whichever format that has.
     *
     * @param fragment one or more well-formed elements, of up to 1 MiB in UTF-8
     * @return {@link #EMIT_XML_SUCCESS}, {@link #EMIT_XML_SUSPENDED_IO} or {@link #EMIT_XML_FAIL}
     */
    public static int emitXMLFragment(String fragment) {
        try {
            return fragment == null ? EMIT_XML_FAIL : Agent.emit(fragment.getBytes(StandardCharsets.UTF_8));
        } catch (UnsatisfiedLinkError absent) {
            return EMIT_XML_FAIL;
        }
    }

    private static void control(String method) {
        String refusal = Agent.control(method);
        if (refusal != null) {
            throw new IllegalStateException(refusal);
        }
    }

    private static void configure(String method, String... arguments) {
        String refusal = Agent.configure(method, arguments);
        if (refusal != null) {
            throw new IllegalArgumentException(refusal);
        }
    }
}
