import java.util.*;

/** Wanders deep through methods, constructors and the JDK, and prints how many leaves each stack should have. */
public class Maze {
    static final Random DICE = new Random(1);
    static final Map<String, Integer> EXPECTED = new TreeMap<>();
    static Object sink;

    static class Leaf {
        final int size;

        Leaf() {
            size = Math.abs(1);
        }
    }

    static class Twig extends Leaf {}

    static class Base {
        Base(String above, int depth) {
            step(above + "Maze$Base.<init>(String, int);", depth);
        }
    }

    static class Left extends Base {
        Left(String above, int depth) {
            super(above + "Maze$Left.<init>(String, int);", depth);
        }
    }

    static class Right extends Base {
        Right(String above, int depth) {
            super(above + "Maze$Right.<init>(String, int);", depth);
        }
    }

    static class Key {
        String above;
        int depth;

        @Override
        public String toString() {
            step(above + "Maze$Key.toString();", depth);
            return "";
        }
    }

    /** The inner one is counted before it has run a probe, while its own method is the site's. */
    static class Node {
        Node(String above, int depth) {
            String here = above + "Maze$Node.<init>(String, int);";
            if (depth % 4 > 0) {
                EXPECTED.merge(here + "Maze$Node", 1, Integer::sum);
                sink = new Node(here, depth - 1);
            } else {
                step(here, depth);
            }
            sink = new Leaf();
            EXPECTED.merge(here + "Maze$Leaf", 1, Integer::sum);
        }
    }

    static void step(String above, int depth) {
        String here = above + "Maze.step(String, int);";
        if (DICE.nextInt(4) == 0) {
            sink = DICE.nextBoolean() ? new Leaf() : new Twig();
            EXPECTED.merge(here + sink.getClass().getName(), 1, Integer::sum);
        }
        for (int calls = DICE.nextInt(16) == 0 ? 2 : 1; calls > 0 && depth > 0; calls--) {
            int way = DICE.nextInt(40);
            if (way < 2) {
                sink = way == 0 ? new Left(here, depth - 1) : new Right(here, depth - 1);
            } else if (way < 4) {
                EXPECTED.merge(here + "Maze$Node", 1, Integer::sum);
                sink = new Node(here, depth - 1);
            } else if (way < 8) {
                Key key = new Key();
                key.above = here;
                key.depth = depth - 1;
                sink = Collections.singletonList(key).toString();
            } else {
                step(here, depth - 1);
            }
        }
    }

    public static void main(String[] arguments) {
        for (int walk = 0; walk < 20; walk++) {
            step("Maze.main(String[]);", 60);
        }
        for (Map.Entry<String, Integer> stack : EXPECTED.entrySet()) {
            System.out.println(stack.getKey() + " " + stack.getValue());
        }
    }
}
