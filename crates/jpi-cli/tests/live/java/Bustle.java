import java.util.Random;
import java.util.zip.Deflater;

/** Keeps next to nothing, while threads make garbage and one compresses, which holds off the collector. */
public class Bustle {
    static volatile Object latest;

    static void idle() {}

    static void overflow() {
        overflow();
    }

    static void litter() {
        for (int i = 0; i < 5000; i++) {
            latest = new Bustle();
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

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < 100_000; i++) {
            idle();
        }
        try {
            overflow();
        } catch (StackOverflowError expected) {
            Thread compressor = new Thread(Bustle::compress);
            compressor.setDaemon(true);
            compressor.start();
        }
        Thread[] litterers = {new Thread(Bustle::litter), new Thread(Bustle::litter), new Thread(Bustle::litter)};
        for (Thread thread : litterers) {
            thread.start();
        }
        for (Thread thread : litterers) {
            thread.join();
        }
    }
}
