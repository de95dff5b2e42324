/** Prints how long its sleep, and its spinning, really took. */
public class Sleeper {
    static long sleep() throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(20);
        return System.nanoTime() - start;
    }

    static long step(long x) {
        for (int i = 0; i < 200; i++) x ^= x << 13 ^ x >>> 7;
        return x;
    }

    static long spin() {
        long x = 1;
        for (int i = 0; i < 1_000_000; i++) x = step(x);
        return x;
    }

    static final char[] DIGITS = "8205731946".toCharArray();

    /** The JIT unrolls this loop, and nothing then holds its arithmetic in place. */
    static long parse(long x) {
        for (char digit : DIGITS) x = x * 10 + (digit - '0') ^ x >>> 60;
        return x;
    }

    static long parseOften() {
        long x = 1;
        for (int i = 0; i < 30_000_000; i++) x = parse(x);
        return x;
    }

    public static void main(String[] args) throws Exception {
        System.nanoTime();
        Thread.sleep(1);
        System.out.println(sleep());
        System.out.println(spin());
        if (args.length > 0) System.out.println(parseOften());
    }
}
