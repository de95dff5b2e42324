import java.lang.management.ManagementFactory;
import java.util.*;

/** Starts a JVM with its own options, as build tools and servers that restart do. */
public class Parent {
    static void inParent() {}

    static void inChild() {}

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            inChild();
            // After a return, it would be chance whether the JVM still held the main thread's object.
            System.exit(0);
        }
        inParent();
        List<String> command = new ArrayList<>(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.add(0, System.getProperty("java.home") + "/bin/java");
        command.addAll(Arrays.asList("-cp", System.getProperty("java.class.path"), "Parent", "child"));
        System.exit(new ProcessBuilder(command).inheritIO().start().waitFor());
    }
}
