import java.util.Random;

/** A seeded random walk over six methods that throw and catch at random, and keep their own count of each caller. */
public class Maze {
    static final class Jump extends RuntimeException {
        private static final long serialVersionUID = 1;

        Jump() { super(null, null, false, false); }
    }

    static final Jump JUMP = new Jump();
    static final long[][] CALLS = new long[6][7];
    static Random random;

    static void m0(int depth) { walk(0, depth); }
    static void m1(int depth) { walk(1, depth); }
    static void m2(int depth) { walk(2, depth); }
    static void m3(int depth) { walk(3, depth); }
    static void m4(int depth) { try { walk(4, depth); } catch (Jump caught) { walk(4, depth + 2); } }
    static void m5(int depth) { try { walk(5, depth); } catch (Jump caught) { return; } }
    static int m6(int depth) { return depth; }

    /** The test leaves this without probes, so each m calls the next directly. */
    static void walk(int from, int depth) {
        for (int i = depth > 6 ? 0 : random.nextInt(5); i > 0; i--) {
            int to = random.nextInt(7);
            CALLS[from][to]++;
            switch (to) {
                case 0: m0(depth + 1); break;
                case 1: m1(depth + 1); break;
                case 2: m2(depth + 1); break;
                case 3: m3(depth + 1); break;
                case 4: m4(depth + 1); break;
                case 5: m5(depth + 1); break;
                default: m6(depth);
            }
        }
        if (random.nextInt(40) == 0) throw JUMP;
    }

    public static void main(String[] args) {
        random = new Random(Long.parseLong(args[0]));
        for (int i = 0; i < 3000; i++) m5(0);
        for (int from = 0; from < 6; from++) {
            for (int to = 0; to < 7; to++) Expect.calls("Maze.m" + from, "Maze.m" + to, CALLS[from][to]);
        }
    }
}
