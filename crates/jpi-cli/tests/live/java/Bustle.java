import java.util.Random;
import java.util.zip.Deflater;

/** Keeps next to nothing, while threads make garbage and one compresses, which holds off the collector. */
public class Bustle {
    static volatile Object latest;

    static void idle() {}

    static void overflow() {
        overflow();
    }

    static void make() {
        latest = new Bustle();
    }

    static void fill() {
        latest = new byte[1000];
    }

    static void litter() {
        for (int i = 0; i < 5000; i++) {
            make();
        }
    }

    static void compress() {
        byte[] noise = new byte[100_000];
        new Random(1).nextBytes(noise);
        for (Deflater deflater = new Deflater(); ; deflater.reset()) {
            deflater.setInput(noise);
            deflater.finish();
            deflater.deflate(new byte[noise.length]);
        }
    }

    public static void main(String[] arguments) throws Exception {
        // Classes load at the first call.
        new Bustle();
        for (int i = 0; i < 100_000; i++) {
            idle();
            fill();
        }
        try {
            overflow();
        } catch (StackOverflowError expected) {
            for (Thread compressor : new Thread[] {new Thread(Bustle::compress), new Thread(Bustle::compress)}) {
                compressor.setDaemon(true);
                compressor.start();
            }
        }
        Thread[] litterers = {new Thread(Bustle::litter), new Thread(Bustle::litter), new Thread(Bustle::litter)};
        for (Thread thread : litterers) {
            thread.start();
        }
        for (Thread thread : litterers) {
            thread.join();
        }
        make();
        if (arguments.length > 0) {
            System.out.println("waiting");
            System.in.read();
        }
    }
}
