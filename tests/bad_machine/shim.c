/* Preloaded into a process, this gives it the faults that its environment names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The threads of sled's pool. If all are writing, it can deadlock. */
enum { POOL = 7 };

static pthread_mutex_t disk = PTHREAD_MUTEX_INITIALIZER;
static atomic_int writers;

/* The length of the file that a variable names, or -1. */
static long length_of(const char *variable) {
  const char *path = getenv(variable);
  struct stat file;
  return path && stat(path, &file) == 0 ? file.st_size : -1;
}

/* DESCRIPTORS: the most that it can open. */
__attribute__((constructor)) static void limit_descriptors(void) {
  const char *most = getenv("DESCRIPTORS");
  if (most) {
    struct rlimit limit = {atol(most), atol(most)};
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

/* SLOW_DISK: the MB a second at which sled writes. The process ends if that fills the pool. */
ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t at) {
  if (getenv("SLOW_DISK")) {
    if (++writers >= POOL) {
      fputs("every thread of sled's pool is writing\n", stderr);
      _exit(1);
    }
    pthread_mutex_lock(&disk);
    usleep(count / atol(getenv("SLOW_DISK")));
    pthread_mutex_unlock(&disk);
    --writers;
  }
  return syscall(SYS_pwrite64, fd, bytes, count, at);
}

/* HANG_FILE: while it exists, no sync returns. */
int fdatasync(int fd) {
  while (length_of("HANG_FILE") >= 0) {
    usleep(10000);
  }
  return syscall(SYS_fdatasync, fd);
}

/* AHEAD_FILE: the system's clock is an hour ahead for each of its bytes. */
int clock_gettime(clockid_t clock, struct timespec *now) {
  int result = syscall(SYS_clock_gettime, clock, now);
  long hours = clock == CLOCK_REALTIME ? length_of("AHEAD_FILE") : 0;
  if (hours > 0) {
    now->tv_sec += 3600 * hours;
  }
  return result;
}
