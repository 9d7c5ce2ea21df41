/* The parts of 64-bit bionic that ONNX Runtime uses, and that no jump to glibc can stand in for. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Android's libraries get this definition, and this file itself goes on calling glibc's. */
#define BIONIC(type, name) __attribute__((symver(#name "@LIBC"))) type bionic_##name

/*
 * Locks. glibc's are larger on arm64, and need a stricter alignment. So a lock of bionic's, which
 * starts out as zeros, only holds a pointer to one of glibc's, which is made on first use.
 */
typedef union {
  pthread_mutex_t mutex;
  pthread_cond_t condition;
} Lock;

static _Atomic(Lock *) *pointer_in(void *holder) {
  return (void *)((char *)holder + -(uintptr_t)holder % sizeof(Lock *));
}

static Lock *lock_of(void *holder) {
  Lock *known = atomic_load(pointer_in(holder));
  if (known) return known;
  Lock *made = calloc(1, sizeof(Lock));
  if (atomic_compare_exchange_strong(pointer_in(holder), &known, made)) return made;
  free(made);
  return known;
}

#define ON_LOCK(name, member) \
  BIONIC(int, name)(void *holder) { return name(&lock_of(holder)->member); }

ON_LOCK(pthread_mutex_lock, mutex)
ON_LOCK(pthread_mutex_trylock, mutex)
ON_LOCK(pthread_mutex_unlock, mutex)
ON_LOCK(pthread_cond_signal, condition)
ON_LOCK(pthread_cond_broadcast, condition)

BIONIC(int, pthread_mutex_init)(void *holder, const pthread_mutexattr_t *kind) {
  atomic_store(pointer_in(holder), NULL);
  return pthread_mutex_init(&lock_of(holder)->mutex, kind);
}

BIONIC(int, pthread_mutex_destroy)(void *holder) {
  free(atomic_exchange(pointer_in(holder), NULL));
  return 0;
}

/* A thread that has been woken may still be reading the condition, so it is never freed. */
BIONIC(int, pthread_cond_destroy)(void *holder) { return 0; }

BIONIC(int, pthread_cond_wait)(void *condition, void *mutex) {
  return pthread_cond_wait(&lock_of(condition)->condition, &lock_of(mutex)->mutex);
}

BIONIC(int, pthread_cond_timedwait)(void *condition, void *mutex, const struct timespec *deadline) {
  return pthread_cond_timedwait(&lock_of(condition)->condition, &lock_of(mutex)->mutex, deadline);
}

/* Threads. glibc's attributes do not fit in bionic's, and only the stack's size is ever set. */
typedef struct { size_t stack_bytes; } Wishes;

BIONIC(int, pthread_attr_setstacksize)(Wishes *wishes, size_t bytes) {
  wishes->stack_bytes = bytes;
  return 0;
}

BIONIC(int, pthread_attr_init)(Wishes *wishes) {
  *wishes = (Wishes){0};
  return 0;
}

BIONIC(int, pthread_attr_destroy)(Wishes *wishes) { return 0; }

BIONIC(int, pthread_create)(pthread_t *thread, Wishes *wishes, void *run(void *), void *given) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (wishes && wishes->stack_bytes) pthread_attr_setstacksize(&attributes, wishes->stack_bytes);
  int error = pthread_create(thread, &attributes, run, given);
  pthread_attr_destroy(&attributes);
  return error;
}

/* Signals. bionic's set is the kernel's, whereas glibc's is 16 times as large. */
typedef uint64_t Signals;

BIONIC(int, sigfillset)(Signals *set) {
  *set = UINT64_MAX;
  return 0;
}

BIONIC(int, pthread_sigmask)(int how, const Signals *set, Signals *earlier) {
  return syscall(SYS_rt_sigprocmask, how, set, earlier, sizeof(Signals)) == 0 ? 0 : errno;
}

/*
 * Streams. A file that is opened is glibc's, and so are the three variables. But code for old
 * versions of Android takes the address of an element of __sF, at which no FILE of glibc's fits.
 */
enum { STANDARD_STREAMS = 3, BIONIC_FILE_BYTES = 152 };
BIONIC(char, __sF)[STANDARD_STREAMS * BIONIC_FILE_BYTES];
BIONIC(FILE *, stdin);
BIONIC(FILE *, stdout);
BIONIC(FILE *, stderr);

__attribute__((constructor)) static void share_standard_streams(void) {
  bionic_stdin = stdin;
  bionic_stdout = stdout;
  bionic_stderr = stderr;
}

static FILE *usable(FILE *stream) {
  uintptr_t index = ((uintptr_t)stream - (uintptr_t)bionic___sF) / BIONIC_FILE_BYTES;
  return index < STANDARD_STREAMS ? (FILE *[]){stdin, stdout, stderr}[index] : stream;
}

#define ON_STREAM(name, parameters, ...) \
  BIONIC(long, name) parameters {        \
    stream = usable(stream);             \
    return name(__VA_ARGS__);            \
  }

ON_STREAM(fflush, (FILE *stream), stream)
ON_STREAM(fileno, (FILE *stream), stream)
ON_STREAM(fputc, (int byte, FILE *stream), byte, stream)
ON_STREAM(fputs, (char *text, FILE *stream), text, stream)
ON_STREAM(fwrite, (void *data, size_t size, size_t count, FILE *stream), data, size, count, stream)
ON_STREAM(vfprintf, (FILE *stream, char *format, va_list values), stream, format, values)

/* This is the body of a function that passes what follows its `format` on as `values`. */
#define WITH_VALUES(call) \
  { va_list values; va_start(values, format); int result = call; va_end(values); return result; }

BIONIC(int, fprintf)(FILE *stream, char *format, ...)
    WITH_VALUES(vfprintf(usable(stream), format, values))

/* Android's log, whose names have no version. It is printed from warnings up. */
enum { LOG_WARNING = 5 };

int __android_log_write(int priority, char *tag, char *text) {
  if (priority >= LOG_WARNING) warnx("%s: %s", tag, text);
  return 1;
}

int __android_log_vprint(int priority, char *tag, char *format, va_list values) {
  char line[4096]; /* Android cuts a line at about this length too. */
  vsnprintf(line, sizeof line, format, values);
  return __android_log_write(priority, tag, line);
}

int __android_log_print(int priority, char *tag, char *format, ...)
    WITH_VALUES(__android_log_vprint(priority, tag, format, values))

/* The device. It says that it has the lowest API level that the package allows, and no more. */
BIONIC(int, __system_property_get)(const char *name, char *value) {
  *value = '\0';
  if (strcmp(name, "ro.build.version.sdk") == 0) strcpy(value, "24");
  return strlen(value);
}

/* These are glibc's names by bionic's numbers. Any other, such as a cache's size, is unknown. */
static const int SYSCONF_NAMES[] = {
    [39] = _SC_PAGESIZE,         [40] = _SC_PAGE_SIZE,  [96] = _SC_NPROCESSORS_CONF,
    [97] = _SC_NPROCESSORS_ONLN, [98] = _SC_PHYS_PAGES, [99] = _SC_AVPHYS_PAGES,
};

BIONIC(long, sysconf)(unsigned number) {
  int name = number < sizeof SYSCONF_NAMES / sizeof(int) ? SYSCONF_NAMES[number] : 0;
  return name ? sysconf(name) : 0;
}
