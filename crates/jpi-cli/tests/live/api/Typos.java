import org.eclipse.tptp.platform.jvmti.runtime.profiler.Answer;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.LiveProfile;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Query;

/** Asks for each statistic in its arguments in three ways, and prints how many were refused. */
public class Typos {
    public static void main(String[] statistics) {
        Answer answer = LiveProfile.query(Query.by(Query.By.METHOD));
        for (String name : statistics) {
            System.out.print(refusals(() -> answer.get(name, "absent"))
                    + refusals(() -> answer.getRows().get(0).get(name))
                    + refusals(() -> LiveProfile.query(Query.by(Query.By.TYPE).statistic(name))));
        }
    }

    static int refusals(Runnable question) {
        try {
            question.run();
            return 0;
        } catch (IllegalArgumentException expected) {
            return 1;
        }
    }
}
