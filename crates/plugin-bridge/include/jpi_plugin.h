/* The C ABI of jpi's plug-ins. Generated from plugin-bridge's src/abi.rs; do not edit. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * It rises with any change to a structure or to a meaning. The agent loads only plug-ins of its own version.
 */
#define JPI_ABI_VERSION 1

/**
 * Entries and exits, in batches.
 */
#define JPI_CALLS (1 << 0)

/**
 * The time of each entry and exit.
 */
#define JPI_CALL_TIMES (1 << 1)

/**
 * The objects and arrays that included methods make with `new`, in batches.
 */
#define JPI_ALLOCATIONS (1 << 2)

#define JPI_THREAD_START (1 << 3)

#define JPI_THREAD_END (1 << 4)

#define JPI_MONITOR_CONTENDED_ENTER (1 << 5)

#define JPI_MONITOR_CONTENDED_ENTERED (1 << 6)

#define JPI_MONITOR_WAIT (1 << 7)

#define JPI_MONITOR_WAITED (1 << 8)

#define JPI_CLASS_LOAD (1 << 9)

#define JPI_CLASS_PREPARE (1 << 10)

/**
 * Delivered up to a second late, since nothing is safe to do while the world is stopped. So is the next.
 */
#define JPI_GC_START (1 << 11)

#define JPI_GC_FINISH (1 << 12)

#define JPI_STEP_ENTRY 0

#define JPI_STEP_EXIT 1

/**
 * An exit by an exception.
 */
#define JPI_STEP_THROW 2

#define JPI_STEP_ALLOCATION 3

#define JPI_STAGE_START 0

/**
 * Record what is new since the last snapshot.
 */
#define JPI_STAGE_SNAPSHOT 1

/**
 * About once a second.
 */
#define JPI_STAGE_FLUSH 2

#define JPI_STAGE_PAUSE 3

#define JPI_STAGE_RESUME 4

/**
 * Record the rest. Another session may start later.
 */
#define JPI_STAGE_STOP 5

/**
 * A package, a class or CLASS#METHOD, with * as a wildcard.
 */
#define JPI_CRITERION_INCLUDE 0

#define JPI_CRITERION_EXCLUDE 1

/**
 * A thread's name, with * as a wildcard.
 */
#define JPI_CRITERION_THREAD 2

typedef struct JpiMethod {
  uint32_t class_id;
  /**
   * As Class.getName gives it.
   */
  const char *class_name;
  const char *name;
  const char *signature;
  /**
   * 0 if unknown.
   */
  uint32_t first_line;
  uint32_t last_line;
  bool is_static;
} JpiMethod;

typedef struct JpiClass {
  const char *name;
  /**
   * Empty unless the class has probes.
   */
  const char *source_file;
} JpiClass;

/**
 * Calls that carry the same thread never overlap, and come in the order of its events.
 */
typedef struct JpiThread {
  /**
   * What Thread.getId returns.
   */
  int64_t id;
  const char *name;
  const char *group;
  bool is_virtual;
  /**
   * The plug-in's own, null at first. Once the thread has ended it goes to `drop_state`.
   */
  void *state;
} JpiThread;

typedef struct JpiEvent {
  /**
   * One of JPI_THREAD_START to JPI_GC_FINISH.
   */
  uint32_t kind;
  /**
   * The class that is loaded or prepared.
   */
  uint32_t class_id;
  /**
   * Since 1970.
   */
  int64_t time_ns;
  /**
   * For JPI_MONITOR_WAIT the timeout in milliseconds; for JPI_MONITOR_WAITED 1 if it timed out.
   */
  int64_t value;
  /**
   * The calling thread. Null for a collection.
   */
  struct JpiThread *thread;
  /**
   * The agent's own.
   */
  const void *context;
} JpiEvent;

typedef struct JpiObject {
  uint32_t class_id;
  int64_t bytes;
} JpiObject;

typedef struct JpiFrame {
  const char *class_name;
  const char *method_name;
  const char *signature;
  /**
   * 0 if unknown.
   */
  uint32_t line;
} JpiFrame;

/**
 * What the agent does for one plug-in. It lasts as long as the process, and any thread may call it. Text is UTF-8.
 */
typedef struct JpiHost {
  /**
   * The agent's own.
   */
  const void *context;
  /**
   * Only in `create`: asks for groups of events, as a sum of JPI_CALLS and the like.
   */
  void (*declare)(const struct JpiHost *host, uint32_t events);
  /**
   * Only in `create`: narrows what the session's filters include. `kind` is a JPI_CRITERION_ constant.
   */
  void (*add_criterion)(const struct JpiHost *host, uint32_t kind, const char *pattern);
  /**
   * Turns declared groups off, and on again. They start on.
   */
  void (*set_enabled)(const struct JpiHost *host, uint32_t events, bool enabled);
  /**
   * Null for an unknown id. The answer lasts as long as the process, as does the next one's.
   */
  const struct JpiMethod *(*method_details)(const struct JpiHost *host, uint32_t method_id);
  const struct JpiClass *(*class_details)(const struct JpiHost *host, uint32_t class_id);
  /**
   * Only in `on_event`: describes the event's monitor, and returns false if it has none.
   */
  bool (*object_details)(const struct JpiEvent *event, struct JpiObject *out);
  /**
   * Only in `on_event`: writes up to `most` frames, innermost first, and returns how many. Their text lasts until
   * `on_event` returns.
   */
  size_t (*stack)(const struct JpiEvent *event, struct JpiFrame *out, size_t most);
  /**
   * Writes a record to the trace. Reports add up the values of one subject and figure, and show a figure whose name
   * ends in `_ns` as a time, or in `bytes` as a size.
   */
  void (*record)(const struct JpiHost *host, const char *subject, const char *figure, int64_t value);
  /**
   * Writes a line that every report of the trace shows.
   */
  void (*note)(const struct JpiHost *host, const char *text);
  /**
   * In `create`, refuses to start. Later, turns the plug-in off for good. Either way the user is told why.
   */
  void (*fail)(const struct JpiHost *host, const char *reason);
  /**
   * The clock of all events.
   */
  int64_t (*now_ns)(const struct JpiHost *host);
} JpiHost;

typedef struct JpiOption {
  const char *key;
  const char *value;
} JpiOption;

/**
 * Within a thread, each entry has its exit, and they nest.
 */
typedef struct JpiStep {
  /**
   * A JPI_STEP_ constant.
   */
  uint32_t kind;
  /**
   * The method that is entered or left, or that allocates.
   */
  uint32_t method_id;
  /**
   * An allocation's class.
   */
  uint32_t class_id;
  /**
   * An allocation's bytes. Otherwise the time in nanoseconds since 1970, or 0 without JPI_CALL_TIMES.
   */
  int64_t value;
} JpiStep;

/**
 * What a library's `jpi_plugin` function returns. Any callback may be null. Events and batches come from many threads
 * at once; the arguments of a callback last until it returns.
 */
typedef struct JpiPlugin {
  /**
   * JPI_ABI_VERSION. It is the first field in every version.
   */
  uint32_t abi_version;
  /**
   * Returns the `plugin` that the others get. It is never destroyed.
   */
  void *(*create)(const struct JpiHost *host, const struct JpiOption *options, size_t count);
  /**
   * `stage` is a JPI_STAGE_ constant. Stages and commands come one at a time.
   */
  void (*on_stage)(void *plugin, uint32_t stage);
  /**
   * Returns whether it knows the client's command.
   */
  bool (*on_command)(void *plugin, const char *text);
  void (*on_event)(void *plugin, const struct JpiEvent *event);
  /**
   * It may run on another thread than `thread`.
   */
  void (*on_batch)(void *plugin, struct JpiThread *thread, const struct JpiStep *steps, size_t count);
  void (*drop_state)(void *plugin, void *state);
} JpiPlugin;

/* The one function that a plug-in exports. */
#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("default"))) const JpiPlugin *jpi_plugin(void);
