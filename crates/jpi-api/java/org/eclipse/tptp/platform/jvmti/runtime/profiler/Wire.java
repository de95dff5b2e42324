package org.eclipse.tptp.platform.jvmti.runtime.profiler;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** One request and its reply, in postcard's encoding. The crate jpi-live defines them, in protocol.rs and query.rs. */
final class Wire {
    static final int QUERY = 3;
    static final int REPORT = 4;
    static final int RESET = 5;
    static final int COLLECT_GARBAGE = 6;
    static final int SUSPEND = 7;
    static final int RESUME = 8;
    static final int HOLD_AT_SHUTDOWN = 10;

    private static final int REFUSED = 1;

    private final ByteArrayOutputStream request = new ByteArrayOutputStream();
    private ByteBuffer reply;

    Wire(int kind) {
        put(kind);
    }

    Wire put(long number) {
        for (; number >>> 7 != 0; number >>>= 7) {
            request.write((int) number | 0x80);
        }
        request.write((int) number);
        return this;
    }

    Wire put(boolean flag) {
        return put(flag ? 1 : 0);
    }

    /** A negative number stands for none. */
    Wire putOptional(long number) {
        return number < 0 ? put(false) : put(true).put(number);
    }

    Wire putOptional(String text) {
        if (text == null) {
            return put(false);
        }
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        put(true).put(bytes.length).request.write(bytes, 0, bytes.length);
        return this;
    }

    Wire send() {
        try {
            reply = ByteBuffer.wrap(Agent.request(request.toByteArray()));
        } catch (UnsatisfiedLinkError absent) {
            throw Agent.absent(absent);
        }
        if (count() == REFUSED) {
            throw new IllegalStateException(text());
        }
        return this;
    }

    private long unsigned() {
        long number = 0;
        for (int shift = 0; ; shift += 7) {
            byte next = reply.get();
            number |= (next & 0x7fL) << shift;
            if (next >= 0) {
                return number;
            }
        }
    }

    int count() {
        return (int) unsigned();
    }

    long signed() {
        long zigzag = unsigned();
        return zigzag >>> 1 ^ -(zigzag & 1);
    }

    String text() {
        byte[] bytes = new byte[count()];
        reply.get(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    String[] texts() {
        String[] texts = new String[count()];
        for (int i = 0; i < texts.length; i++) {
            texts[i] = text();
        }
        return texts;
    }
}
