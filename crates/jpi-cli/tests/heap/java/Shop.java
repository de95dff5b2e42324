import java.util.ArrayList;
import java.util.List;

/** Known answers by class, site, context, thread and age. The tests name its lines. */
public class Shop {
    static final List<Object> KEPT = new ArrayList<>();
    static Object sink;

    static class Order {
        final long id;

        Order(long id) {
            this.id = id;
        }
    }

    static class Receipt {}

    static Order order(int id) {
        return new Order(
                Math.abs(id));
    }

    static void browse(int count) {
        for (int i = 0; i < count; i++) {
            sink = order(i);
        }
        sink = null;
    }

    static void buy(int count) {
        for (int i = 0; i < count; i++) {
            KEPT.add(order(i));
        }
    }

    public static void main(String[] arguments) throws Exception {
        int scale = Integer.parseInt(arguments[0]);
        Thread visitor = new Thread(() -> browse(3 * scale), "visitor");
        visitor.start();
        visitor.join();
        buy(scale);
        System.gc();
        sink = new Receipt();
        System.gc();
        System.gc();
        System.gc();
        sink = null;
        System.gc();
        System.out.println(KEPT.size());
    }
}
