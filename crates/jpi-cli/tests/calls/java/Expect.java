/** How a fixture states the counts that its profile must show. */
public final class Expect {
    private Expect() {}

    public static void calls(String method, long calls) {
        System.out.println("expect " + method + " " + calls);
    }

    public static void calls(String caller, String method, long calls) {
        System.out.println("expect " + caller + " " + method + " " + calls);
    }

    /** Enough rounds for a method to turn hot and be compiled, unless -Drounds says otherwise. */
    public static int rounds() {
        return Integer.getInteger("rounds", 30000);
    }
}
