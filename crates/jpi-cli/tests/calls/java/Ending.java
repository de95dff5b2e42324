import java.io.BufferedReader;
import java.io.InputStreamReader;

/** Ends as its argument says, while daemon threads are busy in probes and loading classes. */
public class Ending {
    static volatile long spins;

    static void spin() { spins += Long.toString(spins).length(); }

    static void before() { spin(); }

    static void inHook() { spin(); }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 2; i++) {
            Thread daemon = new Thread(() -> {
                while (true) {
                    spin();
                    try (Isolated loader = new Isolated(Ending.class.getResource("/"), "java\\..*")) {
                        loader.loadClass("Shapes");
                    } catch (Exception failure) {
                        throw new IllegalStateException(failure);
                    }
                }
            });
            daemon.setDaemon(true);
            daemon.start();
        }
        Runtime.getRuntime().addShutdownHook(new Thread(Ending::inHook));
        while (spins < 300) Thread.yield();
        before();
        switch (args[0]) {
            case "exit": System.exit(7); break;
            case "halt": Runtime.getRuntime().halt(8); break;
            case "throw": throw new IllegalStateException("on purpose");
            case "echo": System.out.println(new BufferedReader(new InputStreamReader(System.in, "UTF-8")).readLine()); break;
            case "wait": System.out.println("ready"); Thread.sleep(200_000); break;
            default:
        }
    }
}
