import java.net.URL;
import java.net.URLClassLoader;

/** Runs a class in a loader that, like OSGi's, passes its parent only the names that match the argument. */
public class Isolated extends URLClassLoader {
    final String delegated;
    int requests;

    Isolated(URL classes, String delegated) {
        super(new URL[] {classes}, null);
        this.delegated = delegated;
    }

    @Override
    public Class<?> loadClass(String name) throws ClassNotFoundException {
        if (!name.contains("Jpi")) requests++;
        return name.matches(delegated) ? super.loadClass(name) : findClass(name);
    }

    public static class Bundle implements Runnable {
        @Override
        public void run() {}
    }

    public static void main(String[] args) throws Exception {
        try (Isolated loader = new Isolated(Isolated.class.getProtectionDomain().getCodeSource().getLocation(), args[0])) {
            Runnable bundle = (Runnable) loader.loadClass("Isolated$Bundle").getConstructor().newInstance();
            for (int i = 0; i < 1000; i++) bundle.run();
            Expect.calls("Isolated.loadClass", loader.requests);
        }
    }
}
