import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;

/** A Java agent whose code runs before the program's, as classes load, and on a thread of its own. */
public class Meddler extends Thread implements ClassFileTransformer {
    public static void premain(String options, Instrumentation instrumentation) {
        Meddler meddler = new Meddler();
        meddler.setDaemon(true);
        meddler.start();
        instrumentation.addTransformer(meddler);
    }

    @Override
    public void run() {
        while (true) {
            java.util.concurrent.locks.LockSupport.park();
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        return null;
    }
}
