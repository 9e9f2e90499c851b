#include "compiler/backends/generated/plan/reduction_cost.h"

#include <algorithm>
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
  if (domain.minor_is_reduced() && run == static_cast<double>(domain.positions()))
    elements = std::max(elements, 64.0);
  return elements * step.narrowest_element_bytes;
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

}  // namespace

StepProfile StepProfile::Of(const FusionView& view, const ReductionDomain& domain, int lanes) {
  VariablePool variables;
  const int group_lanes = domain.minor_is_reduced() ? 1 : lanes;
  const int position_lanes = lanes / group_lanes;
  const IndexExpr group = variables.NewBelow(domain.groups() / group_lanes) * group_lanes +
                          VariablePool::Lane(group_lanes);
  const int64_t vectors = domain.positions() / position_lanes;
  const auto position_of = [&](const IndexExpr& vector) {
    return vector * position_lanes + VariablePool::Lane(position_lanes);
  };
  const IndexExpr position = position_of(variables.NewBelow(vectors));
  const int position_id = variables.last_id();

  StepProfile step;
  InstructionSet read_first;
  for (const ReductionPass& pass : domain.passes()) {
    const bool is_first = &pass == domain.passes().data();
    Trace trace(view, variables, lanes);
    const auto visit = [&](const IndexExpr& at) {
      for (const Instruction* root : RootsOf(pass)) {
        for (const Index& index : domain.IndicesAt(*root, group, at)) trace.Visit(root, index);
      }
      return trace.instructions();
    };
    // What is the same for the whole group counts towards the earlier of two steps only.
    const double earlier_step = visit(position_of(variables.NewBelow(vectors)));
    step.instructions += visit(position) - earlier_step;
    absl::flat_hash_set<std::pair<const Instruction*, Chunk>> loaded;
    for (const Trace::Read& load : trace.loads()) {
      for (const ChunkPart& part : PlanLoad(load.source->shape, load.index, lanes)) {
        if (!part.chunk.start.Uses(position_id) || !loaded.emplace(load.source, part.chunk).second)
          continue;
        // The pieces of a concatenation are each read by only some threads.
        const double share =
            std::min(1.0, static_cast<double>(load.source->shape.count()) /
                              static_cast<double>(domain.groups() * domain.positions() *
                                                  domain.position_elements()));
        const double bytes = share * part.chunk.count * ByteWidth(load.source->type());
        step.instructions += kStepLoadInstructions * load.repeats;
        step.narrowest_element_bytes =
            std::min(step.narrowest_element_bytes, ByteWidth(load.source->type()));
        if (is_first) {
          read_first.insert(load.source);
          step.first_pass_loads += 1;
        }
        (is_first                           ? step.first_pass_bytes
         : read_first.contains(load.source) ? step.reread_bytes
                                            : step.late_bytes) += bytes;
      }
    }

    int words = 0;
    for (const Fold& fold : pass.folds) {
      for (const Type type : StateTypes(fold))
        words += static_cast<int>(CeilDiv(ByteWidth(type), 4));
      step.instructions += InstructionCost(*fold[0]) * lanes *
                           static_cast<double>(fold.size() * domain.position_elements());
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
  return step;
}

double EstimateReduction(const FusionView& view, const ReductionDomain& domain,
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
  const double bytes = static_cast<double>(view.Bytes()) + reread * (1 - kL2HitSavings * hits);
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
  const double issue_us = share * IssueUs(tasks * plan.threads() * thread_instructions, device);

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
  return device.launch_us + idle_us +
         lockstep * Overlapped({memory_us, port_us, kAssemblerSavings * issue_us, latency_us});
}

}  // namespace fusor
