#include <jni.h>

JNIEXPORT void JNICALL Java_Machine_keep(JNIEnv *env, jclass class, jobject object) {
    for (int i = 0; i < 5; i++) {
        jobject reference = (*env)->NewGlobalRef(env, object);
        if (i < 2) (*env)->DeleteGlobalRef(env, reference);
    }
    for (int i = 0; i < 3; i++) {
        jweak reference = (*env)->NewWeakGlobalRef(env, object);
        if (i < 1) (*env)->DeleteWeakGlobalRef(env, reference);
    }
}
