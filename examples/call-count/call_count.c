/* A plug-in that counts each thread's calls, and finds how deep they go. */

#include <stdlib.h>
#include <string.h>

#include "jpi_plugin.h"

struct depths {
    int64_t now, deepest;
};

static void *create(const JpiHost *host, const JpiOption *options, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(options[i].key, "threads") == 0) {
            host->add_criterion(host, JPI_CRITERION_THREAD, options[i].value);
        } else {
            host->fail(host, "its only option is threads=PATTERN");
        }
    }
    host->declare(host, JPI_CALLS);
    /* The other callbacks get this back. Ours need nothing but the host. */
    return (void *)host;
}

/* Two batches of one thread never overlap, so its state needs no lock. */
static void on_batch(void *plugin, JpiThread *thread, const JpiStep *steps, size_t count) {
    const JpiHost *host = plugin;
    if (!thread->state && !(thread->state = calloc(1, sizeof(struct depths)))) {
        host->fail(host, "out of memory");
        return;
    }
    struct depths *depths = thread->state;
    int64_t calls = 0, deepest_before = depths->deepest;
    for (size_t i = 0; i < count; i++) {
        bool is_entry = steps[i].kind == JPI_STEP_ENTRY;
        calls += is_entry;
        depths->now += is_entry ? 1 : -1;
        if (depths->now > depths->deepest) {
            depths->deepest = depths->now;
        }
    }
    /* Reports add records up, so each holds only what is new. */
    host->record(host, thread->name, "calls", calls);
    if (depths->deepest > deepest_before) {
        host->record(host, thread->name, "depth", depths->deepest - deepest_before);
    }
}

static void drop_state(void *plugin, void *state) {
    (void)plugin;
    free(state);
}

const JpiPlugin *jpi_plugin(void) {
    static const JpiPlugin plugin = {
        .abi_version = JPI_ABI_VERSION,
        .create = create,
        .on_batch = on_batch,
        .drop_state = drop_state,
    };
    return &plugin;
}
