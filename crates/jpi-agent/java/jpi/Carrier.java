package jpi;

/** Stands in for {@code Thread}, for members that only its own package may use, as {@link Unsafe} does. */
final class Carrier {
    int threadLocalRandomSecondarySeed;

    private Carrier() {}

    static native Carrier currentThread();

    /** Becomes {@code currentThread} where the JDK has no virtual threads. */
    static native Thread currentCarrierThread();
}
