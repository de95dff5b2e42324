import org.junit.Assert;
import org.junit.Test;

public class TillTest {
    static int add(int a, int b) {
        return Math.addExact(a, b);
    }

    @Test
    public void adds() {
        for (int i = 0; i < 1000; i++) {
            Assert.assertEquals(i + 1, add(i, 1));
        }
    }
}
