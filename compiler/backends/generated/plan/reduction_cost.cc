#include "compiler/backends/generated/plan/reduction_cost.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/trace.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using namespace fitted;

double RunEfficiency(double bytes) {
  return bytes >= 256   ? 1
         : bytes >= 128 ? kEfficiencyOf128Bytes
         : bytes >= 64  ? kEfficiencyOf64Bytes
                        : kEfficiencyOf32Bytes * bytes / kSectorBytes;
}

double ContiguousBytes(const ReductionDomain& domain, const StepProfile& step,
                       const ReductionPlan& plan) {
  const auto run = static_cast<double>(domain.minor_run());
  double elements =
      plan.lanes * (domain.minor_is_reduced() ? plan.position_threads : plan.group_threads);
  // A tile that holds whole runs goes on into the next one.
  if (elements >= run) {
    elements = run * (domain.minor_is_reduced() ? plan.group_threads : plan.position_threads);
    if (domain.minor_is_reduced() && run > kWarpSize)
      elements *= 2;  // Neighbouring blocks finish its sectors.
  }
  // A block that has whole rows soon reads on along them.
  if (domain.minor_is_reduced() && run == static_cast<double>(domain.positions()) &&
      plan.splits == 1)
    elements = std::max(elements, 64.0);
  return elements * step.narrowest_element_bytes;
}

// Adds one memory instruction of a step, for each shape of warp. `offset_at` gives its element from
// a thread's places among the warp's groups and positions, which are taken to add up.
void PlayWarps(absl::FunctionRef<int64_t(int group, int position)> offset_at, Type type, int count,
               bool is_store, StepProfile& step) {
  std::array<int64_t, kWarpSize> groups;
  std::array<int64_t, kWarpSize> positions;
  for (int i = 0; i < kWarpSize; ++i) {
    groups[i] = offset_at(i, 0);
    positions[i] = offset_at(0, i) - groups[0];
  }
  for (int sharers = 1; Traffic& total : step.traffic) {
    std::vector<int64_t> sectors(kWarpSize);
    for (int i = 0; i < kWarpSize; ++i)
      sectors[i] =
          FloorDiv((groups[i / sharers] + positions[i % sharers]) * ByteWidth(type), kSectorBytes);
    const Traffic own = Coalesce(std::move(sectors), count * ByteWidth(type), is_store);
    total.l1_cycles += own.l1_cycles;
    total.l2_bytes += own.l2_bytes;
    sharers *= 2;
  }
}

// The time in L1 and L2, which matters if a warp's accesses are far apart.
double CachesUs(const ReductionDomain& domain, const StepProfile& step, const ReductionPlan& plan,
                double memory_us, const DeviceDescription& device) {
  const Traffic& traffic = step.traffic[std::countr_zero<unsigned>(plan.WarpSharers())];
  // Threads side by side across the minor dimension share the sectors of a transposed array.
  const double sharers = domain.minor_is_reduced() ? plan.group_threads : plan.position_threads;
  const double unused_bytes = std::max(kSectorBytes / sharers - step.narrowest_element_bytes, 0.0);
  const double steps = static_cast<double>(domain.groups() * domain.positions()) / plan.lanes;
  const double wasted_us = steps * (traffic.l2_bytes + step.strided_loads * unused_bytes) /
                           (device.l2_speedup * device.bytes_per_us);
  return steps * traffic.l1_cycles / (device.multiprocessors * device.cycles_per_us) + wasted_us +
         std::min(wasted_us, memory_us / device.l2_speedup);
}

// From the last row to the results of the column folds.
double ColumnsUs(const ReductionDomain& domain, const ReductionPlan& plan,
                 const DeviceDescription& device) {
  const auto folds = static_cast<double>(domain.column_folds().size());
  if (folds == 0) return 0;
  const int64_t blocks = plan.Blocks(domain);
  const int width = plan.ColumnWidth(domain);
  const int64_t rounds = CeilDiv(domain.positions(), blocks * width) *
                         CeilDiv(blocks, int64_t{plan.threads() / width} * kColumnTotalsInFlight);
  const double bytes = 4 * folds * static_cast<double>(blocks * domain.positions());
  return kColumnStepUs * folds * static_cast<double>(plan.Steps(domain) + 1) + kGridExchangeUs +
         kColumnRoundUs * static_cast<double>(rounds) +
         2 * bytes / (device.l2_speedup * device.bytes_per_us);
}

// From a thread's last load to its first use of the result.
double ExchangeUs(const ReductionDomain& domain, const StepProfile& step,
                  const ReductionPlan& plan) {
  const double words = 1.0 * step.state_words * plan.tile_groups(domain);
  const double in_block =
      kShuffleRoundUs * std::log2(plan.WarpSharers()) +
      (plan.BlockParts() * plan.splits > 1 ? kBlockExchangeUs : 0) +
      kBlockWordUs * step.state_words * plan.group_lanes(domain) * plan.threads();
  switch (plan.scope) {
    case Scope::kBlock: return in_block;
    case Scope::kCluster: return in_block + kClusterExchangeUs + kClusterBlockUs * plan.splits;
    case Scope::kGrid:
      return in_block + kGridExchangeUs +
             kGridWordUs * words * plan.splits * plan.blocks_per_multiprocessor;
  }
  return in_block;
}

// Counts the instructions and the registers that a pass takes beside its loads.
void AddFolds(const FusionView& view, const ReductionDomain& domain, const ReductionPass& pass,
              int lanes, StepProfile& step) {
  const int group_lanes = domain.minor_is_reduced() ? 1 : lanes;
  int words = 0;
  for (const Fold& fold : pass.folds) {
    for (const Type type : StateTypes(fold)) words += static_cast<int>(CeilDiv(ByteWidth(type), 4));
    step.instructions += InstructionCost(*fold[0]) * lanes *
                         static_cast<double>(fold.size() * domain.position_elements());
  }
  for (const Instruction* fold : pass.column_folds) {
    step.instructions += InstructionCost(*fold) * lanes;
    step.column_registers += lanes * static_cast<int>(CeilDiv(ByteWidth(fold->type()), 4));
  }
  // Values that are broadcast over the group stay in registers for the whole pass.
  int broadcasts = 0;
  const auto stops = [&](const Instruction* op) {
    return view.IsInput(op) || op->Is(Opcode::kBroadcast);
  };
  for (const Instruction* op : FusionView::Of(RootsOf(pass), stops).inputs) {
    if (op->Is(Opcode::kBroadcast) && !AsSplat(*op))
      broadcasts += static_cast<int>(CeilDiv(ByteWidth(op->type()), 4));
  }
  step.instructions += kStepStoreInstructions * static_cast<double>(pass.outputs.size());
  step.state_words = std::max(step.state_words, words);
  step.group_registers = std::max(step.group_registers, words * lanes + broadcasts * group_lanes);
}

}  // namespace

std::optional<StepProfile> StepProfile::Of(const FusionView& view, const ReductionDomain& domain,
                                           int lanes) {
  VariablePool variables;
  const int group_lanes = domain.minor_is_reduced() ? 1 : lanes;
  const int position_lanes = lanes / group_lanes;
  const IndexExpr group = variables.NewBelow(domain.groups() / group_lanes) * group_lanes +
                          VariablePool::Lane(group_lanes);
  const int group_id = variables.last_id();
  const int64_t vectors = domain.positions() / position_lanes;
  const auto position_of = [&](const IndexExpr& vector) {
    return vector * position_lanes + VariablePool::Lane(position_lanes);
  };
  const IndexExpr position = position_of(variables.NewBelow(vectors));
  const int position_id = variables.last_id();

  const int minor_id = lanes > 1                   ? VariablePool::kLane
                       : domain.minor_is_reduced() ? position_id
                                                   : group_id;
  const auto strided_elements = [&](const Instruction& array, const Index& index) {
    const IndexExpr offset = Linearize(index, array.dims());
    const int64_t stride = offset.Evaluate([&](int id) { return id == minor_id; }) -
                           offset.Evaluate([](int) { return 0; });
    return offset.Uses(position_id) && std::abs(stride) * ByteWidth(array.type()) >= kSectorBytes
               ? lanes
               : 0;
  };

  StepProfile step;
  const auto play = [&](const Instruction& array, const Chunk& chunk, bool is_store) {
    const auto offset_at = [&](int64_t in_groups, int64_t in_positions) {
      return chunk.start.Evaluate([&](int id) {
        return id == group_id      ? in_groups % (domain.groups() / group_lanes)
               : id == position_id ? in_positions % vectors
                                   : 0;
      });
    };
    PlayWarps(offset_at, array.type(), chunk.count, is_store, step);
  };
  InstructionSet read_first;
  // A later pass may read the same array at other places, such as transposed.
  absl::flat_hash_set<std::pair<const Instruction*, Index>> first_reads;
  for (const ReductionPass& pass : domain.passes()) {
    const bool is_first = &pass == domain.passes().data();
    Trace trace(view, variables, lanes, /*steps=*/2);
    const auto visit = [&](const IndexExpr& at) {
      for (const Instruction* root :
           is_first ? Joined(RootsOf(pass), domain.kept()) : RootsOf(pass)) {
        for (const Index& index : domain.IndicesAt(*root, group, at)) trace.Visit(root, index);
      }
      return trace.instructions();
    };
    // What is the same for the whole group counts towards the earlier of two steps only.
    const double earlier_step = visit(position_of(variables.NewBelow(vectors)));
    step.instructions += visit(position) - earlier_step;
    if (trace.overflowed()) return std::nullopt;
    absl::flat_hash_set<std::pair<const Instruction*, Chunk>> loaded;
    InstructionMap<int> reads;
    for (const Trace::Read& load : trace.loads()) {
      const Index place = {Linearize(load.index, load.source->dims())};
      if (is_first) first_reads.emplace(load.source, place);
      const bool is_new = is_first || !first_reads.contains({load.source, place});
      if (is_new) step.strided_loads += strided_elements(*load.source, load.index);
      for (const ChunkPart& part : PlanLoad(load.source->shape, load.index, lanes)) {
        if (!part.chunk.start.Uses(position_id) || !loaded.emplace(load.source, part.chunk).second)
          continue;
        step.most_reads_of_an_array = std::max(step.most_reads_of_an_array, ++reads[load.source]);
        // The pieces of a concatenation are each read by only some threads.
        const double share =
            std::min(1.0, static_cast<double>(load.source->shape.count()) /
                              static_cast<double>(domain.groups() * domain.positions() *
                                                  domain.position_elements()));
        const double bytes = share * part.chunk.count * ByteWidth(load.source->type());
        step.instructions += kStepLoadInstructions * load.repeats;
        step.narrowest_element_bytes =
            std::min(step.narrowest_element_bytes, ByteWidth(load.source->type()));
        if (is_new) play(*load.source, part.chunk, /*is_store=*/false);
        if (is_first) {
          read_first.insert(load.source);
          step.first_pass_loads += 1;
        }
        (is_first                           ? step.first_pass_bytes
         : read_first.contains(load.source) ? step.reread_bytes
                                            : step.late_bytes) += bytes;
      }
    }

    AddFolds(view, domain, pass, lanes, step);
    for (const Instruction* output : pass.outputs) {
      std::vector<Chunk> elements;
      for (const Index& index : domain.IndicesAt(*output, group, position))
        AppendElements(output->shape, index, lanes, {}, elements);
      for (const Chunk& chunk : MergeStores(output->type(), elements))
        play(*output, chunk, /*is_store=*/true);
    }
  }
  return step;
}

TimeTerms EstimateReduction(const FusionView& view, const ReductionDomain& domain,
                            const StepProfile& step, const ReductionPlan& plan,
                            const DeviceDescription& device) {
  const auto steps = static_cast<double>(plan.Steps(domain));
  const auto tasks = static_cast<double>(plan.Tiles(domain) * plan.splits);
  const double usable =
      plan.scope == Scope::kCluster && plan.splits > 2 ? device.clustered_share : 1;
  const double slots = usable * device.multiprocessors * plan.blocks_per_multiprocessor;
  const double resident = std::min(static_cast<double>(plan.Blocks(domain)), slots);
  const double rounds = plan.scope == Scope::kGrid ? plan.waves : std::ceil(tasks / slots);

  const double unkept_steps = steps - plan.register_steps - plan.shared_steps;
  const double useful_steps =
      static_cast<double>(domain.groups() * domain.positions()) / plan.lanes;
  const double reread = useful_steps * step.reread_bytes * unkept_steps / steps;
  const double live = std::max(reread * resident / tasks, 1.0);
  const double hits = std::min(1.0, kRecentShareOfL2 * static_cast<double>(device.l2_bytes) / live);
  // What does not fit in a thread's registers is read back in every step, and overflows L1.
  const int working = plan.patch.empty() ? 0 : kWorkingRegisters + plan.PatchRegisters();
  const int spilled_words =
      std::max(step.group_registers + working - plan.MostRegisters(device), 0);
  const double bytes = static_cast<double>(view.Bytes()) + reread * (1 - kL2HitSavings * hits) +
                       useful_steps * 4 * spilled_words;
  const double memory_us =
      bytes / (device.bytes_per_us * RunEfficiency(ContiguousBytes(domain, step, plan)));

  const double busiest = std::ceil(tasks / (usable * device.multiprocessors));
  const double share = busiest * device.multiprocessors / tasks;
  const double port_us = kBusyShareForPeakBandwidth * memory_us * share;
  const double exchanges =
      static_cast<double>(domain.passes().size()) - (domain.passes().back().folds.empty() ? 1 : 0);
  const double thread_instructions = steps * step.instructions + kReductionSetupInstructions +
                                     exchanges * kExchangeInstructions * step.state_words *
                                         (plan.lanes + std::log2(plan.position_threads));
  // With few warps to a scheduler, each waits for its own results.
  const double issue_us = std::max(
      share * IssueUs(tasks * plan.threads() * thread_instructions, device),
      rounds * thread_instructions * kCyclesPerDependentInstruction / device.cycles_per_us);

  double load_rounds =
      std::ceil((steps - plan.register_steps) / plan.unroll) + (plan.register_steps > 0 ? 1 : 0);
  if (step.reread_bytes > 0)
    load_rounds +=
        static_cast<double>(domain.passes().size() - 1) * std::ceil(unkept_steps / plan.unroll);
  if (step.late_bytes > 0) load_rounds += std::ceil((steps - unkept_steps) / plan.unroll);
  const double exchange_us = exchanges * ExchangeUs(domain, step, plan);
  const double latency_us = rounds * (load_rounds * device.memory_latency_us + exchange_us);
  // Memory idles during an exchange, unless blocks of other groups are there to use it.
  const double neighbours =
      rounds > 1 ? plan.blocks_per_multiprocessor * (plan.scope == Scope::kGrid ? 1 : 2) : 1;
  const double idle_us = exchange_us * (1 + (rounds - 1) / (neighbours * neighbours));
  const double lockstep = plan.waves > 1 ? kLockstepFactor : 1;
  return {.serial = idle_us + ColumnsUs(domain, plan, device),
          .memory = lockstep * Overlapped({memory_us, port_us}),
          .caches = CachesUs(domain, step, plan, memory_us, device),
          .issue = lockstep * issue_us,
          .latency = lockstep * latency_us};
}

}  // namespace fusor
