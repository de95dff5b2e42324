/** What Swapper redefines. */
public class Edition extends Print {
    static String name() {
        return new String("edition 1");
    }
}

class Print {}
