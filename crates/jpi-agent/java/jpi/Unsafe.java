package jpi;

import java.lang.reflect.Field;

/** Stands in for the JDK's {@code Unsafe}, whose package depends on the release. The agent renames it as it loads the probes. */
final class Unsafe {
    private Unsafe() {}

    static native Unsafe getUnsafe();

    native long objectFieldOffset(Field field);

    native int addressSize();

    native int getInt(Object base, long offset);

    native long getLong(Object base, long offset);

    native long getLongVolatile(Object base, long offset);

    native void storeFence();

    native void putInt(Object base, long offset, int value);

    native void putLong(Object base, long offset, long value);

    /** Becomes {@code putOrderedLong} in JDK 8. */
    native void putLongOpaque(Object base, long offset, long value);
}
