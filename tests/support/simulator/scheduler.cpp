// Runs a kernel launch on one CPU thread, with a fiber for each GPU thread.
//
// A warp runs as far as it can before the next one starts, and the order of warps and lanes flips
// from block to block and from launch to launch. So a missing barrier reads shared memory that is
// stale or still poisoned, and a collective that some lanes skip is reported.
#include "scheduler.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

SimIndex threadIdx, blockIdx, blockDim, gridDim;
int sim_warp_size;

namespace {

constexpr size_t kStackBytes = 256 << 10;
constexpr int kPoison = 0xa5, kMaxWarp = 64;

#ifdef __x86_64__  // ten times as fast as swapcontext, which makes a system call
struct Context {
  void* stack;
};
extern "C" void sim_switch(Context* from, Context* to);
asm(R"(
  .text
  .globl sim_switch
  .hidden sim_switch
sim_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");
void start(Context& context, char* stack, void (*body)()) {
  void** top = reinterpret_cast<void**>(stack + kStackBytes);
  top[-2] = reinterpret_cast<void*>(body);
  context.stack = top - 8;
}
#else
using Context = ucontext_t;
void sim_switch(Context* from, Context* to) { swapcontext(from, to); }
void start(Context& context, char* stack, void (*body)()) {
  getcontext(&context);
  context.uc_stack = {stack, 0, kStackBytes};
  makecontext(&context, body, 0);
}
#endif

enum State { kReady, kAtWarp, kAtBlock, kAtCluster, kDone };

struct Thread {
  Context context;
  State state;
  unsigned word;
  SimCollective collective;
  int arrivals;  // at cluster barriers
};

// Allocated to the byte, so that AddressSanitizer sees an overrun; guard bytes catch a write
// without it.
struct Shared {
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kGuard = 0;
#else
  static constexpr size_t kGuard = 256;
#endif
  const void* tag;
  size_t bytes;
  std::unique_ptr<unsigned char[]> data;

  Shared(const void* tag, size_t bytes)
      : tag(tag), bytes(bytes), data(new unsigned char[bytes + kGuard]) {
    memset(data.get(), kPoison, bytes + kGuard);
  }
  bool overrun() const {
    return std::any_of(&data[bytes], &data[bytes + kGuard], [](int b) { return b != kPoison; });
  }
};

struct Block {
  std::vector<Thread> threads;
  std::vector<Shared> shared;  // the dynamic part first
  bool backwards;
  bool finished() const {
    return std::all_of(threads.begin(), threads.end(), [](auto& t) { return t.state == kDone; });
  }
};

struct Launch {
  void (*entry)(void**);
  void** arguments;
  size_t static_limit;
  std::vector<Block> cluster;
  const char* error;
} launch;

Context scheduler;
Block* block;
Thread* thread;
unsigned exchanged[kMaxWarp];
std::vector<char*> stacks;
unsigned flips;

void pause(State state) {
  thread->state = state;
  sim_switch(&thread->context, &scheduler);
}

void body() {
  launch.entry(launch.arguments);
  pause(kDone);
}

// Returns whether any lane ran.
bool run_warp(int first) {
  Thread* lanes = &block->threads[first];
  for (bool ran = false;;) {
    for (int i = 0; i < sim_warp_size && !launch.error; ++i) {
      const int lane = block->backwards ? sim_warp_size - 1 - i : i;
      if (lanes[lane].state != kReady) continue;
      thread = &lanes[lane];
      threadIdx.x = first + lane;
      sim_switch(&scheduler, &thread->context);
      ran = true;
    }
    int waiting = 0, agreeing = 0;
    for (int lane = 0; lane < sim_warp_size; ++lane) {
      waiting += lanes[lane].state == kAtWarp;
      agreeing += lanes[lane].state == kAtWarp && lanes[lane].collective == lanes[0].collective;
    }
    if (launch.error || !waiting) return ran;
    if (agreeing != sim_warp_size) {
      launch.error = "the lanes of a warp diverged at a shuffle, ballot or warp barrier";
      return ran;
    }
    for (int lane = 0; lane < sim_warp_size; ++lane) {
      exchanged[lane] = lanes[lane].word;
      lanes[lane].state = kReady;
    }
  }
}

bool run_block() {
  const int warps = blockDim.x / sim_warp_size;
  for (bool ran = false;;) {
    for (int i = 0; i < warps; ++i) {
      ran |= run_warp((block->backwards ? warps - 1 - i : i) * sim_warp_size);
    }
    auto& threads = block->threads;
    if (launch.error ||
        !std::all_of(threads.begin(), threads.end(), [](auto& t) { return t.state == kAtBlock; })) {
      return ran;
    }
    unsigned votes = 0;
    for (Thread& each : threads) votes += each.word;
    for (Thread& each : threads) each.state = kReady, each.word = votes;
  }
}

void release_cluster_barrier() {
  int arrivals = 1 << 30;
  for (Block& each : launch.cluster) {
    for (Thread& t : each.threads) arrivals = std::min(arrivals, t.arrivals);
  }
  for (Block& each : launch.cluster) {
    for (Thread& t : each.threads) {
      if (t.state == kAtCluster && t.arrivals <= arrivals) t.state = kReady;
    }
  }
}

void run_cluster(unsigned first, size_t shared_bytes) {
  size_t fibers = 0;
  const bool backwards = flips++ % 2;
  for (Block& each : launch.cluster) {
    each.backwards = backwards;
    each.shared.clear();
    each.shared.emplace_back(nullptr, shared_bytes);
    each.threads.assign(blockDim.x, Thread{});
    for (Thread& t : each.threads) {
      if (fibers == stacks.size()) {
        stacks.push_back(
            static_cast<char*>(mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)));
      }
      start(t.context, stacks[fibers++], body);
    }
  }
  const int size = launch.cluster.size();
  for (bool ran = true; ran && !launch.error; release_cluster_barrier()) {
    ran = false;
    for (int i = 0; i < size; ++i) {
      const int rank = backwards ? size - 1 - i : i;
      block = &launch.cluster[rank];
      blockIdx.x = first + rank;
      ran |= run_block();
    }
  }
  for (Block& each : launch.cluster) {
    if (launch.error) return;
    if (!each.finished()) launch.error = "some threads never reached a barrier";
    for (Shared& part : each.shared) {
      if (part.overrun()) launch.error = "a write past the end of shared memory";
    }
  }
}

Shared& static_part(Block& owner, const void* tag, size_t bytes) {
  size_t total = bytes;
  for (Shared& part : owner.shared) {
    if (part.tag == tag) return part;
    if (part.tag) total += part.bytes;
  }
  if (total > launch.static_limit)
    sim_fail("more static shared memory than the planner sets aside");
  return owner.shared.emplace_back(tag, bytes);
}

}  // namespace

const unsigned* sim_exchange(unsigned word, SimCollective kind) {
  thread->word = word;
  thread->collective = kind;
  pause(kAtWarp);
  return exchanged;
}

int sim_block_barrier(bool vote) {
  thread->word = vote;
  pause(kAtBlock);
  return thread->word;
}

void* sim_dynamic_shared() { return block->shared[0].data.get(); }
int sim_cluster_rank() { return block - launch.cluster.data(); }
void sim_cluster_arrive() { ++thread->arrivals; }
void sim_cluster_wait() { pause(kAtCluster); }

void* sim_static_shared(const void* tag, unsigned long bytes) {
  return static_part(*block, tag, bytes).data.get();
}

void* sim_cluster_peer(const void* shared, int rank) {
  Block& peer = launch.cluster.at(rank);
  if (peer.finished()) sim_fail("an access to the shared memory of a block that has exited");
  for (Shared& part : block->shared) {
    const size_t offset = static_cast<const unsigned char*>(shared) - part.data.get();
    if (offset >= part.bytes) continue;
    return &(part.tag ? static_part(peer, part.tag, part.bytes) : peer.shared[0]).data[offset];
  }
  sim_fail("cluster_peer was given an address outside shared memory");
}

void sim_fail(const char* reason) {
  launch.error = reason;
  pause(kDone);
  abort();
}

// Kernels are built with -fsanitize=alignment, and this stands in for its runtime.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void*, void*) {
  sim_fail("misaligned address");
}

// Returns null, or why the launch failed.
extern "C" const char* sim_launch(void (*entry)(void**), void** arguments, unsigned grid,
                                  unsigned threads, unsigned cluster, int warp_size,
                                  size_t shared_bytes, size_t static_limit, unsigned order) {
  launch = {entry, arguments, static_limit, std::vector<Block>(cluster), nullptr};
  gridDim.x = grid;
  blockDim.x = threads;
  sim_warp_size = warp_size;
  flips = order;
  for (unsigned done = 0; done < grid && !launch.error; done += cluster) {
    run_cluster(order % 2 ? grid - cluster - done : done, shared_bytes);
  }
  return launch.error;
}
