#include "compiler/backends/generated/plan/kernel_plan.h"

#include <algorithm>

#include "compiler/backends/costs.h"
#include "compiler/backends/generated/plan/loop_planner.h"
#include "compiler/backends/generated/plan/reduction_planner.h"
#include "support/status.h"

namespace fusor {
namespace {

// The choices that make a plan what it is.
Dims Traits(const LoopPlan& plan) {
  Dims traits = plan.tile;
  traits.insert(traits.end(),
                {plan.repeat, plan.threads, plan.patch.empty() ? 0 : plan.patch[0].count});
  return traits;
}

Dims Traits(const ReductionPlan& plan) {
  return {static_cast<int64_t>(plan.scope),
          plan.scope == Scope::kGrid ? plan.waves : plan.splits,
          plan.lanes,
          plan.group_threads,
          plan.threads(),
          int64_t{plan.threads()} * plan.blocks_per_multiprocessor};
}

// The other plans have no rivals.
Dims Traits(const auto&) { return {}; }

// From 0 for plans with nothing in common to 1 for twins.
double Likeness(const KernelPlan& a, const KernelPlan& b) {
  const auto traits = [](const auto& plan) { return Traits(plan); };
  const Dims first = std::visit(traits, a);
  const Dims second = std::visit(traits, b);
  double likeness = 1;
  for (size_t i = 0; i < first.size(); ++i) likeness *= first[i] == second[i] ? 1 : 0.4;
  return likeness;
}

absl::StatusOr<Candidate> PlanBundle(const FusionView& view, const DeviceDescription& device) {
  BundlePlan bundle;
  double microseconds = device.launch_us;
  for (const Instruction* part : view.outputs) {
    ASSIGN_OR_RETURN(const std::vector<Candidate> ranked,
                     PlanKernel(FusionView::Of(*part->callees[0]), device));
    // The planner starts from this number, so some plan has it.
    const auto chosen = std::ranges::find(ranked, LoopPlan().threads, [](const Candidate& loop) {
      return std::get<LoopPlan>(loop.plan).threads;
    });
    bundle.parts.push_back(std::get<LoopPlan>(chosen->plan));
    microseconds += chosen->estimated_us - device.launch_us;
  }
  return Candidate{bundle, microseconds};
}

}  // namespace

std::string ToString(const KernelPlan& plan) {
  return std::visit([](const auto& chosen) { return chosen.ToString(); }, plan);
}

absl::StatusOr<std::vector<Candidate>> PlanKernel(const FusionView& view,
                                                  const DeviceDescription& device) {
  std::vector<Candidate> candidates;
  const Instruction& first = *view.outputs[0];
  if (IsBundle(view)) {
    ASSIGN_OR_RETURN(candidates.emplace_back(), PlanBundle(view, device));
  } else if (first.Is(Opcode::kScatterRuns)) {
    candidates = {{ScatterPlan::For(first), device.launch_us}};
  } else if (first.Is(Opcode::kSortPass)) {
    candidates = {{SortPlan::For(first), device.launch_us}};
  } else if (view.HasReduction()) {
    ASSIGN_OR_RETURN(const ReductionDomain domain, ReductionDomain::Of(view));
    candidates = PlanReduction(view, domain, device);
  } else {
    ASSIGN_OR_RETURN(const LoopDomain domain, LoopDomain::Of(view));
    candidates = PlanLoop(view, domain, device);
  }
  if (candidates.empty()) return Unimplemented("no plan fits the device");
  std::ranges::stable_sort(candidates, {}, &Candidate::estimated_us);
  return candidates;
}

std::vector<Candidate> Shortlist(const std::vector<Candidate>& ranked, int count) {
  constexpr double kTwinPenalty = 0.1;
  std::vector<double> scores;
  scores.reserve(ranked.size());
  for (const Candidate& candidate : ranked) scores.push_back(candidate.estimated_us);
  std::vector<Candidate> chosen;
  while (std::ssize(chosen) < std::min<int64_t>(count, std::ssize(ranked))) {
    const size_t best = std::ranges::min_element(scores) - scores.begin();
    chosen.push_back(ranked[best]);
    for (size_t i = 0; i < ranked.size(); ++i)
      scores[i] *= 1 + kTwinPenalty * Likeness(ranked[i].plan, ranked[best].plan);
    scores[best] = std::numeric_limits<double>::infinity();
  }
  return chosen;
}

}  // namespace fusor
