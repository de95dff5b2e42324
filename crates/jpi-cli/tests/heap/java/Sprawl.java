/** Allocates once in each of 2^18 contexts, and once at the bottom of a deep stack. */
public class Sprawl {
    static Object sink;

    static class Leaf {}

    static void left(int depth) {
        step(depth);
    }

    static void right(int depth) {
        step(depth);
    }

    static void step(int depth) {
        if (depth == 0) {
            sink = new Leaf();
        } else {
            left(depth - 1);
            right(depth - 1);
        }
    }

    static void dive(int depth) {
        if (depth == 0) {
            step(0);
        } else {
            dive(depth - 1);
        }
    }

    public static void main(String[] arguments) {
        dive(2000);
        step(18);
        System.exit(0);
    }
}
