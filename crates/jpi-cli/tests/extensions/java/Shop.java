/** Small enough that a test can list every fragment that runs. */
public class Shop {
    private final long price;

    Shop(long price) {
        if (price < 0) {
            throw new IllegalArgumentException("negative");
        }
        this.price = price;
    }

    double total(int count, double rate) {
        count++;
        return price * count * rate;
    }

    static boolean check(char grade) {
        try {
            new Shop(-1);
        } catch (IllegalArgumentException expected) {
            grade++;
        }
        try {
            fail();
        } finally {
            grade--;
        }
        return true;
    }

    static void fail() {
        throw new IllegalStateException("closed");
    }

    @Override
    public String toString() {
        return "shop";
    }

    public static void main(String[] args) {
        System.out.println(new Shop(5).total(1, 0.5));
        try {
            check('a');
        } catch (IllegalStateException expected) {
            System.out.println("done");
        }
    }
}
