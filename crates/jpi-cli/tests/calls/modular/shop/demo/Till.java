package demo;

/** Lives in a named module, which reads only java.base. */
public final class Till {
    private Till() {}

    static int ring(int n) { return Integer.toString(n).length(); }

    public static void main(String[] args) {
        for (int n = 0; n < 1000; n++) ring(n);
        System.out.println("expect demo.Till.main demo.Till.ring 1000");
    }
}
