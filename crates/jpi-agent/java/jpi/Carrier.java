package jpi;

/** Stands in for {@code Thread}, for a method that only its own package may call, as {@link Unsafe} does. */
final class Carrier {
    private Carrier() {}

    /** Becomes {@code currentThread} where the JDK has no virtual threads. */
    static native Thread currentCarrierThread();
}
