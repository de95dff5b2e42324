package org.eclipse.tptp.platform.jvmti.runtime.profiler;

import java.util.Locale;
import java.util.Objects;

/** A question for {@link LiveProfile#query}. Each method changes this query and returns it. */
public final class Query {
    /** What each row stands for. */
    public enum By {
        /** The class of the method, of the allocated objects, or of the monitor. */
        TYPE,
        /** A method, named as {@code a.B.f(int, String)}. */
        METHOD,
        /** A whole stack. */
        STACK,
        /** The threads of one name. */
        THREAD
    }

    private final By by;
    private boolean perThread;
    private String statistic;
    private boolean changes;
    private long threshold = -1;
    private int limit = -1;

    private Query(By by) {
        this.by = Objects.requireNonNull(by);
    }

    /**
     * Asks for the totals of every statistic of every profiler.
     *
     * @param by what each row is to stand for
     * @return a new query
     */
    public static Query by(By by) {
        return new Query(by);
    }

    /**
     * Keeps threads apart: each row's path starts with its thread.
     *
     * @return this query
     */
    public Query perThread() {
        perThread = true;
        return this;
    }

    /**
     * Asks only the profiler that has this statistic, and sorts by it. Otherwise each sorts by its first.
     *
     * @param name one of {@link Answer#getStatistics}, such as {@code time}, {@code calls} or {@code bytes}
     * @return this query
     */
    public Query statistic(String name) {
        statistic = name;
        return this;
    }

    /**
     * Asks for what has changed since the program was last given each row. A change that the threshold or the limit
     * leaves out stays due, so changes always add up to the totals.
     *
     * @return this query
     */
    public Query changes() {
        changes = true;
        return this;
    }

    /**
     * Leaves out the rows that are not above a threshold, up or down, in the statistic that sorts.
     *
     * @param threshold in nanoseconds, bytes or units; negative for none
     * @return this query
     */
    public Query above(long threshold) {
        this.threshold = threshold;
        return this;
    }

    /**
     * Keeps only each profiler's largest rows.
     *
     * @param rows how many; negative for all
     * @return this query
     */
    public Query limit(int rows) {
        limit = rows;
        return this;
    }

    Answer checked(Answer answer) {
        if (statistic != null) {
            answer.requireStatistic(statistic.toLowerCase(Locale.ROOT));
        }
        return answer;
    }

    Wire write(Wire wire) {
        wire.put(by.ordinal()).put(perThread).putOptional(statistic).put(changes);
        return wire.putOptional(threshold).putOptional(limit);
    }
}
