/* The parts of 64-bit bionic that ONNX Runtime uses, and that glibc lacks or lays out otherwise. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Android's libraries get this definition, and this file itself goes on calling glibc's. */
#define BIONIC(type, name) __attribute__((symver(#name "@LIBC"))) type bionic_##name

/* Old code finds the three standard streams in an array of bionic's own structures. */
typedef struct { char opaque[152]; } Stream;
BIONIC(Stream, __sF)[3];
BIONIC(Stream *, stdin) = &bionic___sF[0];
BIONIC(Stream *, stdout) = &bionic___sF[1];
BIONIC(Stream *, stderr) = &bionic___sF[2];

static FILE *glibc(Stream *stream) {
  FILE *standard[] = {stdin, stdout, stderr};
  for (int number = 0; number < 3; number++) {
    if (stream == &bionic___sF[number]) return standard[number];
  }
  return (FILE *)stream;
}

BIONIC(int, fflush)(Stream *stream) { return fflush(glibc(stream)); }
BIONIC(int, fileno)(Stream *stream) { return fileno(glibc(stream)); }
BIONIC(int, fputc)(int byte, Stream *stream) { return fputc(byte, glibc(stream)); }
BIONIC(int, fputs)(const char *text, Stream *stream) { return fputs(text, glibc(stream)); }

BIONIC(size_t, fwrite)(const void *items, size_t size, size_t count, Stream *stream) {
  return fwrite(items, size, count, glibc(stream));
}

BIONIC(int, vfprintf)(Stream *stream, const char *format, va_list values) {
  return vfprintf(glibc(stream), format, values);
}

BIONIC(int, fprintf)(Stream *stream, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int written = bionic_vfprintf(stream, format, values);
  va_end(values);
  return written;
}

/* Android's log goes to stderr, from warnings up. These names have no version. */
enum { LOG_WARNING = 5 };

int __android_log_vprint(int priority, const char *tag, const char *format, va_list values) {
  if (priority >= LOG_WARNING) {
    fprintf(stderr, "%s: ", tag);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
  }
  return 1;
}

int __android_log_print(int priority, const char *tag, const char *format, ...) {
  va_list values;
  va_start(values, format);
  int result = __android_log_vprint(priority, tag, format, values);
  va_end(values);
  return result;
}

int __android_log_write(int priority, const char *tag, const char *text) {
  return __android_log_print(priority, tag, "%s", text);
}

BIONIC(void, android_set_abort_message)(const char *text) { fprintf(stderr, "%s\n", text); }

/* glibc has these under other names, or not at all. */
BIONIC(int *, __errno)(void) { return &errno; }
BIONIC(size_t, __strlen_chk)(const char *text, size_t room) { return strlen(text); }
BIONIC(void, __FD_SET_chk)(int file, fd_set *set, size_t room) { FD_SET(file, set); }
BIONIC(int, __FD_ISSET_chk)(int file, fd_set *set, size_t room) { return FD_ISSET(file, set); }

BIONIC(char *, __gnu_strerror_r)(int error, char *text, size_t room) {
  return strerror_r(error, text, room);
}

BIONIC(int, strerror_r)(int error, char *text, size_t room) {
  return snprintf(text, room, "%s", strerror(error)) < room ? 0 : ERANGE;
}

/* The only property is the API level. */
BIONIC(int, __system_property_get)(const char *name, char *value) {
  return strlen(strcpy(value, strcmp(name, "ro.build.version.sdk") == 0 ? "24" : ""));
}

/* The names have other numbers. Any other, such as a cache's size, is 0 as on most phones. */
BIONIC(long, sysconf)(int name) {
  static const int names[][2] = {
      {39, _SC_PAGESIZE},         {40, _SC_PAGESIZE},   {96, _SC_NPROCESSORS_CONF},
      {97, _SC_NPROCESSORS_ONLN}, {98, _SC_PHYS_PAGES}, {99, _SC_AVPHYS_PAGES},
  };
  for (int row = 0; row < sizeof names / sizeof *names; row++) {
    if (names[row][0] == name) return sysconf(names[row][1]);
  }
  return 0;
}

/* A set of signals is one word, which glibc would overrun. Threads keep the JVM's mask. */
BIONIC(int, sigfillset)(unsigned long *set) {
  *set = ULONG_MAX;
  return 0;
}

BIONIC(int, pthread_sigmask)(int how, const unsigned long *set, unsigned long *earlier) {
  if (earlier) *earlier = 0;
  return 0;
}

/* A thread's attributes are smaller too, so every thread gets the default ones. */
BIONIC(int, pthread_attr_init)(void *attributes) { return 0; }
BIONIC(int, pthread_attr_setstacksize)(void *attributes, size_t bytes) { return 0; }
BIONIC(int, pthread_attr_destroy)(void *attributes) { return 0; }

BIONIC(int, pthread_create)(pthread_t *thread, void *attributes, void *run(void *), void *given) {
  return pthread_create(thread, NULL, run, given);
}

/* A mutex has 40 bytes. On arm64 glibc's has 48, but only its initializer touches the last 8. */
BIONIC(int, pthread_mutex_init)(void *mutex, const pthread_mutexattr_t *attributes) {
  pthread_mutex_t whole;
  int error = pthread_mutex_init(&whole, attributes);
  memcpy(mutex, &whole, 40);
  return error;
}

/*
 * A condition variable is aligned to only 4 bytes, on which glibc's atomics fault on arm64. So here
 * it is a count of its signals, and a waiter sleeps until that changes.
 */
static int notify(atomic_uint *signals, int waiters) {
  atomic_fetch_add(signals, 1);
  syscall(SYS_futex, signals, FUTEX_WAKE_PRIVATE, waiters);
  return 0;
}

BIONIC(int, pthread_cond_signal)(atomic_uint *signals) { return notify(signals, 1); }
BIONIC(int, pthread_cond_broadcast)(atomic_uint *signals) { return notify(signals, INT_MAX); }
BIONIC(int, pthread_cond_destroy)(atomic_uint *signals) { return 0; }

BIONIC(int, pthread_cond_timedwait)(atomic_uint *signals, void *mutex, struct timespec *deadline) {
  unsigned before = atomic_load(signals);
  pthread_mutex_unlock(mutex);
  long result = syscall(SYS_futex, signals, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME,
                        before, deadline, NULL, FUTEX_BITSET_MATCH_ANY);
  int error = result != 0 && errno == ETIMEDOUT ? ETIMEDOUT : 0;
  pthread_mutex_lock(mutex);
  return error;
}

BIONIC(int, pthread_cond_wait)(atomic_uint *signals, void *mutex) {
  return bionic_pthread_cond_timedwait(signals, mutex, NULL);
}
