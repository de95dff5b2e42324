/** Dies of a full heap at once, before it has loaded any class. */
public class Hoard {
    static Object[] held;

    static void add() {
        held = new Object[] {held, new byte[1000]};
    }

    public static void main(String[] args) {
        while (true) add();
    }
}
