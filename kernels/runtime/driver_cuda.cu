/* The driver layer on the CUDA runtime. */
#include "runtime/driver.h"
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The runtime cannot make a device current and then restore "none", so that is left to the
 * driver's context stack. Its functions are looked up, because libcuda may not be installed. */
static struct {
  CUresult (*get_current)(CUcontext *);
  CUresult (*set_current)(CUcontext);
  CUresult (*push)(CUcontext);
  CUresult (*pop)(CUcontext *);
} contexts;

static void *find_function(const char *name) {
  void *function = NULL;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, NULL);
#else
  cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  return function;
}

static void find_context_functions(void) {
  contexts.get_current = (CUresult(*)(CUcontext *))find_function("cuCtxGetCurrent");
  contexts.set_current = (CUresult(*)(CUcontext))find_function("cuCtxSetCurrent");
  contexts.push = (CUresult(*)(CUcontext))find_function("cuCtxPushCurrent");
  contexts.pop = (CUresult(*)(CUcontext *))find_function("cuCtxPopCurrent");
}

/* Also clears the runtime's last error, which CUB would otherwise take for its own. */
static lam_fault fault_of(cudaError_t code) {
  if (code == cudaSuccess)
    return NULL;
  cudaGetLastError();
  return cudaGetErrorString(code);
}

lam_fault lam_driver_count(int32_t *count) {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0)
    return "the NVIDIA driver is not installed";
  return fault_of(cudaGetDeviceCount(count));
}

lam_fault lam_driver_describe(int32_t index, lam_device_info *info) {
  cudaDeviceProp properties;
  cudaError_t code = cudaGetDeviceProperties(&properties, index);
  if (code != cudaSuccess)
    return fault_of(code);
  snprintf(info->name, sizeof info->name, "%s", properties.name);
  info->memory_bytes = (int64_t)properties.totalGlobalMem;
  info->compute_major = properties.major;
  info->compute_minor = properties.minor;
  info->multiprocessors = properties.multiProcessorCount;
  return NULL;
}

lam_fault lam_driver_open(int32_t index, lam_driver_device *device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_context_functions);
  if (!contexts.get_current || !contexts.set_current || !contexts.push || !contexts.pop)
    return "the NVIDIA driver is too old";
  CUcontext before = NULL;
  CUcontext primary = NULL;
  int x = 0;
  int y = 0;
  int reaches = 0;
  contexts.get_current(&before);
  cudaError_t code = cudaSetDevice(index);
  if (code == cudaSuccess)
    code = cudaFree(NULL);
  if (code == cudaSuccess)
    code = cudaDeviceGetAttribute(&x, cudaDevAttrMaxGridDimX, index);
  if (code == cudaSuccess)
    code = cudaDeviceGetAttribute(&y, cudaDevAttrMaxGridDimY, index);
  if (code == cudaSuccess)
    code = cudaDeviceGetAttribute(&reaches, cudaDevAttrCanUseHostPointerForRegisteredMem, index);
  contexts.get_current(&primary);
  contexts.set_current(before);
  *device = lam_driver_device{primary, x, y, reaches != 0};
  return fault_of(code);
}

void lam_driver_enter(const lam_driver_device *device) {
  contexts.push((CUcontext)device->context);
}

void lam_driver_leave(void) {
  CUcontext ours;
  contexts.pop(&ours);
}

int64_t lam_driver_free_bytes(void) {
  size_t available = 0;
  size_t total = 0;
  return fault_of(cudaMemGetInfo(&available, &total)) ? 0 : (int64_t)available;
}

void *lam_driver_allocate(size_t size) {
  void *memory = NULL;
  return fault_of(cudaMalloc(&memory, size)) ? NULL : memory;
}

void lam_driver_free(void *memory) {
  fault_of(cudaFree(memory));
}

/* Huge pages are pinned several times as fast as the small ones that CUDA would allocate. */
void *lam_driver_pin(size_t size) {
  const size_t huge_page = 2 * LAM_MIB;
  void *memory = NULL;
  if (posix_memalign(&memory, size >= huge_page ? huge_page : (size_t)getpagesize(), size) != 0)
    return NULL;
  if (size >= huge_page)
    madvise(memory, size, MADV_HUGEPAGE);
  if (!fault_of(cudaHostRegister(memset(memory, 0, size), size, cudaHostRegisterMapped)))
    return memory;
  free(memory);
  return NULL;
}

void lam_driver_unpin(void *memory) {
  fault_of(cudaHostUnregister(memory));
  free(memory);
}

lam_fault lam_driver_queue_create(lam_driver_queue **queue) {
  cudaStream_t stream = NULL;
  cudaError_t code = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  *queue = (lam_driver_queue *)stream;
  return fault_of(code);
}

void lam_driver_queue_destroy(lam_driver_queue *queue) {
  fault_of(cudaStreamDestroy((cudaStream_t)queue));
}

lam_fault lam_driver_queue_wait(lam_driver_queue *queue) {
  return fault_of(cudaStreamSynchronize((cudaStream_t)queue));
}

lam_fault lam_driver_wait_all(void) {
  return fault_of(cudaDeviceSynchronize());
}

lam_fault lam_driver_event_create(lam_driver_event **result) {
  cudaEvent_t event = NULL;
  cudaError_t code = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  *result = (lam_driver_event *)event;
  return fault_of(code);
}

void lam_driver_event_destroy(lam_driver_event *event) {
  fault_of(cudaEventDestroy((cudaEvent_t)event));
}

lam_fault lam_driver_event_record(lam_driver_event *event, lam_driver_queue *queue) {
  return fault_of(cudaEventRecord((cudaEvent_t)event, (cudaStream_t)queue));
}

bool lam_driver_event_fired(lam_driver_event *event) {
  return !fault_of(cudaEventQuery((cudaEvent_t)event));
}

lam_fault lam_driver_event_wait(lam_driver_event *event) {
  return fault_of(cudaEventSynchronize((cudaEvent_t)event));
}

lam_fault lam_driver_copy(lam_driver_queue *queue, void *to, const void *from, size_t size) {
  return fault_of(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, (cudaStream_t)queue));
}

enum { MOVE_THREADS = 256, MOST_MOVE_BLOCKS = 1024 };

/* Copies, or without a source fills with `byte`. */
static __global__ void move_bytes(uint8_t *to, const uint8_t *from, uint8_t byte, size_t size) {
  size_t first = (size_t)blockIdx.x * blockDim.x + threadIdx.x,
         step = (size_t)gridDim.x * blockDim.x;
  size_t vectors = ((uintptr_t)to | (uintptr_t)from) % sizeof(uint4) ? 0 : size / sizeof(uint4);
  uint32_t word = byte * 0x01010101U;
  for (size_t i = first; i < vectors; i += step)
    ((uint4 *)to)[i] = from ? ((const uint4 *)from)[i] : make_uint4(word, word, word, word);
  for (size_t i = vectors * sizeof(uint4) + first; i < size; i += step)
    to[i] = from ? from[i] : byte;
}

static lam_fault launch_move(lam_driver_queue *queue, void *to, const void *from, uint8_t byte,
                             size_t size) {
  void *arguments[] = {&to, &from, &byte, &size};
  dim3 blocks((unsigned)lam_min(size / sizeof(uint4) / MOVE_THREADS + 1, MOST_MOVE_BLOCKS));
  return fault_of(cudaLaunchKernel((const void *)move_bytes, blocks, dim3(MOVE_THREADS), arguments,
                                   0, (cudaStream_t)queue));
}

lam_fault lam_driver_copy_table(lam_driver_queue *queue, void *to, const void *from, size_t size) {
  return launch_move(queue, to, from, 0, size);
}

lam_fault lam_driver_fill(lam_driver_queue *queue, void *device, uint8_t byte, size_t size) {
  return launch_move(queue, device, NULL, byte, size);
}

lam_fault lam_driver_launch(lam_driver_queue *queue, const lam_kernel_call *call) {
  void *arguments[] = {(void *)call->arguments};
  dim3 blocks((unsigned)call->grid.x, (unsigned)call->grid.y);
  dim3 threads((unsigned)call->grid.threads);
  return fault_of(cudaLaunchKernel((const void *)call->kernel, blocks, threads, arguments, 0,
                                   (cudaStream_t)queue));
}

void lam_trace_push(const char *name) {
  nvtxRangePushA(name);
}

void lam_trace_pop(void) {
  nvtxRangePop();
}
