/** Naps in one place until it is killed. */
public class Idle {
    public static void main(String[] args) throws Exception {
        while (true) Thread.sleep(20);
    }
}
