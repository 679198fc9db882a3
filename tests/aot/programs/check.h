/* A program of scenarios. Each has a context of its own, and is named on the command line. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

#define CHECK(fact)                                                                       \
  do {                                                                                    \
    if (fact) break;                                                                      \
    fprintf(stderr, "line %d: not so: %s\n%s\n", __LINE__, #fact, kernels_message());     \
    _Exit(1);                                                                             \
  } while (0)
#define OK(call) CHECK((call) == KERNELS_OK)
#define FAILS(call, status, text) \
  CHECK((call) == KERNELS_##status && strstr(kernels_message(), text))

static kernels_context *context;
static int scenario_count;
static struct {
  const char *name;
  void (*run)(void);
} scenarios[64];

#define SCENARIO(title)                                        \
  static void title(void);                                     \
  __attribute__((constructor)) static void add_##title(void) { \
    scenarios[scenario_count].name = #title;                   \
    scenarios[scenario_count++].run = title;                   \
  }                                                            \
  static void title(void)

static inline kernels_buffer resident(const void *from, size_t bytes) {
  kernels_buffer made;
  OK(kernels_allocate(context, bytes, &made));
  OK(kernels_upload(context, made, from, bytes));
  return made;
}

int main(int count, char **words) {
  int n = 0;
  CHECK(count == 2);
  while (strcmp(scenarios[n].name, words[1])) CHECK(++n < scenario_count);
  OK(kernels_open(&context, 0));
  scenarios[n].run();
  OK(kernels_close(context));
  puts("done");
}
