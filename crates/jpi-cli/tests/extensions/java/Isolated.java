import java.net.URL;
import java.net.URLClassLoader;

/** Runs Shop in a class loader that does not see the class path. */
public class Isolated {
    public static void main(String[] args) throws Exception {
        URL[] here = {Isolated.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(here, null)) {
            loader.loadClass("Shop").getMethod("main", String[].class).invoke(null, (Object) args);
        }
    }
}
