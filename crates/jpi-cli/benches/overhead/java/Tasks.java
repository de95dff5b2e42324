import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;

/** 5,000 tasks a round, in waves that are alive together. Each waits for its wave, then makes ten queries of H2. */
public class Tasks {
    static final BlockingQueue<PreparedStatement> STATEMENTS = new LinkedBlockingQueue<>();

    static long task(CountDownLatch wave, int key) throws InterruptedException, SQLException {
        wave.countDown();
        wave.await();
        PreparedStatement statement = STATEMENTS.take();
        long sum = 0;
        for (int i = 0; i < 10; i++) {
            statement.setInt(1, (key + i) % 1000 + 1);
            try (ResultSet row = statement.executeQuery()) {
                row.next();
                sum += row.getLong(1);
            }
        }
        STATEMENTS.add(statement);
        return sum;
    }

    static long round(Executor executor, int atOnce) throws Exception {
        long sum = 0;
        for (int first = 0; first < 5000; first += atOnce) {
            CountDownLatch wave = new CountDownLatch(atOnce);
            List<FutureTask<Long>> tasks = new ArrayList<>();
            for (int i = 0; i < atOnce; i++) {
                int key = first + i;
                tasks.add(new FutureTask<>(() -> task(wave, key)));
            }
            tasks.forEach(executor::execute);
            for (Future<Long> task : tasks) sum += task.get();
        }
        return sum;
    }

    /** Takes {@code pool}, {@code platform} or {@code virtual}, and the size of a wave. */
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 8; i++) {
            Connection db = DriverManager.getConnection("jdbc:h2:mem:tasks");
            db.createStatement().execute("create table if not exists square(id int primary key, n int)"
                    + " as select x, x * x from system_range(1, 1000)");
            STATEMENTS.add(db.prepareStatement("select n from square where id = ?"));
        }
        int atOnce = Integer.parseInt(args[1]);
        ExecutorService pool = args[0].equals("virtual")
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newFixedThreadPool(atOnce);
        Executor executor = args[0].equals("platform") ? task -> new Thread(task).start() : pool;
        Rounds.run(new String[0], 30, () -> round(executor, atOnce));
        pool.shutdown();
    }
}
