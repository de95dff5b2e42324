import java.util.ArrayList;
import java.util.List;

/** A program to try jpi on: it finds the same primes in a slow way and in a quick one. */
public class Primes {
    static boolean isPrime(int n) {
        for (int divisor = 2; divisor * divisor <= n; divisor++) {
            if (n % divisor == 0) return false;
        }
        return true;
    }

    static List<Integer> byDivision(int limit) {
        List<Integer> primes = new ArrayList<>();
        for (int n = 2; n < limit; n++) {
            if (isPrime(n)) primes.add(n);
        }
        return primes;
    }

    static void crossOut(boolean[] composite, int prime) {
        for (int n = 2 * prime; n < composite.length; n += prime) composite[n] = true;
    }

    static List<Integer> bySieve(int limit) {
        boolean[] composite = new boolean[limit];
        List<Integer> primes = new ArrayList<>();
        for (int n = 2; n < limit; n++) {
            if (!composite[n]) {
                primes.add(n);
                crossOut(composite, n);
            }
        }
        return primes;
    }

    public static void main(String[] args) {
        int limit = 3_000_000;
        System.out.println(byDivision(limit).size() + " primes by division, " + bySieve(limit).size() + " by sieve");
    }
}
