package org.eclipse.tptp.platform.jvmti.runtime.profiler;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** What a {@link Query} found. Times are in nanoseconds, and sizes in bytes. */
public final class Answer {
    private static final int VALUES_IN_A_ROW = 4;

    private final List<Row> rows = new ArrayList<>();
    private final List<String> statistics;
    private final List<String> warnings;
    private final List<String> allStatistics;

    Answer(Wire wire) {
        for (int listings = wire.count(); listings > 0; listings--) {
            Listing listing = new Listing(wire);
            for (int count = wire.count(); count > 0; count--) {
                rows.add(new Row(this, listing, wire));
            }
        }
        statistics = fixed(wire.texts());
        warnings = fixed(wire.texts());
        allStatistics = fixed(wire.texts());
    }

    void requireStatistic(String name) {
        if (!allStatistics.contains(name)) {
            throw new IllegalArgumentException(
                    "no profiler has the statistic \"" + name + "\"; there are " + allStatistics);
        }
    }

    private static List<String> fixed(String[] texts) {
        return Collections.unmodifiableList(Arrays.asList(texts));
    }

    /**
     * Returns the rows.
     *
     * @return those of each profiler in turn, the largest first
     */
    public List<Row> getRows() {
        return Collections.unmodifiableList(rows);
    }

    /**
     * Looks up one figure.
     *
     * @param statistic such as {@code calls}
     * @param path as {@link Row#getPath} gives it
     * @return the figure, or 0 if there is no such row
     * @throws IllegalArgumentException if no profiler, running or not, has such a statistic
     */
    public long get(String statistic, String... path) {
        requireStatistic(statistic);
        for (Row row : rows) {
            if (row.getStatistics().contains(statistic) && row.getPath().equals(Arrays.asList(path))) {
                return row.get(statistic);
            }
        }
        return 0;
    }

    /**
     * Returns every statistic that could be asked for now.
     *
     * @return their names
     */
    public List<String> getStatistics() {
        return statistics;
    }

    /**
     * Returns what a reader must know to trust the figures.
     *
     * @return sentences
     */
    public List<String> getWarnings() {
        return warnings;
    }

    /** One profiler's statistics, and the tree that its rows' paths share. Node 0 is the root. */
    private static final class Listing {
        final List<String> statistics;
        final int[] parents;
        final String[] names;

        Listing(Wire wire) {
            String[] columns = new String[wire.count()];
            for (int i = 0; i < columns.length; i++) {
                columns[i] = wire.text();
                // Its unit.
                wire.count();
            }
            statistics = fixed(columns);
            String[] distinct = wire.texts();
            parents = new int[wire.count() + 1];
            names = new String[parents.length];
            for (int node = 1; node < parents.length; node++) {
                parents[node] = wire.count();
                names[node] = distinct[wire.count()];
            }
        }
    }

    /** One profiler's figures for one type, method, stack or thread. */
    public static final class Row {
        private final Answer answer;
        private final Listing listing;
        private final int node;
        private final long[] values = new long[VALUES_IN_A_ROW];
        private final boolean estimated;

        Row(Answer answer, Listing listing, Wire wire) {
            this.answer = answer;
            this.listing = listing;
            node = wire.count();
            for (int i = 0; i < values.length; i++) {
                values[i] = wire.signed();
            }
            estimated = wire.count() != 0;
        }

        /**
         * Returns what the row stands for.
         *
         * @return its thread if threads are apart, then a name, or a stack's frames from the outermost
         */
        public List<String> getPath() {
            List<String> path = new ArrayList<>();
            for (int at = node; at != 0; at = listing.parents[at]) {
                path.add(listing.names[at]);
            }
            Collections.reverse(path);
            return path;
        }

        /**
         * Returns the statistics that this row has.
         *
         * @return their names
         */
        public List<String> getStatistics() {
            return listing.statistics;
        }

        /**
         * Returns one figure.
         *
         * @param statistic such as {@code calls}
         * @return the figure, or 0 if the statistic is another profiler's
         * @throws IllegalArgumentException if no profiler has such a statistic
         */
        public long get(String statistic) {
            answer.requireStatistic(statistic);
            int column = listing.statistics.indexOf(statistic);
            return column < 0 ? 0 : values[column];
        }

        /**
         * Tells whether some of its figures come from sampling, or lack folded calls. Counts of calls never do.
         *
         * @return true if so
         */
        public boolean isEstimated() {
            return estimated;
        }
    }
}
