/** The shortest program, for start-up time. */
public class Hello {
    public static void main(String[] args) {
        System.out.println("Hello");
    }
}
