import java.util.concurrent.locks.LockSupport;

/** Runs the named parts in turn, and prints the nanoseconds that each took. Most parts are a loop around one tiny method. */
public class Mix {
    static final int[] TABLE = new int[4096];
    static final char[] DIGITS = "8205731946".toCharArray();

    static long shuffle(long x) {
        x ^= x << 13;
        x ^= x >>> 7;
        x ^= x << 17;
        return x * 0x2545F4914F6CDD1DL + 1;
    }

    static long stir(long x) {
        for (int i = 0; i < 8; i++) x ^= x << 13 ^ x >>> 7;
        return x + 1;
    }

    static double root(double x) { return Math.sqrt(x * x + 1) / (x + 2) + 1; }

    static long parse(long x) {
        for (char digit : DIGITS) x = x * 10 + (digit - '0') ^ x >>> 60;
        return x;
    }

    static int search(int key) {
        int low = 0, high = TABLE.length;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (middle * 7 + TABLE[middle] % 2 < key) low = middle + 1;
            else high = middle;
        }
        return low;
    }

    static int step(int x) { return x * 31 + 7; }

    static int bump(int i) {
        int value = TABLE[i & 4095];
        TABLE[i + 7 & 4095] = value + 1;
        return value > 100 ? value - i : value + i;
    }

    static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

    static long shuffles(long x) { for (int i = 0; i < 300_000; i++) x = shuffle(x); return x; }

    static long stirs(long x) { for (int i = 0; i < 70_000; i++) x = stir(x); return x; }

    static long roots(long x) { double d = x & 7; for (int i = 0; i < 60_000; i++) d = root(d); return x + (long) d; }

    static long parses(long x) { for (int i = 0; i < 60_000; i++) x = parse(x); return x; }

    static long searches(long x) { for (int i = 0; i < 15_000; i++) x = x * 31 + search((int) (x >>> 20 & 32767)); return x; }

    static long steps(long x) { int s = (int) x; for (int i = 0; i < 800_000; i++) s = step(s); return s; }

    static long bumps(long x) { int sum = 0; for (int i = 0; i < 600_000; i++) sum += bump(i); return x + sum; }

    static long recurses(long x) { return x + fib(27); }

    static long naps(long x) { LockSupport.parkNanos(300_000); return x; }

    static long grind(long x) { for (int i = 0; i < 600_000; i++) x ^= x << 13 ^ x >>> 7; return x + 1; }

    static long run(String part, long x) {
        switch (part) {
            case "shuffles": return shuffles(x);
            case "stirs": return stirs(x);
            case "roots": return roots(x);
            case "parses": return parses(x);
            case "searches": return searches(x);
            case "steps": return steps(x);
            case "bumps": return bumps(x);
            case "recurses": return recurses(x);
            case "naps": return naps(x);
            case "grind": return grind(x);
            default: throw new IllegalArgumentException(part);
        }
    }

    public static void main(String[] parts) {
        long[] nanos = new long[parts.length];
        long x = 1;
        for (int i = 0; i < 1000 * parts.length; i++) {
            long start = System.nanoTime();
            x = run(parts[i % parts.length], x);
            nanos[i % parts.length] += System.nanoTime() - start;
        }
        for (int i = 0; i < parts.length; i++) System.out.println(parts[i] + "=" + nanos[i]);
        System.out.println("checksum=" + x);
    }
}
