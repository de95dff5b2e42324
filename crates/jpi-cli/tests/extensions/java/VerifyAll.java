import java.util.Collections;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Links every class of a jar that is on the class path, and prints how many it could. */
public class VerifyAll {
    public static void main(String[] args) throws Exception {
        int linked = 0;
        try (JarFile jar = new JarFile(args[0])) {
            for (JarEntry entry : Collections.list(jar.entries())) {
                String name = entry.getName();
                if (name.endsWith(".class") && !name.contains("-")) {
                    try {
                        name = name.substring(0, name.length() - ".class".length()).replace('/', '.');
                        Class.forName(name, false, VerifyAll.class.getClassLoader()).getDeclaredConstructors();
                        linked++;
                    } catch (NoClassDefFoundError | UnsupportedClassVersionError needsMore) {
                        continue;
                    }
                }
            }
        }
        System.out.println(linked);
    }
}
