import java.io.*;
import java.util.*;
import java.util.concurrent.*;
import javax.servlet.http.*;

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

    static long shop(Loopback tomcat) throws IOException {
        long sum = 0;
        for (int item = 0; item < 150; item++) {
            sum += tomcat.ask(item);
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Loopback tomcat = new Loopback(new Till());
        ExecutorService clients = Executors.newFixedThreadPool(4);
        Callable<Long> client = () -> shop(tomcat);
        for (Future<Long> sum : clients.invokeAll(Collections.nCopies(4, client))) {
            System.out.println(sum.get());
        }
        clients.shutdown();
        tomcat.stop();
    }
}
