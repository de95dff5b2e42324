/* The usual way to follow each object with JVMTI: SetTag, and a callback for ObjectFree. */
#include <jvmti.h>

static jvmtiEnv *jvmti;
static jlong last_tag, freed;

static void JNICALL on_free(jvmtiEnv *env, jlong tag) {
    freed++;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jvmtiCapabilities capabilities = {.can_tag_objects = 1, .can_generate_object_free_events = 1};
    jvmtiEventCallbacks callbacks = {.ObjectFree = on_free};
    return (*vm)->GetEnv(vm, (void **) &jvmti, JVMTI_VERSION_1_2)
        || (*jvmti)->AddCapabilities(jvmti, &capabilities)
        || (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks)
        || (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_OBJECT_FREE, NULL);
}

JNIEXPORT void JNICALL Java_Allocate_tag(JNIEnv *env, jclass allocate, jobject object) {
    (*jvmti)->SetTag(jvmti, object, ++last_tag);
}

JNIEXPORT jlong JNICALL Java_Allocate_freed(JNIEnv *env, jclass allocate) {
    return freed;
}
