#include "compiler/backends/generated/plan/loop_cost.h"

#include <algorithm>
#include <cmath>

#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/coalescing.h"
#include "compiler/backends/generated/plan/trace.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using namespace fitted;

struct MemoryInstruction {
  const Instruction* array;
  Chunk chunk;
  double repeats;
  bool is_store;

  int bytes() const { return chunk.count * ByteWidth(array->type()); }
};

struct ThreadWork {
  std::vector<MemoryInstruction> memory;
  double instructions = 0;
  double code_size = 0;
};

std::optional<ThreadWork> TraceThread(const FusionView& view, const LoopDomain& domain,
                                      const LoopPlan& plan, const Index& coordinates,
                                      VariablePool& variables) {
  ThreadWork work;
  Trace trace(view, variables, plan.lanes);
  for (size_t i = 0; i < view.outputs.size(); ++i) {
    const Instruction* output = view.outputs[i];
    std::vector<Chunk> elements;
    for (const auto& [index, guard] :
         plan.Elements(domain.outputs[i], output->shape, coordinates)) {
      trace.Visit(output, index);
      AppendElements(output->shape, index, plan.lanes, guard, elements);
    }
    for (Chunk& chunk : MergeStores(output->type(), elements)) {
      work.memory.push_back({output, std::move(chunk), 1, true});
    }
  }
  if (trace.overflowed()) return std::nullopt;

  absl::flat_hash_set<std::pair<const Instruction*, Chunk>> loaded;
  for (const Trace::Read& load : trace.loads()) {
    for (const ChunkPart& part : PlanLoad(load.source->shape, load.index, plan.lanes)) {
      if (!part.chunk.guard.never() && loaded.emplace(load.source, part.chunk).second) {
        work.memory.push_back({load.source, part.chunk, load.repeats, false});
      }
    }
  }
  const double setup = kThreadSetupInstructions +
                       kDigitInstructions * static_cast<double>(plan.Digits(domain).size()) +
                       static_cast<double>(trace.conditions().size());
  work.instructions = trace.instructions() + setup;
  work.code_size = trace.code_size() + setup;
  for (const MemoryInstruction& access : work.memory) {
    double cost = access.chunk.guard.always() ? kAccessInstructions : kGuardedAccessInstructions;
    access.chunk.start.ForEachAtom([&](const IndexExpr::Atom& atom) {
      cost += atom.is_variable() ? 0 : kAddressDivisionInstructions;
    });
    work.instructions += cost * access.repeats;
    work.code_size += cost;
  }
  return work;
}

// A slice or a gather may need only a part of its input.
double BytesMoved(const FusionView& view, const ThreadWork& work, double tiles) {
  InstructionMap<double> loaded;
  for (const MemoryInstruction& access : work.memory)
    loaded[access.array] +=
        tiles * access.repeats * (access.bytes() < kMaxChunkBytes ? kSectorBytes : kMaxChunkBytes);
  auto bytes = static_cast<double>(view.Bytes());
  for (const Instruction* input : view.inputs)
    bytes -= std::max(static_cast<double>(input->shape.bytes()) - loaded[input], 0.0);
  return bytes;
}

// `threads[t][v]` is the value of variable v in thread t. Loop counters, which it lacks, are 0.
Traffic PlayBlock(const std::vector<MemoryInstruction>& memory, const std::vector<Dims>& threads,
                  bool stages_stores) {
  const auto count = static_cast<double>(threads.size());
  const auto warp = std::min<ptrdiff_t>(kWarpSize, std::ssize(threads));
  Traffic traffic;
  InstructionMap<std::vector<int64_t>> sectors_read;
  for (const MemoryInstruction& access : memory) {
    if (access.is_store && stages_stores) {
      traffic.l1_cycles +=
          3.0 * access.bytes() / kCacheLineBytes;  // Into shared memory, out, and on.
      traffic.l2_bytes += access.bytes();
      continue;
    }
    std::vector<int64_t> sectors;
    for (const Dims& values : threads) {
      const int64_t offset = access.chunk.start.Evaluate(
          [&](int variable) { return variable < std::ssize(values) ? values[variable] : 0; });
      sectors.push_back(FloorDiv(offset * ByteWidth(access.array->type()), kSectorBytes));
    }
    const Traffic own =
        Coalesce({sectors.begin(), sectors.begin() + warp}, access.bytes(), access.is_store);
    traffic.l1_cycles += access.repeats * own.l1_cycles;
    if (access.is_store) {
      traffic.l2_bytes += access.bytes() + own.l2_bytes;
    } else {
      std::ranges::copy(sectors, std::back_inserter(sectors_read[access.array]));
    }
  }
  double sectors = 0;
  for (auto& [array, read] : sectors_read) sectors += CountDistinct(read);
  traffic.l2_bytes += sectors * kSectorBytes / count;
  return traffic;
}

}  // namespace

std::optional<LoopCost> EstimateLoop(const FusionView& view, const LoopDomain& domain,
                                     const LoopPlan& plan, const DeviceDescription& device) {
  const int64_t numbers = plan.TileNumbers(domain);
  const Index place = plan.Coordinates(domain, VariablePool().NewBelow(numbers));
  VariablePool variables;
  Index coordinates;
  for (const IndexExpr& coordinate : place)
    coordinates.push_back(variables.New(coordinate.range()));
  const std::optional<ThreadWork> work = TraceThread(view, domain, plan, coordinates, variables);
  if (!work) return std::nullopt;

  std::vector<Dims> block;
  const int64_t first = numbers / plan.threads / 3 * plan.threads;
  for (int64_t number = first; number < std::min(first + plan.threads, numbers); ++number) {
    Dims& values = block.emplace_back(1);  // The lane is variable 0.
    for (const IndexExpr& coordinate : place)
      values.push_back(coordinate.Evaluate([&](int) { return number; }));
  }
  const Traffic traffic = PlayBlock(work->memory, block, plan.stages_stores);

  double loaded_words = 0;
  double load_rounds = 1;
  for (const MemoryInstruction& access : work->memory) {
    if (!access.is_store) loaded_words += plan.repeat * std::max(access.bytes() / 4.0, 1.0);
    load_rounds = std::max(load_rounds, access.repeats / kLoadsInFlight);
  }
  const double registers =
      std::clamp<double>(kBaseRegisters + kRegistersPerLoadedWord * loaded_words, kFewestRegisters,
                         kMaxThreadRegisters);
  const double resident =
      device.multiprocessors *
      std::min<double>(device.multiprocessor_threads, device.multiprocessor_registers / registers);
  const auto tiles = static_cast<double>(numbers);
  const double thread_us =
      device.memory_latency_us * load_rounds +
      plan.repeat * work->instructions * kCyclesPerDependentInstruction / device.cycles_per_us;
  const double tail_us = kTailShare * thread_us;
  const double bulk = 1 + plan.repeat * work->code_size / kCodeThatHalvesSpeed +
                      loaded_words / kLoadedWordsThatHalveSpeed;
  const double caches_us =
      tiles * Overlapped({traffic.l2_bytes / (device.l2_speedup * device.bytes_per_us),
                          traffic.l1_cycles / (device.multiprocessors * device.cycles_per_us)});
  return LoopCost{.terms = {.serial = tail_us,
                            .memory = bulk * BytesMoved(view, *work, tiles) / device.bytes_per_us,
                            .caches = bulk * caches_us,
                            .issue = bulk * IssueUs(tiles * work->instructions, device),
                            .latency = bulk * tiles / plan.repeat / resident * thread_us},
                  .code_size = plan.repeat * work->code_size};
}

}  // namespace fusor
