#include "compiler/schedule/rematerialize.h"

#include "absl/algorithm/container.h"
#include "compiler/backends/fusion_view.h"
#include "compiler/schedule/alias_analysis.h"

namespace fusor {
namespace {

// A second run costs time, so it has to save a noticeable amount.
constexpr int64_t kMinBytes = 32 << 20;
constexpr int64_t kMinPercentOfPeak = 2;

bool IsCheapToRepeat(const AliasAnalysis& flow, const AliasAnalysis::Step& step) {
  const auto moves_or_maps = [](const Instruction* op) { return op->callees.empty(); };
  return IsKernel(*step.op) && flow.IsSource(step) && step.outputs.size() == 1 &&
         absl::c_all_of(step.op->callees[0]->instructions(), moves_or_maps);
}

// `view` of the maker's array, as the same view of the repeat's. Any other operand stays as it is.
Instruction* Redirect(Instruction* view, const Instruction* maker, Instruction* repeat,
                      Computation& entry) {
  if (view == maker) return repeat;
  if (DoesWork(*view) || view->operands.size() != 1) return view;
  Instruction copy = *view;
  copy.operands = {Redirect(view->operand(0), maker, repeat, entry)};
  return copy.operands == view->operands ? view : entry.Append(std::move(copy));
}

}  // namespace

absl::StatusOr<bool> RematerializeAcrossPeak(Module& module) {
  Computation& entry = module.entry();
  const AliasAnalysis flow(entry);
  const std::vector<int64_t> live = flow.LiveBytes();
  if (live.empty()) return false;
  const int peak = static_cast<int>(absl::c_max_element(live) - live.begin());
  const int64_t least = std::max(kMinBytes, live[peak] * kMinPercentOfPeak / 100);

  // By the step that the repeat follows.
  InstructionMap<std::vector<const AliasAnalysis::Array*>> repeats;
  for (const AliasAnalysis::Step& step : flow.steps) {
    if (!IsCheapToRepeat(flow, step) || flow.ArenaBytes(step.outputs[0]) < least) continue;
    const AliasAnalysis::Array& array = flow.arrays[step.outputs[0]];
    const auto late = absl::c_lower_bound(array.readers, peak);
    if (late != array.readers.begin() && late != array.readers.end() && *late != peak)
      repeats[flow.steps[*late - 1].op].push_back(&array);
  }
  entry.Rewrite([&](Instruction& op) {
    const auto found = repeats.find(&op);
    if (found == repeats.end()) return nullptr;
    for (const AliasAnalysis::Array* array : found->second) {
      const Instruction* maker = flow.steps[array->writer].op;
      Instruction* repeat = entry.Append(*maker);
      module.Note(*maker, "it runs twice, so that its result is not kept through the peak");
      for (const int reader : array->readers) {
        if (reader < peak) continue;
        for (Instruction*& operand : flow.steps[reader].op->operands)
          operand = Redirect(operand, maker, repeat, entry);
      }
    }
    return nullptr;
  });
  return !repeats.empty();
}

}  // namespace fusor
