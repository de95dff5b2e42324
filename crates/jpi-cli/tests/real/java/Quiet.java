/** Loads no further class. With the property "hang" it never gets past its initializer. */
public class Quiet {
    static {
        while (System.getProperty("hang") != null) Thread.yield();
    }

    public static void main(String[] args) {}

    static class NoMain {}
}
