/* The threads that share a launch's blocks.

   This file only starts and ends them. What they do is in device/workers.cpu.o, which is the same
   code that serves launches from Python: see Pumice's runtime/drivers/cpu/workers.ll. */

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

/* A compiled kernel. `share` tells it which blocks to run. */
typedef void pm_entry(const void *arguments, void *pool, void *share);

/* `%Mailbox` in workers.ll, which uses the first two members. */
typedef struct {
  _Alignas(PM_ALIGNMENT) uint64_t state;
  sem_t *alarm;
  sem_t semaphore;
  pthread_t thread;
  uint64_t part;
} pm_mailbox;

_Static_assert(sizeof(pm_mailbox) == PM_MAILBOX_BYTES, "the pool steps through the mailboxes");

/* `%Job` in workers.ll. */
typedef struct {
  pm_entry *entry;
  uint64_t grid[3], parts, chunk, slot_bytes;
  pm_mailbox *mailboxes;
} pm_job;

/* The first mailbox is the launching thread's, and is not used. */
typedef struct {
  pm_mailbox *mailboxes;
  size_t count;
} pm_workers;

/* The pool's symbols have the library's name in them, so that a program may link several. */
#define PM_PASTE(first, second) first##second
#define PM_JOIN(first, second) PM_PASTE(first, second)
#define PM_POOL(name) PM_JOIN(pumice_, PM_NAME(pool_##name))

#pragma GCC visibility push(hidden)
void PM_POOL(run)(const void *arguments, void *scratch, const pm_job *job, void *watch);
void PM_POOL(serve)(pm_mailbox *mailbox, uint64_t part);
void PM_POOL(dismiss)(pm_mailbox *mailbox);
#pragma GCC visibility pop

static void *pm_serve(void *given) {
  pm_mailbox *mailbox = given;
  PM_POOL(serve)(mailbox, mailbox->part);
  return NULL;
}

/* There are fewer than `wanted` if the system allows no more. */
static pm_status pm_workers_start(pm_workers *workers, size_t wanted) {
  workers->mailboxes = aligned_alloc(PM_ALIGNMENT, wanted * sizeof(pm_mailbox));
  if (!workers->mailboxes) return PM_NO_HOST_MEMORY;
  sigset_t all, before; /* The program's signals go to its own threads. */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (workers->count = 1; workers->count < wanted; workers->count++) {
    pm_mailbox *mailbox = &workers->mailboxes[workers->count];
    *mailbox = (pm_mailbox){.alarm = &mailbox->semaphore, .part = workers->count};
    sem_init(mailbox->alarm, 0, 0);
    if (pthread_create(&mailbox->thread, NULL, pm_serve, mailbox)) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return PM_OK;
}

static void pm_workers_stop(pm_workers *workers) {
  for (size_t part = 1; part < workers->count; part++) {
    pm_mailbox *mailbox = &workers->mailboxes[part];
    PM_POOL(dismiss)(mailbox);
    pthread_join(mailbox->thread, NULL);
    sem_destroy(mailbox->alarm);
  }
  free(workers->mailboxes);
}
