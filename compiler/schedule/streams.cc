#include "compiler/schedule/streams.h"

#include "absl/algorithm/container.h"

namespace fusor {
namespace {

constexpr int kSourceStream = 1;
constexpr int kBranchStream = 2;
// A longer kernel fills the device, so it gains nothing from company, and two crowd the L2 cache.
constexpr double kMaxMovedUs = 25;
// Waiting across streams costs a few percent.
constexpr double kMinMovedShare = 0.2;

std::vector<bool> CriticalPath(const AliasAnalysis& flow, const std::vector<StepCost>& costs) {
  std::vector<double> ends(costs.size());
  std::vector<int> last_awaited(costs.size(), AliasAnalysis::kNone);
  for (size_t i = 0; i < costs.size(); ++i) {
    for (const int input : flow.steps[i].inputs) {
      const int writer = flow.arrays[input].writer;
      if (writer == AliasAnalysis::kNone || ends[writer] <= ends[i]) continue;
      ends[i] = ends[writer];
      last_awaited[i] = writer;
    }
    ends[i] += costs[i].microseconds;
  }
  std::vector<bool> is_critical(costs.size());
  for (auto i = absl::c_max_element(ends) - ends.begin(); i != AliasAnalysis::kNone;
       i = last_awaited[i]) {
    is_critical[i] = true;
  }
  return is_critical;
}

}  // namespace

InstructionMap<int> AssignStreams(const AliasAnalysis& flow,
                                  absl::FunctionRef<StepCost(const Instruction&)> cost_of) {
  // Events cost the host as much as launches, unless the run is long and steady enough to replay.
  constexpr size_t kMinSteps = 8;
  const auto is_control_flow = [](const AliasAnalysis::Step& step) {
    return step.op->kind() == OpKind::kControlFlow;
  };
  if (flow.steps.size() < kMinSteps || absl::c_any_of(flow.steps, is_control_flow)) return {};

  std::vector<StepCost> costs;
  costs.reserve(flow.steps.size());
  for (const AliasAnalysis::Step& step : flow.steps) costs.push_back(cost_of(*step.op));
  const std::vector<bool> is_critical = CriticalPath(flow, costs);
  InstructionMap<int> streams;
  double total_us = 0;
  double moved_us = 0;
  for (size_t i = 0; i < costs.size(); ++i) {
    total_us += costs[i].microseconds;
    if (is_critical[i] || costs[i].needs_whole_device || costs[i].microseconds > kMaxMovedUs)
      continue;
    moved_us += costs[i].microseconds;
    streams[flow.steps[i].op] = flow.IsSource(flow.steps[i]) ? kSourceStream : kBranchStream;
  }
  if (moved_us < kMinMovedShare * total_us) streams.clear();
  return streams;
}

}  // namespace fusor
