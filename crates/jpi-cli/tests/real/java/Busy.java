import java.io.File;

/** Calls a method for as long as the file that its argument names exists, and at least 20,000 times. */
public class Busy {
    static int step(int n) {
        return Math.floorMod(n * 31 + 7, 1009);
    }

    public static void main(String[] args) throws InterruptedException {
        int n = 0;
        do {
            for (int i = 0; i < 20_000; i++) {
                n = step(n);
            }
            Thread.sleep(1);
        } while (args.length > 0 && new File(args[0]).exists());
        System.out.println("done");
    }
}
