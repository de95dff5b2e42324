import java.io.*;
import java.net.*;
import java.nio.file.*;
import javax.servlet.http.HttpServlet;
import org.apache.catalina.*;
import org.apache.catalina.startup.Tomcat;

/** Tomcat with one servlet, on a free port of the loopback address. */
final class Loopback {
    private final Tomcat tomcat = new Tomcat();

    Loopback(HttpServlet servlet) throws IOException, LifecycleException {
        tomcat.setSilent(true);
        tomcat.setBaseDir(Files.createTempDirectory(Paths.get("."), "tomcat").toAbsolutePath().toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "till", servlet);
        context.addServletMappingDecoded("/", "till");
        tomcat.start();
    }

    /** Returns the number in the servlet's reply. */
    int ask(int item) throws IOException {
        URI address = URI.create("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + "/?item=" + item);
        InputStream body = address.toURL().openConnection(Proxy.NO_PROXY).getInputStream();
        try (BufferedReader reply = new BufferedReader(new InputStreamReader(body, "UTF-8"))) {
            return Integer.parseInt(reply.readLine());
        }
    }

    void stop() throws LifecycleException {
        tomcat.stop();
        tomcat.destroy();
    }
}
