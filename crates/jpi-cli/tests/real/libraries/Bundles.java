import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.jar.*;
import org.osgi.framework.*;
import org.osgi.framework.launch.Framework;

/** Installs, runs and removes a bundle 20 times. Its loader delegates nothing but {@code java.*} and its imports. */
public class Bundles {
    public static final class Activator implements BundleActivator {
        @Override
        public void start(BundleContext context) {
            System.out.println(getClass().getClassLoader() instanceof BundleReference ? "in a bundle" : "outside");
        }

        @Override
        public synchronized void stop(BundleContext context) {
            notifyAll();
        }
    }

    static byte[] bundle() throws Exception {
        Manifest manifest = new Manifest(new ByteArrayInputStream(("Manifest-Version: 1.0\nBundle-ManifestVersion: 2\n"
            + "Bundle-SymbolicName: demo\nBundle-Activator: Bundles$Activator\nImport-Package: org.osgi.framework\n").getBytes("UTF-8")));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JarOutputStream jar = new JarOutputStream(bytes, manifest)) {
            jar.putNextEntry(new JarEntry("Bundles$Activator.class"));
            Files.copy(Paths.get(Bundles.class.getResource("Bundles$Activator.class").toURI()), jar);
        }
        return bytes.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        Map<String, String> settings = new HashMap<>();
        settings.put("org.osgi.framework.storage.clean", "onFirstInit");
        settings.put("felix.service.urlhandlers", "false");
        Framework felix = new org.apache.felix.framework.FrameworkFactory().newFramework(settings);
        felix.start();
        for (int round = 0; round < 20; round++) {
            Bundle bundle = felix.getBundleContext().installBundle("demo" + round, new ByteArrayInputStream(bundle()));
            bundle.start();
            bundle.uninstall();
        }
        felix.stop();
        felix.waitForStop(0);
    }
}
