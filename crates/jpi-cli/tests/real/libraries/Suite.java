import com.google.common.collect.ImmutableList;
import com.google.common.collect.testing.*;
import com.google.common.collect.testing.features.*;
import java.util.List;
import junit.framework.Test;
import org.junit.runner.*;

/** Guava's own tests of a list, under JUnit. */
public class Suite {
    static final class Lists extends TestStringListGenerator {
        @Override
        protected List<String> create(String[] elements) {
            return ImmutableList.copyOf(elements);
        }
    }

    public static void main(String[] args) {
        Test tests = ListTestSuiteBuilder.using(new Lists()).named("ImmutableList")
            .withFeatures(CollectionSize.ANY, CollectionFeature.SERIALIZABLE, CollectionFeature.ALLOWS_NULL_QUERIES)
            .createTestSuite();
        Result result = new JUnitCore().run(tests);
        System.out.println(result.getRunCount() + " tests, failures: " + result.getFailures());
        System.exit(result.wasSuccessful() ? 0 : 1);
    }
}
