import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import javax.servlet.http.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on loopback, with four clients that make 150 requests each. */
public class Server {
    static final class Receipt {
        final String item;

        Receipt(String item) {
            this.item = item;
        }
    }

    @SuppressWarnings("serial")
    static final class Till extends HttpServlet {
        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            Receipt receipt = new Receipt(request.getParameter("item"));
            request.getSession().setAttribute("receipt", receipt);
            response.getWriter().println(receipt.item);
        }
    }

    static long shop(int port) throws IOException {
        long sum = 0;
        for (int item = 0; item < 150; item++) {
            URLConnection connection = URI.create("http://127.0.0.1:" + port + "/?item=" + item).toURL().openConnection(Proxy.NO_PROXY);
            try (BufferedReader reply = new BufferedReader(new InputStreamReader(connection.getInputStream(), "UTF-8"))) {
                sum += Long.parseLong(reply.readLine());
            }
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(Files.createTempDirectory(Paths.get("."), "tomcat").toAbsolutePath().toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "till", new Till());
        context.addServletMappingDecoded("/", "till");
        tomcat.start();
        ExecutorService clients = Executors.newFixedThreadPool(4);
        Callable<Long> client = () -> shop(tomcat.getConnector().getLocalPort());
        for (Future<Long> sum : clients.invokeAll(Collections.nCopies(4, client))) {
            System.out.println(sum.get());
        }
        clients.shutdown();
        tomcat.stop();
        tomcat.destroy();
    }
}
