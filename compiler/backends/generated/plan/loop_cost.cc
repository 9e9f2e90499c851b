#include "compiler/backends/generated/plan/loop_cost.h"

#include <algorithm>
#include <cmath>

#include "compiler/backends/costs.h"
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

double CountDistinct(std::vector<int64_t>& values) {
  std::ranges::sort(values);
  return static_cast<double>(std::ranges::unique(values).begin() - values.begin());
}

// For each thread.
struct Traffic {
  double l1_cycles = 0;
  double l2_bytes = 0;
};

// `threads[t][v]` is the value of variable v in thread t. Loop counters, which it lacks, are 0.
Traffic PlayBlock(const std::vector<MemoryInstruction>& memory, const std::vector<Dims>& threads,
                  bool stages_stores) {
  const auto count = static_cast<double>(threads.size());
  const size_t warp = std::min<size_t>(kWarpSize, threads.size());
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
    std::vector<int64_t> lines;
    for (size_t t = 0; t < warp; ++t)
      lines.push_back(FloorDiv(sectors[t], kCacheLineBytes / kSectorBytes));
    const double cycles =
        std::max(CountDistinct(lines), 1.0 * access.bytes() * kWarpSize / kCacheLineBytes);
    traffic.l1_cycles += access.repeats * cycles / static_cast<double>(warp);

    if (access.is_store) {
      sectors.resize(warp);
      const double touched = CountDistinct(sectors) * kSectorBytes / static_cast<double>(warp);
      traffic.l2_bytes +=
          access.bytes() + kPartialSectorCost * std::max(touched - access.bytes(), 0.0);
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
  return LoopCost{
      .microseconds =
          device.launch_us + tail_us +
          bulk * Overlapped(
                     {static_cast<double>(view.Bytes()) / device.bytes_per_us,
                      tiles * traffic.l2_bytes / (device.l2_speedup * device.bytes_per_us),
                      tiles * traffic.l1_cycles / (device.multiprocessors * device.cycles_per_us),
                      IssueUs(tiles * work->instructions, device),
                      tiles / plan.repeat / resident * thread_us}),
      .code_size = plan.repeat * work->code_size};
}

}  // namespace fusor
