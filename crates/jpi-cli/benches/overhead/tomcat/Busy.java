import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.Proxy;
import java.net.URI;
import java.net.URLConnection;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat on loopback with four steady clients, which check each reply. It stops when its standard input ends. If it is
 * its own agent, each byte of that input has it retransform all classes with no change.
 */
public class Busy {
    static final AtomicLong SERVED = new AtomicLong();
    static volatile boolean isOver;
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
        given.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                return old == null ? null : bytes.clone();
            }
        }, true);
    }

    @SuppressWarnings("serial")
    static final class Till extends HttpServlet {
        private final TreeMap<Integer, String> recent = new TreeMap<>();

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            String item = request.getParameter("item");
            synchronized (recent) {
                recent.put(item.hashCode() % 1000, item);
            }
            request.getSession().invalidate();
            response.getWriter().println(item);
            SERVED.incrementAndGet();
        }
    }

    static void buy(int port, int item) {
        try {
            URLConnection connection = URI.create("http://127.0.0.1:" + port + "/?item=" + item).toURL().openConnection(Proxy.NO_PROXY);
            try (BufferedReader reply = new BufferedReader(new InputStreamReader(connection.getInputStream(), "UTF-8"))) {
                if (Integer.parseInt(reply.readLine()) != item) {
                    throw new AssertionError("a wrong reply");
                }
            }
            Thread.sleep(8);
        } catch (IOException | InterruptedException failure) {
            throw new AssertionError(failure);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Tomcat tomcat = new Tomcat();
        tomcat.setSilent(true);
        tomcat.setBaseDir(Files.createTempDirectory(Paths.get("."), "tomcat").toAbsolutePath().toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "till", new Till());
        context.addServletMappingDecoded("/", "till");
        tomcat.start();
        int port = tomcat.getConnector().getLocalPort();
        Thread[] clients = new Thread[4];
        for (int i = 0; i < clients.length; i++) {
            clients[i] = new Thread(() -> {
                for (int item = 0; !isOver; item++) {
                    buy(port, item);
                }
            });
            clients[i].start();
        }
        System.out.println("pid=" + java.lang.management.ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
        while (System.in.read() >= 0) {
            Class<?>[] all = instrumentation.getAllLoadedClasses();
            instrumentation.retransformClasses(Arrays.stream(all).filter(instrumentation::isModifiableClass).toArray(Class<?>[]::new));
        }
        isOver = true;
        for (Thread client : clients) {
            client.join();
        }
        tomcat.stop();
        tomcat.destroy();
        System.out.println("served=" + SERVED);
    }
}
