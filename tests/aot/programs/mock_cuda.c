/* Stands in for libcuda.so.1, and ends the program at any misuse of the driver.

   Work is put off until a wait, so that a missing one shows. A launch runs no code. It prints what
   it was given, with the sizes of parameters that the CUBIN declares, and adds 1 to the byte that
   its first parameter points to. These variables steer it:

   MOCK_VERSION, MOCK_GPUS, MOCK_CAPABILITY   what it claims
   MOCK_FAIL    the number of the one call that runs out of memory
   MOCK_FAULT   launches that can fault do, at their first site
   MOCK_NO_CUBIN   it loads only PTX */

#include <elf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(fact) ((fact) ? (void)0 : (fprintf(stderr, "misuse: %s\n", #fact), abort()))
#define MAY_FAIL \
  if (++calls == setting("MOCK_FAIL", 0)) return 2
#define IN_CONTEXT MUST(depth == 1 && retained)
#define MOST 4096
#define MOST_SHARED 232448

typedef struct {
  const unsigned char *image;
  size_t bytes; /* 0 for PTX. */
  const char *symbol;
  unsigned shared;
} module;

typedef struct {
  enum { COPY, SET, TOUCH, FAULT } kind;
  void *to, *stream;
  const void *from;
  size_t n;
} command;

static struct {
  char *start;
  size_t bytes;
} blocks[MOST];
static command queue[MOST];
static int calls, retained, started, alive, queued, block_count;
static _Thread_local int depth;

static int setting(const char *name, int usual) {
  return getenv(name) ? atoi(getenv(name)) : usual;
}

/* From the start of its allocation, or -1. */
static long offset_of(uint64_t address, size_t bytes) {
  for (int n = 0; n < block_count; n++) {
    const uint64_t offset = address - (uintptr_t)blocks[n].start;
    if (blocks[n].start && offset < blocks[n].bytes) {
      MUST(offset + bytes <= blocks[n].bytes);
      return (long)offset;
    }
  }
  return -1;
}

static int put_off(command work) {
  IN_CONTEXT, MUST(queued < MOST);
  queue[queued++] = work;
  return 0;
}

int cuDriverGetVersion(int *version) { return *version = setting("MOCK_VERSION", 13000), 0; }

int cuGetErrorName(int code, const char **name) {
  return *name = code == 2 ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_NO_DEVICE", 0;
}

int cuInit(unsigned flags) { return started = !flags, setting("MOCK_GPUS", 1) ? 0 : 100; }

int cuDeviceGetCount(int *count) { return MUST(started), *count = setting("MOCK_GPUS", 1), 0; }

int cuDeviceGet(int *device, int index) { return *device = 70 + index, 0; }

int cuDeviceGetAttribute(int *answer, int question, int device) {
  const int capability = setting("MOCK_CAPABILITY", 80);
  if (question == 16) return *answer = 2, 0;
  MUST(device >= 70 && (question == 75 || question == 76 || question == 97));
  *answer = question == 75 ? capability / 10 : question == 76 ? capability % 10 : MOST_SHARED;
  return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  MAY_FAIL;
  return MUST(device >= 70), *context = &retained, retained++, 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) { return MUST(device >= 70 && retained--), 0; }

int cuCtxPushCurrent_v2(void *context) { return MUST(context == &retained && !depth++), 0; }

int cuCtxPopCurrent_v2(void **context) { return IN_CONTEXT, *context = &retained, depth--, 0; }

int cuModuleLoadDataEx(module **made, const void *image, unsigned count, int *keys, void **values) {
  IN_CONTEXT, MUST(count == 2 && keys[0] == 5 && keys[1] == 6 && values[1]);
  MAY_FAIL;
  if (getenv("MOCK_NO_CUBIN") && !memcmp(image, ELFMAG, SELFMAG)) return 209;
  *made = calloc(1, sizeof **made), (*made)->image = image, (*made)->shared = 48 << 10, alive++;
  if (memcmp(image, ELFMAG, SELFMAG)) return MUST(strstr(image, ".visible .entry")), 0;
  const Elf64_Ehdr *head = image;
  const size_t sections = head->e_shoff + head->e_shnum * head->e_shentsize;
  const size_t segments = head->e_phoff + head->e_phnum * head->e_phentsize;
  return (*made)->bytes = sections > segments ? sections : segments, 0;
}

int cuModuleUnload(module *code) { return IN_CONTEXT, free(code), alive--, 0; }

int cuModuleGetFunction(module **function, module *code, const char *symbol) {
  const size_t bytes = code->bytes ? code->bytes : strlen((const char *)code->image);
  IN_CONTEXT, MUST(memmem(code->image, bytes, symbol, strlen(symbol)));
  return code->symbol = symbol, *function = code, 0;
}

int cuFuncGetAttribute(int *answer, int question, module *function) {
  return MUST(question == 1 && function->symbol), *answer = 16, 0;
}

int cuFuncSetAttribute(module *function, int what, int value) {
  return MUST(what == 8 && value + 16 <= MOST_SHARED), function->shared = value, 0;
}

int cuMemAlloc_v2(void **address, size_t bytes) {
  IN_CONTEXT, MUST(bytes && block_count < MOST);
  MAY_FAIL;
  if (posix_memalign(address, 256, bytes)) return 2;
  blocks[block_count].start = memset(*address, 0xcd, bytes), blocks[block_count++].bytes = bytes;
  return alive++, 0;
}

int cuMemFree_v2(void *address) {
  int n = 0;
  while (blocks[n].start != address) MUST(++n < block_count);
  return IN_CONTEXT, MUST(!queued), free(address), blocks[n].start = NULL, alive--, 0;
}

int cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  return MUST(flags & 2), cuMemAlloc_v2(address, bytes);
}

int cuMemFreeHost(void *address) { return cuMemFree_v2(address); }

int cuMemcpyAsync(void *to, void *from, size_t bytes, void *stream) {
  MUST(offset_of((uintptr_t)to, bytes) >= 0 || offset_of((uintptr_t)from, bytes) >= 0);
  MAY_FAIL;
  return put_off((command){COPY, to, stream, from, bytes});
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream) {
  MUST(!value && offset_of((uintptr_t)to, bytes) >= 0);
  MAY_FAIL;
  return put_off((command){SET, to, stream, NULL, bytes});
}

int cuEventCreate(void ***event, unsigned flags) {
  IN_CONTEXT, MUST(flags == 2);
  MAY_FAIL;
  return *event = calloc(1, sizeof **event), alive++, 0;
}

int cuEventDestroy_v2(void **event) { return IN_CONTEXT, free(event), alive--, 0; }

int cuEventRecord(void **event, void *stream) { return IN_CONTEXT, *event = stream, 0; }

int cuStreamWaitEvent(void *stream, void **event, unsigned flags) {
  IN_CONTEXT, MUST(!flags);
  for (int n = 0; n < queued; n++) {
    if (queue[n].stream == *event) queue[n].stream = stream;
  }
  return 0;
}

int cuStreamSynchronize(void *stream) {
  IN_CONTEXT;
  for (command *work = queue; work < queue + queued; work++) {
    MUST(work->stream == stream);
    if (work->kind == COPY) memcpy(work->to, work->from, work->n);
    if (work->kind == SET) memset(work->to, 0, work->n);
    if (work->kind == TOUCH) ++*(char *)work->to;
    if (work->kind == FAULT) memcpy(work->to, (uint64_t[]){work->n, 0, 41, 42}, 32);
  }
  return queued = 0;
}

/* From the CUBIN's record EIATTR_KPARAM_INFO, or 0 if there is no such parameter. */
static size_t parameter_bytes(const module *code, unsigned number) {
  const unsigned char start[] = {4, 0x17, 12, 0, 0, 0, 0, 0, number, 0};
  const unsigned char *found = memmem(code->image, code->bytes, start, sizeof start);
  return found ? (found[14] | found[15] << 8) >> 2 : 0;
}

int cuLaunchKernel(module *code, unsigned x, unsigned y, unsigned z, unsigned width,
                   unsigned height, unsigned layers, unsigned shared, void *stream,
                   void **parameters, void **extra) {
  IN_CONTEXT, MUST(x && y && z && shared <= code->shared && !extra);
  MAY_FAIL;
  unsigned long sum = 0;
  for (size_t n = 0; n < code->bytes; n++) sum += code->image[n] * (n + 1);
  printf("%s %s=%lu grid=%u,%u,%u block=%u,%u,%u shared=%u stream=%lu", code->symbol,
         code->bytes ? "cubin" : "ptx", sum, x, y, z, width, height, layers, shared,
         (unsigned long)stream);
  size_t bytes;
  for (unsigned n = 0; (bytes = parameter_bytes(code, n)); n++) {
    uint64_t words[16] = {0};
    MUST(bytes <= sizeof words), memcpy(words, parameters[n], bytes);
    const long offset = offset_of(words[0], 1);
    if (bytes == 128) {
      printf(" map(%s)", (char *)words);
    } else if (bytes == 40) {
      MUST(offset == 0 && offset_of(words[1], 4) == 0 && offset_of(words[2], 4) > 0);
      printf(" report");
      if (getenv("MOCK_FAULT")) put_off((command){FAULT, (void *)words[0], stream, NULL, words[4]});
    } else {
      offset < 0 ? printf(" %zu:%lx", bytes, words[0]) : printf(" @%ld", offset);
      if (!n && offset >= 0) put_off((command){TOUCH, (void *)words[0], stream, NULL, 0});
    }
  }
  return puts(""), 0;
}

/* A map is the text of what it was made from. */
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, module *code, int threads,
                                                size_t shared) {
  IN_CONTEXT, MUST(threads > 0 && shared <= code->shared);
  return *blocks = 3, 0;
}

int cuLaunchCooperativeKernel(module *code, unsigned x, unsigned y, unsigned z, unsigned width,
                              unsigned height, unsigned layers, unsigned shared, void *stream,
                              void **parameters) {
  printf("cooperative ");
  return cuLaunchKernel(code, x, y, z, width, height, layers, shared, stream, parameters, NULL);
}

int cuTensorMapEncodeTiled(char *map, int type, uint32_t rank, void *address,
                           const uint64_t *lengths, const uint64_t *strides, const uint32_t *box,
                           const uint32_t *steps, int interleave, int swizzle, int promotion,
                           int fill) {
  IN_CONTEXT, MUST((uintptr_t)map % 128 == 0 && offset_of((uintptr_t)address, 1) % 16 == 0);
  MUST(rank == 2 && strides[0] % 16 == 0 && steps[0] == 1 && steps[1] == 1);
  MUST(!interleave && promotion == 2 && !fill);
  snprintf(map, 128, "type=%d,lengths=%lux%lu,stride=%lu,box=%ux%u,swizzle=%d", type, lengths[0],
           lengths[1], strides[0], box[0], box[1], swizzle);
  return 0;
}

__attribute__((destructor)) static void check_the_end(void) {
  MUST(!alive && !retained && !depth);
  if (setting("MOCK_FAIL", 0) > calls) puts("no call failed");
}
