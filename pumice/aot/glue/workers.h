/* The threads that share a launch's blocks.

   A grid is cut into a part for each thread, so that a thread meets the same data at each launch.
   The launching thread is the first. Each takes chunks from the front of its part, and then of the
   others. A launcher withdraws the offers that were not taken up, so it never waits for a worker
   that is slow to wake. */

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* Compiled code runs the blocks from `first` to before `last`, and then asks `more` for others. */
typedef struct pm_share {
  uint64_t grid[3], first, last;
  bool (*more)(struct pm_share *);
  bool (*must_stop)(struct pm_share *); /* Null: signals are the program's own affair. */
} pm_share;

typedef void pm_entry(const void *arguments, void *pool, pm_share *share);

typedef struct {
  pm_entry *entry;
  const void *arguments;
  uint64_t grid[3], chunk;
  size_t parts, pool_bytes;
  unsigned char *pools;
} pm_job;

enum { PM_SPINNING, PM_ASLEEP, PM_OFFERED, PM_WORKING, PM_DISMISSED };

/* What different threads write lies in different cache lines. */
typedef struct {
  _Alignas(PM_ALIGNMENT) pm_share share;
  struct pm_workers *all;
  size_t part, emptied;
  pthread_t thread;
  _Alignas(PM_ALIGNMENT) _Atomic uint64_t next;
  uint64_t end;
  _Alignas(PM_ALIGNMENT) atomic_int state;
  sem_t alarm;
} pm_worker;

typedef struct pm_workers {
  pm_worker *each;
  size_t count;
  pm_job job;
} pm_workers;

#define PM_SPINS 4000 /* Some 0.1 ms, after which a thread that has nothing to do sleeps. */

static void pm_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static bool pm_change(pm_worker *worker, int from, int to) {
  return atomic_compare_exchange_strong(&worker->state, &from, to);
}

static void pm_tell(pm_worker *worker, int state) {
  if (atomic_exchange(&worker->state, state) == PM_ASLEEP) sem_post(&worker->alarm);
}

static bool pm_more(pm_share *share) {
  pm_worker *worker = (pm_worker *)share;
  const pm_job *job = &worker->all->job;
  for (; worker->emptied < job->parts; worker->emptied++) {
    pm_worker *owner = &worker->all->each[(worker->part + worker->emptied) % job->parts];
    share->first = atomic_fetch_add_explicit(&owner->next, job->chunk, memory_order_relaxed);
    if (share->first < owner->end) {
      share->last = PM_MIN(share->first + job->chunk, owner->end);
      return true;
    }
  }
  return false;
}

static void pm_take_part(pm_worker *worker) {
  const pm_job *job = &worker->all->job;
  worker->share = (pm_share){.grid = {job->grid[0], job->grid[1], job->grid[2]}, .more = pm_more};
  worker->emptied = 0;
  if (pm_more(&worker->share)) {
    job->entry(job->arguments, job->pools + worker->part * job->pool_bytes, &worker->share);
  }
}

static void *pm_serve(void *given) {
  pm_worker *worker = given;
  for (int spins = 0;; spins++) {
    const int state = atomic_load(&worker->state);
    if (state == PM_DISMISSED) return NULL;
    if (state == PM_OFFERED && pm_change(worker, PM_OFFERED, PM_WORKING)) {
      pm_take_part(worker);
      atomic_store(&worker->state, PM_SPINNING);
      spins = 0;
    } else if (spins >= PM_SPINS && pm_change(worker, PM_SPINNING, PM_ASLEEP)) {
      while (sem_wait(&worker->alarm)) continue;
      spins = 0;
    }
    pm_pause();
  }
}

/* There are fewer than `wanted` if the system allows no more. */
static pm_status pm_workers_start(pm_workers *workers, size_t wanted) {
  workers->each = aligned_alloc(PM_ALIGNMENT, wanted * sizeof(pm_worker));
  if (!workers->each) return PM_NO_HOST_MEMORY;
  memset(workers->each, 0, wanted * sizeof(pm_worker));
  sigset_t all, before; /* The program's signals go to its own threads. */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; workers->count < wanted; workers->count++) {
    pm_worker *worker = &workers->each[workers->count];
    worker->all = workers, worker->part = workers->count;
    sem_init(&worker->alarm, 0, 0);
    if (worker->part && pthread_create(&worker->thread, NULL, pm_serve, worker)) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return PM_OK;
}

static void pm_workers_stop(pm_workers *workers) {
  for (size_t part = 1; part < workers->count; part++) {
    pm_tell(&workers->each[part], PM_DISMISSED);
    pthread_join(workers->each[part].thread, NULL);
  }
  for (size_t part = 0; part < workers->count; part++) sem_destroy(&workers->each[part].alarm);
  free(workers->each);
}

static void pm_workers_run(pm_workers *workers, const pm_job *job) {
  const uint64_t blocks = job->grid[0] * job->grid[1] * job->grid[2];
  workers->job = *job;
  for (uint64_t part = 0, start = 0; part < job->parts; part++) {
    atomic_store_explicit(&workers->each[part].next, start, memory_order_relaxed);
    workers->each[part].end = start += (blocks - start) / (job->parts - part);
  }
  for (size_t part = 1; part < job->parts; part++) pm_tell(&workers->each[part], PM_OFFERED);
  pm_take_part(&workers->each[0]);
  for (size_t part = 1; part < job->parts; part++) {
    pm_worker *worker = &workers->each[part];
    pm_change(worker, PM_OFFERED, PM_SPINNING);
    for (uint64_t spins = 0; atomic_load(&worker->state) == PM_WORKING; spins++) {
      if (spins >= PM_SPINS) nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
      pm_pause();
    }
  }
}
