#include <jni.h>

JNIEXPORT void JNICALL Java_Natives_make(JNIEnv *env, jclass natives, jclass made) {
    (void) natives;
    (*env)->AllocObject(env, made);
    (*env)->NewObject(env, made, (*env)->GetMethodID(env, made, "<init>", "()V"));
    (*env)->ExceptionCheck(env);
    (*env)->NewObjectArray(env, 3, made, NULL);
    (*env)->NewFloatArray(env, 40);
    (*env)->NewStringUTF(env, "text");
}
