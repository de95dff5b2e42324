package jpi;

/** Stands in for HotSpot's annotation of this name, as {@link Unsafe} does. */
@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME)
@interface Hidden {}
