#include "runtime/host/grid_emulator.h"

#include <array>
#include <atomic>
#include <boost/context/fiber.hpp>
#include <memory>

#include "ir/shape.h"
#include "runtime/host/tensor_emulator.h"
#include "runtime/host/threads.h"
#include "support/arithmetic.h"
#include "support/parallel.h"
#include "support/status.h"

namespace fusor {
namespace {

namespace context = boost::context;
using namespace emulated;

constexpr size_t kStackBytes = 256 << 10;

struct Barrier {
  int waiting = 0;
  int64_t generation = 0;
};

struct Warp {
  Barrier barrier;
  // Two sets, since a lane may start the next exchange before the others have read this one.
  std::array<std::array<Words, kWarpSize>, 2> lanes;
};

struct Block {
  int32_t id;
  Barrier barrier;
  std::vector<Warp> warps;
  std::vector<char> shared;
};

struct Thread {
  int32_t id;
  Block* block;
  struct Gang* gang;
  context::fiber self;
  context::fiber scheduler;
  int64_t cluster_generation = 0;
  std::unique_ptr<std::deque<std::vector<PendingCopy>>> copies;
};

// The blocks that run together.
struct Gang {
  std::vector<Block> blocks;
  int block_threads;
  Barrier cluster_barrier;
  bool progressed = false;
};

thread_local Thread* current = nullptr;

int64_t Arrive(Barrier& barrier, int64_t count) {
  if (++barrier.waiting < count) return barrier.generation;
  barrier.waiting = 0;
  return barrier.generation++;
}

void Wait(const Barrier& barrier, int64_t generation) {
  YieldUntil([&] { return barrier.generation != generation; });
}

int32_t BlockId() { return current->block->id; }

void BlockBarrier() {
  Barrier& barrier = current->block->barrier;
  Wait(barrier, Arrive(barrier, current->gang->block_threads));
}

uint32_t ShuffleXor(uint32_t value, int32_t distance) {
  return ExchangeInWarp({value})[ThreadId() % kWarpSize ^ distance][0];
}

void ClusterArrive() {
  Gang& gang = *current->gang;
  current->cluster_generation =
      Arrive(gang.cluster_barrier, std::ssize(gang.blocks) * gang.block_threads);
}

void ClusterWait() { Wait(current->gang->cluster_barrier, current->cluster_generation); }

char* ClusterShared(const char* local, int32_t rank) {
  return current->gang->blocks[rank].shared.data() + (local - SharedMemory());
}

// The increments of all the blocks add up to 2^31, so the top bit flips with the last one.
void GridBarrier(uint32_t* counter, uint32_t increment) {
  const uint32_t before = std::exchange(*counter, *counter + increment);
  YieldUntil([&] { return (*counter ^ before) >> 31 != 0; });
}

// Hands a fiber its part of one large allocation; pages that it never touches cost nothing.
struct Stack {
  char* top;
  context::stack_context allocate() const {
    context::stack_context stack;
    stack.size = kStackBytes;
    stack.sp = top;
    return stack;
  }
  void deallocate(context::stack_context&) const {}
};

// Returns false on a deadlock.
bool RunGang(HostKernel kernel, void* const* arguments, Gang& gang, char* stacks) {
  // Leaked on a deadlock, because a fiber cannot be unwound through generated code.
  auto threads = std::make_unique<std::vector<Thread>>();
  threads->reserve(gang.blocks.size() * gang.block_threads);
  for (Block& block : gang.blocks) {
    for (int32_t id = 0; id < gang.block_threads; ++id) {
      Thread& thread = threads->emplace_back(Thread{id, &block, &gang});
      thread.self = context::fiber(std::allocator_arg, Stack{stacks += kStackBytes},
                                   [=, &thread](context::fiber&& scheduler) {
                                     thread.scheduler = std::move(scheduler);
                                     kernel(arguments);
                                     thread.gang->progressed = true;
                                     return std::move(thread.scheduler);
                                   });
    }
  }
  for (bool running = true; running;) {
    running = gang.progressed = false;
    for (Thread& thread : *threads) {
      if (!thread.self) continue;
      current = &thread;
      thread.self = std::move(thread.self).resume();
      running |= static_cast<bool>(thread.self);
    }
    if (running && !gang.progressed) return threads.release() == nullptr;
  }
  return true;
}

bool RunGangs(HostKernel kernel, const proto::LaunchShape& launch, void* const* arguments,
              int64_t gang_size, int64_t first_block, int64_t end_block) {
  const auto stacks =
      std::make_unique_for_overwrite<char[]>(gang_size * launch.threads() * kStackBytes);
  for (int64_t first = first_block; first < end_block; first += gang_size) {
    Gang gang{.block_threads = launch.threads()};
    for (int64_t id = first; id < first + gang_size; ++id) {
      // Shared memory starts as NaNs, so that reading what nobody wrote shows.
      gang.blocks.push_back({.id = static_cast<int32_t>(id),
                             .warps = std::vector<Warp>(launch.threads() / kWarpSize),
                             .shared = std::vector<char>(launch.shared_bytes(), '\xFF')});
    }
    if (!RunGang(kernel, arguments, gang, stacks.get())) return false;
  }
  return true;
}

void RunIndependentThreads(HostKernel kernel, const proto::LaunchShape& launch,
                           void* const* arguments, int64_t first_block, int64_t end_block) {
  Block block{.shared = std::vector<char>(launch.shared_bytes(), '\xFF')};
  Thread thread{.block = &block};
  current = &thread;
  for (int64_t id = first_block; id < end_block; ++id) {
    block.id = static_cast<int32_t>(id);
    for (thread.id = 0; thread.id < launch.threads(); ++thread.id) kernel(arguments);
  }
  current = nullptr;
}

}  // namespace

int32_t emulated::ThreadId() { return current->id; }
char* emulated::SharedMemory() { return current->block->shared.data(); }

void emulated::YieldUntil(absl::FunctionRef<bool()> condition) {
  Thread& thread = *current;
  thread.gang->progressed = true;
  while (!condition()) thread.scheduler = std::move(thread.scheduler).resume();
  thread.gang->progressed = true;
}

const std::array<Words, kWarpSize>& emulated::ExchangeInWarp(const Words& own) {
  Warp& warp = current->block->warps[current->id / kWarpSize];
  auto& lanes = warp.lanes[warp.barrier.generation % 2];
  lanes[current->id % kWarpSize] = own;
  Wait(warp.barrier, Arrive(warp.barrier, kWarpSize));
  return lanes;
}

std::deque<std::vector<PendingCopy>>& emulated::PendingCopies() {
  if (!current->copies) current->copies = std::make_unique<std::deque<std::vector<PendingCopy>>>(1);
  return *current->copies;
}

absl::Status RunGrid(HostKernel kernel, const proto::LaunchShape& launch,
                     absl::Span<void* const> buffers) {
  std::vector<void*> parameters(buffers.begin(), buffers.end());
  std::deque<EmulatedTensorMap> maps;
  for (const proto::TensorMap& map : launch.tensor_maps())
    parameters.push_back(
        &maps.emplace_back(&map, static_cast<const char*>(buffers[map.argument()])));
  void* const* arguments = parameters.data();

  const int64_t gang_size = launch.cooperative() ? launch.blocks() : std::max(launch.cluster(), 1);
  const int64_t task_blocks = RoundUp(std::max<int64_t>(launch.blocks() / 64, 16), gang_size);
  std::atomic<bool> finished = true;
  ParallelFor(CeilDiv(launch.blocks(), task_blocks), [&](int64_t task) {
    const int64_t first = task * task_blocks;
    const int64_t end = std::min(first + task_blocks, launch.blocks());
    if (!launch.synchronizes()) {
      RunIndependentThreads(kernel, launch, arguments, first, end);
    } else if (!RunGangs(kernel, launch, arguments, gang_size, first, end)) {
      finished = false;
    }
  });
  return finished ? absl::OkStatus() : Internal("the kernel's threads deadlocked");
}

std::vector<std::pair<std::string_view, void*>> EmulatedPrimitives() {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  return Joined(EmulatedTensorOps(), {{"fusor.thread_id", address(ThreadId)},
                                      {"fusor.block_id", address(BlockId)},
                                      {"fusor.shared_memory", address(SharedMemory)},
                                      {"fusor.block_barrier", address(BlockBarrier)},
                                      {"fusor.shuffle_xor", address(ShuffleXor)},
                                      {"fusor.cluster_arrive", address(ClusterArrive)},
                                      {"fusor.cluster_wait", address(ClusterWait)},
                                      {"fusor.cluster_shared", address(ClusterShared)},
                                      {"fusor.grid_barrier", address(GridBarrier)}});
}

}  // namespace fusor
