package org.eclipse.hyades.collection.profiler;

/** The agent is not loaded in application mode, or cannot do what was asked. */
public class ProfilerNotAvailableException extends Exception {
    private static final long serialVersionUID = 1;

    /** Makes one with no message. */
    public ProfilerNotAvailableException() {}

    /**
     * Makes one with a message.
     *
     * @param message the cause, in words
     */
    public ProfilerNotAvailableException(String message) {
        super(message);
    }
}
