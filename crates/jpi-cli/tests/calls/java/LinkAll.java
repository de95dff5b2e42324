import java.io.File;
import java.net.URI;
import java.nio.file.*;
import java.util.*;
import java.util.stream.*;
import java.util.zip.*;

/** Links, and so verifies, every class of the given jars, or with no argument of the JDK. Prints what is refused. */
public class LinkAll {
    static List<String> inJars(String[] jars) throws Exception {
        List<String> files = new ArrayList<>();
        for (String jar : jars) {
            if (new File(jar).isFile()) {
                try (ZipFile zip = new ZipFile(jar)) {
                    zip.stream().map(ZipEntry::getName).forEach(files::add);
                }
            }
        }
        return files;
    }

    static List<String> inJdk() throws Exception {
        String bootPath = System.getProperty("sun.boot.class.path");
        if (bootPath != null) {
            List<String> jars = new ArrayList<>(Arrays.asList(bootPath.split(File.pathSeparator)));
            for (File extension : new File(System.getProperty("java.home"), "lib/ext").listFiles()) {
                if (extension.getName().endsWith(".jar")) jars.add(extension.getPath());
            }
            return inJars(jars.toArray(new String[0]));
        }
        try (Stream<Path> paths = Files.walk(FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules"))) {
            return paths.filter(path -> path.getNameCount() > 2)
                .map(path -> path.subpath(2, path.getNameCount()).toString()).collect(Collectors.toList());
        }
    }

    public static void main(String[] args) throws Exception {
        int linked = 0;
        for (String file : args.length > 0 ? inJars(args) : inJdk()) {
            if (!file.endsWith(".class") || file.contains("-")) continue;
            try {
                String name = file.substring(0, file.length() - 6).replace('/', '.');
                Class.forName(name, false, ClassLoader.getSystemClassLoader()).getDeclaredConstructors();
                linked++;
            } catch (VerifyError | ClassFormatError refused) {
                System.out.println(file + ": " + refused);
            } catch (ClassNotFoundException | NoClassDefFoundError | IllegalAccessError needsAbsentLibrary) {
                continue;
            }
        }
        System.out.println(linked);
    }
}
