package org.eclipse.tptp.platform.jvmti.runtime.profiler;

/**
 * Reads this JVM's profile while it is being made, whoever started it: {@link Profiler}, {@code jpi run},
 * {@code jpi attach} or a workbench. The command line's {@code jpi query} and {@code jpi vm} do the same.
 *
 * <pre>
 * long calls = LiveProfile.query(Query.by(Query.By.METHOD)).get("calls", "shop.Orders.find(long)");
 * </pre>
 *
 * <p>Each method throws {@link IllegalStateException}, with the reason, if the agent is not loaded or refuses.
 */
public final class LiveProfile {
    private LiveProfile() {}

    /**
     * Brings the profile up to date, and asks it a question.
     *
     * @param query the question
     * @return the answer
     * @throws IllegalArgumentException if no profiler, running or not, has the query's statistic
     */
    public static Answer query(Query query) {
        mute();
        try {
            return query.checked(new Answer(query.write(new Wire(Wire.QUERY)).put(false).send()));
        } finally {
            Agent.mute(false);
        }
    }

    /**
     * Returns all that the trace holds so far, whatever was reset.
     *
     * @return what {@code jpi report --format json} would print
     */
    public static String report() {
        mute();
        try {
            return new Wire(Wire.REPORT).send().text();
        } finally {
            Agent.mute(false);
        }
    }

    private static void mute() {
        try {
            Agent.mute(true);
        } catch (UnsatisfiedLinkError absent) {
            throw Agent.absent(absent);
        }
    }

    /** Makes all later queries count from now. The trace loses nothing. */
    public static void reset() {
        new Wire(Wire.RESET).send();
    }

    /** Runs a full collection. It is refused while {@link Profiler#disableGC} is in force. */
    public static void runGC() {
        new Wire(Wire.COLLECT_GARBAGE).send();
    }

    /**
     * Suspends all the program's threads but the calling one, which must then need no lock that they may hold. It is
     * refused while {@link Profiler#disableGC} is in force.
     */
    public static void suspend() {
        new Wire(Wire.SUSPEND).send();
    }

    /** Resumes the threads that were suspended, if any. */
    public static void resume() {
        new Wire(Wire.RESUME).send();
    }

    /**
     * Resumes the threads, since shutdown hooks may need them, and ends the JVM.
     *
     * @param status as for {@link System#exit}
     */
    public static void exit(int status) {
        resume();
        System.exit(status);
    }

    /**
     * Makes the JVM wait after the program has ended, so that another process or a daemon thread can read the final
     * figures.
     *
     * @param hold false lets the JVM end, as {@code jpi vm PID release} does
     */
    public static void holdAtShutdown(boolean hold) {
        new Wire(Wire.HOLD_AT_SHUTDOWN).put(hold).send();
    }
}
