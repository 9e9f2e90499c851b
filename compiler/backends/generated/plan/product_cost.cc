#include "compiler/backends/generated/plan/product_cost.h"

#include <numeric>

#include "absl/algorithm/container.h"
#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/reduction_plan.h"
#include "compiler/index/chunks.h"
#include "support/arithmetic.h"

namespace fusor {

using namespace fitted;

ProductCost::ProductCost(const FusionView& view, const ProductDomain& domain,
                         const DeviceDescription& device)
    : view_(view), domain_(domain), device_(device) {
  for (const int side : {0, 1}) {
    const ProductDomain::Operand& operand = domain.operand(side);
    const bool by_depth = operand.depth_is_minor;
    prologues_[side] = TraceChunks(
        kMaxChunkBytes / ByteWidth(domain.operand_type()),
        by_depth ? operand.extent : domain.depth(), by_depth ? domain.depth() : operand.extent,
        operand.streams, [&](Trace& trace, const IndexExpr& line, const IndexExpr& lane) {
          trace.Visit(
              operand.array,
              domain.OperandAt(side, 0, by_depth ? line : lane, by_depth ? lane : line).index);
        });
  }
  const int lanes = EpilogueLanes(domain);
  epilogue_ = TraceChunks(lanes, domain.rows(), domain.columns(), {},
                          [&](Trace& trace, const IndexExpr& row, const IndexExpr& column) {
                            for (const Instruction* root : domain.EpilogueRoots())
                              trace.Visit(root, domain.ResultAt(*root, 0, row, column));
                          });
  const int64_t stores = lanes / std::gcd<int64_t>(lanes, domain.columns());
  epilogue_.each.instructions +=
      static_cast<double>(stores * std::ssize(domain.outputs())) * kStepStoreInstructions;
  for (const Fold& fold : domain.folds()) {
    const bool is_moments = fold[0]->Is(Opcode::kMoments);
    epilogue_.each.instructions += lanes * (InstructionCost(*fold[0]) + (is_moments ? 2 : 0));
    if (domain.groups_are_columns()) state_words_ += lanes * (is_moments ? 2 : 1);
    if (!domain.groups_are_columns()) epilogue_.each.instructions += 5 * kExchangeInstructions;
  }
}

// The second of two chunks shows what is not shared.
ProductCost::ChunkWork ProductCost::TraceChunks(int lanes, int64_t lines, int64_t length,
                                                const Instructions& streams, Visit visit) {
  VariablePool variables;
  const IndexExpr lane =
      variables.NewBelow(CeilDiv(length, lanes)) * lanes + VariablePool::Lane(lanes);
  Trace trace(view_, variables, lanes);
  std::array<Work, 2> totals;
  for (Work& total : totals) {
    visit(trace, variables.NewBelow(std::max<int64_t>(lines, 2)), lane);
    total.instructions = trace.instructions();
    for (const Trace::Read& load : trace.loads()) {
      const std::vector<ChunkPart> parts = PlanLoad(load.source->shape, load.index, lanes);
      const bool is_scattered = std::ssize(parts) > lanes / 2;
      total.instructions += load.repeats * static_cast<double>(parts.size()) *
                            (is_scattered ? kNarrowLoadInstructions : kAccessInstructions);
      if (absl::c_linear_search(streams, load.source)) continue;
      for (const ChunkPart& part : parts)
        total.words +=
            static_cast<int>(CeilDiv(int64_t{part.count} * ByteWidth(load.source->type()), 4));
    }
  }
  is_too_long_ |= trace.overflowed() || trace.code_size() > kLongestChunkCode;
  const Work each = {totals[1].instructions - totals[0].instructions,
                     totals[1].words - totals[0].words};
  return {{totals[0].instructions - each.instructions, totals[0].words - each.words}, each};
}

int ProductCost::Registers(const ProductPlan& plan) const {
  int prologue = 0;
  for (const int side : {0, 1}) {
    const ProductDomain::Operand& operand = domain_.operand(side);
    if (operand.input != nullptr && operand.is_aligned) continue;
    const auto& [once, each] = prologues_[side];
    prologue = std::max(
        prologue, once.words + 2 * (each.words + 4 * static_cast<int>(operand.streams.size())));
  }
  const int epilogue = (plan.StagingRounds(domain_) - 1) * plan.accumulators() / 2 +
                       epilogue_.once.words + plan.unrolled_passes * (epilogue_.each.words + 4) +
                       kEpilogueRegisters;
  // A warpgroup's fragments are in use all through the next prologue.
  const int fragments = !plan.by_warpgroup ? std::max(kFragmentRegisters - prologue, 0)
                        : plan.LoadsLeftFragments(domain_) ? 16 * plan.slabs
                                                           : 0;
  return kProductRegisters + state_words_ +
         std::max(plan.accumulators() + fragments + prologue, epilogue);
}

// Of one step of a block. Narrow tiles wait for shared memory, which gives a line each cycle.
double ProductCost::TensorCycles(const ProductPlan& plan) const {
  const double share = std::min(1.0, static_cast<double>(domain_.depth()) / StepDepth(domain_));
  const double lanes =
      device_.tensor_lanes_per_cycle * (plan.by_warpgroup ? kWarpgroupEfficiency : kWarpEfficiency);
  const double lines = plan.by_warpgroup ? plan.warpgroups * plan.slabs * (kSlabRows + plan.columns)
                                         : plan.rows() + 4 * plan.warpgroups * plan.columns;
  return share * std::max(plan.rows() * plan.columns * (kLineBytes / 2.0) / lanes, lines);
}

// For a thread, in one step.
double ProductCost::PrologueInstructions(const ProductPlan& plan) const {
  double instructions = kProductStepInstructions;
  if (!plan.by_warpgroup)
    instructions += plan.columns * (ByteWidth(domain_.operand_type()) == 4 ? 3 : 1);
  for (const int side : {0, 1}) {
    if (plan.UsesTensorMap(domain_, side)) continue;
    const auto& [once, each] = prologues_[side];
    const double fetches =
        static_cast<double>(domain_.operand(side).streams.size()) *
        (domain_.operand(side).is_dense ? kFetchInstructions : kWindowFetchInstructions);
    instructions += kProductStepInstructions + once.instructions +
                    plan.Chunks(side) * (each.instructions + fetches + kAccessInstructions);
  }
  return instructions;
}

// For a thread, in one tile.
double ProductCost::EpilogueInstructions(const ProductPlan& plan) const {
  const double passes = plan.StagingRounds(domain_) * plan.Passes(domain_);
  return kTileInstructions + kStagingInstructions * plan.accumulators() +
         passes * (epilogue_.each.instructions + kAccessInstructions +
                   (epilogue_.once.instructions + kProductStepInstructions) / plan.unrolled_passes);
}

// Of a block that has its multiprocessor to itself.
double ProductCost::TileLatencyUs(const ProductPlan& plan) const {
  const double instruction_us =
      std::max<double>(kCyclesPerTileInstruction, plan.warpgroups) / device_.cycles_per_us;
  const bool loads_late =
      prologues_[0].each.words + prologues_[1].each.words > 0 || plan.NeedsFence(domain_);
  const double step_us = std::max(
      {TensorCycles(plan) / device_.cycles_per_us,
       PrologueInstructions(plan) * instruction_us + (loads_late ? device_.memory_latency_us : 0),
       device_.memory_latency_us / (plan.stages - 1)});
  const int batches = plan.StagingRounds(domain_) * plan.Passes(domain_) / plan.unrolled_passes;
  return static_cast<double>(plan.Steps(domain_)) * step_us +
         EpilogueInstructions(plan) * instruction_us +
         (epilogue_loads() ? batches * device_.memory_latency_us : 0);
}

TimeTerms ProductCost::Estimate(const ProductPlan& plan) const {
  const int64_t tiles = plan.Tiles(domain_);
  const auto steps = static_cast<double>(plan.Steps(domain_));
  // Of the busiest multiprocessor.
  const auto own_tiles = static_cast<double>(CeilDiv(tiles, device_.multiprocessors));
  const double partial_bytes =
      plan.splits > 1 ? 4.0 * plan.splits * static_cast<double>(domain_.product().shape.count())
                      : 0;
  double step_bytes = 0;
  for (const int side : {0, 1}) {
    const double used =
        std::min<double>(1, static_cast<double>(domain_.operand(side).extent) / plan.extent(side));
    step_bytes += used * (plan.TileBytes(domain_, side) + plan.StreamBytes(domain_, side));
  }
  step_bytes *= std::min(1.0, static_cast<double>(domain_.depth()) / StepDepth(domain_));

  TimeTerms terms;
  terms.serial = kPipelineFillUs + 2 * partial_bytes / (device_.l2_speedup * device_.bytes_per_us);
  if (plan.splits > 1 || !domain_.folds().empty()) terms.serial += kProductMergeUs;
  terms.memory = static_cast<double>(view_.Bytes()) / device_.bytes_per_us;
  const double instruction_us =
      own_tiles * plan.threads() / (device_.lanes_per_cycle * device_.cycles_per_us);
  const double prologue_us = instruction_us * steps * PrologueInstructions(plan);
  const double epilogue_us = instruction_us * EpilogueInstructions(plan);
  terms.issue = prologue_us + epilogue_us;
  terms.caches = own_tiles * steps *
                     std::max(TensorCycles(plan), step_bytes / kFetchedBytesPerCycle) /
                     device_.cycles_per_us +
                 kExposedEpilogueShare * epilogue_us + kExposedPrologueShare * prologue_us;
  terms.latency = static_cast<double>(CeilDiv(tiles, plan.blocks)) * TileLatencyUs(plan);
  return terms;
}

}  // namespace fusor
