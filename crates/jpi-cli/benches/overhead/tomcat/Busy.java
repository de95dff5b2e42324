import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;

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

    static void buy(Loopback tomcat, int item) {
        try {
            if (tomcat.ask(item) != item) {
                throw new AssertionError("a wrong reply");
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
        Loopback tomcat = new Loopback(new Till());
        Thread[] clients = new Thread[4];
        for (int i = 0; i < clients.length; i++) {
            clients[i] = new Thread(() -> {
                for (int item = 0; !isOver; item++) {
                    buy(tomcat, item);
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
        System.out.println("served=" + SERVED);
    }
}
