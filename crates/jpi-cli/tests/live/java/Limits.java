import java.util.ArrayList;
import java.util.List;

/** Slow takes 300 ms and throws; big allocates 6 MB; query runs 60 times; 500 orders stay, and 2,000 more do not. */
public class Limits {
    static Object sink;

    static class Order {}

    static class RushOrder extends Order {}

    interface Source<T> {
        T query();
    }

    static class Database implements Source<String> {
        @Override
        public String query() {
            return "row";
        }
    }

    static void slow() throws InterruptedException {
        Thread.sleep(300);
        throw new IllegalStateException();
    }

    static void big() {
        for (int i = 0; i < 6; i++) {
            small();
            sink = new byte[1_000_000];
        }
    }

    static void small() {}

    public static void main(String[] arguments) throws Exception {
        List<Order> orders = new ArrayList<>();
        for (int i = 0; i < 500; i++) {
            orders.add(i % 2 == 0 ? new Order() : new RushOrder());
        }
        for (int i = 0; i < 2000; i++) {
            sink = new Order();
        }
        Source<String> database = new Database();
        for (int i = 0; i < 60; i++) {
            database.query();
        }
        big();
        try {
            slow();
        } catch (IllegalStateException expected) {
            System.out.println(orders.size());
        }
        System.exit(arguments.length);
    }
}
