// A stand-in for the HIP runtime library, with two identical cards.
//
// Device memory is zeroed host memory. A launch is checked against the card and the compiled
// kernel, and printed as "launch NAME GRID BLOCK SHARED"; it is not run.
// HIP_STUB_CARD describes the cards: "ARCHITECTURE LANES COMPUTE_UNITS L2_BYTES".

#include <elf.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace {

enum Status { kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kNotSupported = 801 };
enum MemoryType { kUnregistered, kPinned, kDevice };  // hipMemoryType

constexpr int kDevices = 2, kMaxBlock = 1024, kShared = 64 << 10, kVersion = 70051831;
constexpr size_t kMemory = size_t(16) << 30;

struct Card {
  char arch[256];
  int lanes, units, l2;
  Card() { sscanf(getenv("HIP_STUB_CARD"), "%255s %d %d %d", arch, &lanes, &units, &l2); }
} const card;

struct Allocation {
  size_t size;
  MemoryType type;
  int device;
};

struct Function {
  std::string name, image;
};

using Graph = std::vector<std::shared_ptr<void>>;  // its user objects

struct {
  void* stream;
  uint64_t number;
  Graph* graph;
} capture;

std::mutex lock;
std::map<const char*, Allocation> allocations;
thread_local int current = 0;
thread_local const char* reason = "";

int refuse(const char* why) {
  reason = why;
  return kInvalidValue;
}

template <class T>
int put(T* destination, T value) {
  *destination = value;
  return kSuccess;
}

int allocate(void** pointer, size_t size, MemoryType type) {
  // Aligned as hipMalloc's results are.
  if (size > kMemory || posix_memalign(pointer, 256, size)) return kOutOfMemory;
  memset(*pointer, 0, size);
  std::lock_guard guard(lock);
  allocations[static_cast<char*>(*pointer)] = {size, type, current};
  return kSuccess;
}

int release(void* pointer) {
  std::lock_guard guard(lock);
  if (pointer && !allocations.erase(static_cast<char*>(pointer))) return refuse("not allocated");
  free(pointer);
  return kSuccess;
}

Allocation allocation_at(const void* pointer) {
  std::lock_guard guard(lock);
  const char* address = static_cast<const char*>(pointer);
  auto next = allocations.upper_bound(address);
  if (next != allocations.begin()) {
    const auto& [start, found] = *--next;
    if (address <= start + found.size) return found;
  }
  return {0, kUnregistered, -2};
}

// The unsigned integer after a key in a code object's metadata, which is MessagePack.
size_t metadata(const std::string& image, const std::string& key) {
  auto* bytes = reinterpret_cast<const uint8_t*>(&image.at(image.find(key))) + key.size();
  if (bytes[0] < 0x80) return bytes[0];
  size_t value = 0;
  for (int i = 1; i <= 1 << (bytes[0] - 0xcc); ++i) value = value << 8 | bytes[i];
  return value;
}

// Whether each pointer argument is null or points to memory that a card can reach.
bool reachable(const std::string& image, void** arguments) {
  const std::string key = ".value_kind";
  for (size_t at = 0; (at = image.find(key, at)) != image.npos; ++arguments) {
    at += key.size() + 1;  // past the length of the value
    if (image.compare(at, 13, "global_buffer") != 0) continue;
    void* pointer = *static_cast<void**>(*arguments);
    if (pointer && allocation_at(pointer).type == kUnregistered) return false;
  }
  return true;
}

}  // namespace

extern "C" {

// ---- Devices ----

int hipRuntimeGetVersion(int* version) { return put(version, kVersion); }
int hipDriverGetVersion(int* version) { return put(version, kVersion); }
int hipGetDeviceCount(int* count) { return put(count, kDevices); }
int hipGetDevice(int* device) { return put(device, current); }
int hipSetDevice(int device) {
  return device >= 0 && device < kDevices ? put(&current, device) : refuse("no such device");
}

// The offsets are those of hipDeviceProp_tR0600, the layout in ROCm 6 and 7.
int hipGetDevicePropertiesR0600(char* properties, int) {
  auto set = [=](size_t offset, auto value) { memcpy(properties + offset, &value, sizeof value); };
  memset(properties, 0, 1472);
  strcpy(properties, "HIP stub");        // name
  set(288, kMemory);                     // totalGlobalMem
  set(296, size_t(kShared));             // sharedMemPerBlock
  set(304, 64 << 10);                    // regsPerBlock
  set(308, card.lanes);                  // warpSize
  set(320, kMaxBlock);                   // maxThreadsPerBlock
  set(336, INT32_MAX);                   // maxGridSize[0]
  set(388, card.units);                  // multiProcessorCount
  set(616, card.l2);                     // l2CacheSize
  set(624, 2048);                        // maxThreadsPerMultiProcessor
  strcpy(properties + 1160, card.arch);  // gcnArchName
  set(1416, size_t(kShared));            // maxSharedMemoryPerMultiProcessor
  return kSuccess;
}

// Serves only the compute capability, which CuPy puts in its kernel cache's keys. CuPy numbers the
// other attributes as an older HIP did, so a real card refuses them or answers another question.
int hipDeviceGetAttribute(int* value, int attribute, int) {
  return attribute == 23 || attribute == 61 ? put(value, 1) : refuse("unknown attribute");
}

int hipGetLastError() { return kSuccess; }
const char* hipGetErrorName(int) { return "hipError"; }
const char* hipGetErrorString(int status) {
  if (status == kNotSupported) return "the stub does not serve this call";
  return status == kOutOfMemory ? "out of memory" : reason;
}

// ---- Memory ----

int hipMalloc(void** pointer, size_t size) { return allocate(pointer, size, kDevice); }
int hipHostMalloc(void** pointer, size_t size) { return allocate(pointer, size, kPinned); }
int hipFree(void* pointer) { return release(pointer); }
int hipHostFree(void* pointer) { return release(pointer); }
int hipMemGetInfo(size_t* unused, size_t* total) { return put(unused, *total = kMemory); }

int hipMemcpy(void* to, const void* from, size_t size) {
  memmove(to, from, size);
  return kSuccess;
}
int hipMemset(void* to, int value, size_t size) {
  memset(to, value, size);
  return kSuccess;
}
int hipMemcpyAsync(void* to, const void* from, size_t size) { return hipMemcpy(to, from, size); }
int hipMemsetAsync(void* to, int value, size_t size) { return hipMemset(to, value, size); }

struct PointerAttributes {
  int type, device;
  void *device_pointer, *host_pointer;
  int managed, flags;
};

int hipPointerGetAttributes(PointerAttributes* attributes, void* pointer) {
  const auto [size, type, device] = allocation_at(pointer);
  return put(attributes, {type, device, type == kUnregistered ? nullptr : pointer,
                          type == kPinned ? pointer : nullptr});
}

// ---- Streams and events: all work is done at once ----

int hipStreamCreate(void** stream) { return put(stream, malloc(1)); }
int hipStreamCreateWithFlags(void** stream) { return hipStreamCreate(stream); }
int hipStreamCreateWithPriority(void** stream) { return hipStreamCreate(stream); }
int hipEventCreateWithFlags(void** event) { return put(event, malloc(1)); }
int hipDeviceSynchronize() { return kSuccess; }
int hipStreamSynchronize() { return kSuccess; }
int hipStreamWaitEvent() { return kSuccess; }
int hipStreamDestroy() { return kSuccess; }
int hipEventRecord() { return kSuccess; }
int hipEventQuery() { return kSuccess; }
int hipEventSynchronize() { return kSuccess; }
int hipEventDestroy() { return kSuccess; }

// ---- Graphs, one capture at a time. They record nothing, but do own user objects. ----

int hipStreamBeginCapture(void* stream) {
  capture = {stream, capture.number + 1, new Graph};
  return kSuccess;
}
int hipStreamIsCapturing(void* stream, int* status) {
  return put(status, int(capture.graph && stream == capture.stream));
}
int hipStreamGetCaptureInfo_v2(void* stream, int* status, uint64_t* number, Graph** graph) {
  *number = capture.number, *graph = capture.graph;
  return hipStreamIsCapturing(stream, status);
}
int hipStreamEndCapture(void*, Graph** graph) {
  return put(graph, std::exchange(capture.graph, nullptr));
}
int hipThreadExchangeStreamCaptureMode() { return kSuccess; }
int hipUserObjectCreate(std::shared_ptr<void>** object, void* data, void (*destroy)(void*)) {
  return put(object, new std::shared_ptr<void>(data, destroy));
}
int hipGraphRetainUserObject(Graph* graph, std::shared_ptr<void>* object) {
  graph->push_back(std::move(*object));
  return kSuccess;
}
int hipGraphInstantiate(Graph** instance, Graph* graph) { return put(instance, new Graph(*graph)); }
int hipGraphDestroy(Graph* graph) {
  delete graph;
  return kSuccess;
}
int hipGraphExecDestroy(Graph* instance) { return hipGraphDestroy(instance); }

// ---- Kernels, one to a module ----

int hipModuleLoadData(std::string** module, const Elf64_Ehdr* elf) {
  if (memcmp(elf, ELFMAG, SELFMAG) != 0) return refuse("not a code object");
  const size_t size = elf->e_shoff + elf->e_shnum * elf->e_shentsize;
  const std::string image(reinterpret_cast<const char*>(elf), size);
  if (image.find(std::string("amdhsa--") + card.arch) == image.npos ||
      metadata(image, ".wavefront_size") != size_t(card.lanes)) {
    return refuse("compiled for another card");
  }
  return put(module, new std::string(image));
}

int hipModuleUnload(std::string* module) {
  delete module;
  return kSuccess;
}

int hipModuleGetFunction(Function** function, const std::string* module, const char* name) {
  if (module->find(name + std::string(".kd")) == module->npos) return refuse("no such kernel");
  return put(function, new Function{name, *module});
}

int hipModuleLaunchKernel(const Function* function, unsigned grid_x, unsigned grid_y,
                          unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                          unsigned shared, void*, void** arguments, void** extra) {
  const std::string& image = function->image;
  const size_t grid = size_t(grid_x) * grid_y * grid_z, block = size_t(block_x) * block_y * block_z;
  if (!grid || !block) return refuse("empty launch");
  if (block > metadata(image, ".max_flat_workgroup_size")) return refuse("block too large");
  if (size_t(grid_x) * block_x > UINT32_MAX) return refuse("grid too large");
  if (shared + metadata(image, ".group_segment_fixed_size") > kShared) {
    return refuse("too much shared memory");
  }
  if (extra) return kNotSupported;
  if (!reachable(image, arguments)) return refuse("an argument points outside device memory");
  printf("launch %s %zu %zu %u\n", function->name.c_str(), grid, block, shared);
  fflush(stdout);
  return kSuccess;
}

}  // extern "C"
