package org.eclipse.tptp.platform.jvmti.runtime.profiler;

/** The agent's native methods. The JVM finds them in the agent's library, so nothing is loaded here. */
final class Agent {
    private Agent() {}

    /** Carries out one of {@link Profiler}'s methods. Returns why the arguments were refused, or null. */
    static native String configure(String method, String[] arguments);

    /** As {@link #configure}, for a method with no arguments. */
    static native String control(String method);

    static native int emit(byte[] utf8);

    /** Takes a request and returns a reply, both as the agent's socket carries them. */
    static native byte[] request(byte[] request);

    /** While a thread is muted, what it calls and allocates stays out of the profile. */
    static native void mute(boolean isMuted);

    static IllegalStateException absent(UnsatisfiedLinkError cause) {
        return new IllegalStateException(
                "The jpi agent is not loaded. Start Java with"
                        + " \"-agentpath:$(jpi agent-path)=JPIAgent:server=application\".",
                cause);
    }
}
