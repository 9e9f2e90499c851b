#include "compiler/backends/generated/plan/kernel_plan.h"

#include <algorithm>

#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/loop_planner.h"
#include "compiler/backends/generated/plan/product_planner.h"
#include "compiler/backends/generated/plan/reduction_planner.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

Dims Traits(const LoopPlan& plan) {
  Dims traits = plan.tile;
  traits.insert(traits.end(), {plan.lanes, plan.repeat, plan.threads,
                               plan.patch.empty() ? 0 : plan.patch[0].count});
  return traits;
}

Dims Traits(const ReductionPlan& plan) {
  return {static_cast<int64_t>(plan.scope),
          plan.scope == Scope::kGrid ? plan.waves : plan.splits,
          plan.lanes,
          Product(plan.patch),
          plan.group_threads,
          plan.threads(),
          int64_t{plan.threads()} * plan.blocks_per_multiprocessor};
}

Dims Traits(const ProductPlan& plan) {
  return {plan.rows(),
          plan.columns,
          plan.warpgroups,
          plan.splits,
          plan.blocks_per_multiprocessor,
          plan.by_warpgroup ? 1 : 0};
}

// The other plans have nothing to choose.
Dims Traits(const auto&) { return {}; }

absl::StatusOr<EstimatedPlan> PlanBundle(const FusionView& view, const DeviceDescription& device) {
  BundlePlan bundle;
  double microseconds = device.launch_us;
  for (const Instruction* part : view.outputs) {
    ASSIGN_OR_RETURN(const std::vector<EstimatedPlan> ranked,
                     PlanKernel(FusionView::Of(*part->callees[0]), device));
    if (const auto* scatter = std::get_if<ScatterPlan>(&ranked[0].plan)) {
      bundle.parts.emplace_back(*scatter);
      continue;
    }
    // The planner starts from this number, so some plan has it.
    const auto chosen = std::ranges::find(
        ranked, ScatterPlan::kThreads,
        [](const EstimatedPlan& loop) { return std::get<LoopPlan>(loop.plan).threads; });
    bundle.parts.emplace_back(std::get<LoopPlan>(chosen->plan));
    microseconds += chosen->estimated_us - device.launch_us;
  }
  return EstimatedPlan{bundle, microseconds};
}

}  // namespace

std::string ToString(const KernelPlan& plan) {
  return std::visit([](const auto& chosen) { return chosen.ToString(); }, plan);
}

Dims TraitsOf(const KernelPlan& plan) {
  return std::visit([](const auto& chosen) { return Traits(chosen); }, plan);
}

absl::StatusOr<std::vector<EstimatedPlan>> PlanKernel(const FusionView& view,
                                                      const DeviceDescription& device) {
  std::vector<EstimatedPlan> candidates;
  const Instruction& first = *view.outputs[0];
  if (IsBundle(view)) {
    ASSIGN_OR_RETURN(candidates.emplace_back(), PlanBundle(view, device));
  } else if (first.Is(Opcode::kScatterRuns)) {
    candidates = {{ScatterPlan::For(first), device.launch_us}};
  } else if (first.Is(Opcode::kSortPass)) {
    candidates = {{SortPlan::For(first), device.launch_us}};
  } else if (view.FindProduct() != nullptr) {
    ASSIGN_OR_RETURN(const ProductDomain domain, ProductDomain::Of(view));
    candidates = PlanProduct(view, domain, device);
  } else if (view.HasReduction()) {
    ASSIGN_OR_RETURN(const ReductionDomain domain, ReductionDomain::Of(view));
    candidates = PlanReduction(view, domain, device);
  } else {
    ASSIGN_OR_RETURN(const LoopDomain domain, LoopDomain::Of(view));
    candidates = PlanLoop(view, domain, device);
  }
  if (candidates.empty()) return Unimplemented("no plan fits the device");
  std::ranges::stable_sort(candidates, {}, &EstimatedPlan::estimated_us);
  return candidates;
}

}  // namespace fusor
