import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.security.ProtectionDomain;

/** A Java agent that redefines Edition, as a debugger's hot swap does. */
public class Swapper implements ClassFileTransformer {
    static Instrumentation instrumentation;
    byte[] seen;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        seen = old == Edition.class ? bytes : seen;
        return null;
    }

    static byte[] replace(byte[] bytes, String from, String to) {
        return new String(bytes, StandardCharsets.ISO_8859_1).replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
    }

    static ClassDefinition edited(Class<?> target, String from, String to) throws Exception {
        Path file = Paths.get(target.getResource(target.getName() + ".class").toURI());
        return new ClassDefinition(target, replace(Files.readAllBytes(file), from, to));
    }

    static void swap(int number) throws Exception {
        instrumentation.redefineClasses(edited(Edition.class, "edition 1", "edition " + number));
    }

    /** The JVM refuses the second class, and so the first too. Then their superclass is redefined. */
    static void failToSwap() throws Exception {
        try {
            instrumentation.redefineClasses(edited(Edition.class, "edition 1", "edition 9"), edited(Swapper.class, "copy", "cope"));
        } catch (UnsupportedOperationException expected) {
            instrumentation.redefineClasses(edited(Edition.class.getSuperclass(), "", ""));
        }
    }

    /** Retransforms the class with a change of its own, which stays. */
    static void weave() throws Exception {
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                return old == Edition.class ? replace(bytes, "edition ", "Edition ") : null;
            }
        }, true);
        instrumentation.retransformClasses(Edition.class);
    }

    /** Retransforms the class, and then redefines it with the bytes that this showed. */
    static void copy() throws Exception {
        Swapper watcher = new Swapper();
        instrumentation.addTransformer(watcher, true);
        instrumentation.retransformClasses(Edition.class);
        instrumentation.removeTransformer(watcher);
        instrumentation.redefineClasses(new ClassDefinition(Edition.class, watcher.seen));
    }
}
