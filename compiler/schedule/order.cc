#include "compiler/schedule/order.h"

#include <deque>

#include "absl/algorithm/container.h"
#include "compiler/schedule/alias_analysis.h"

namespace fusor {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const Module& module) : flow_(module), is_placed_(flow_.steps.size()) {
    for (const AliasAnalysis::Array& array : flow_.arrays)
      readers_left_.push_back(array.readers.size());
  }

  std::vector<Instruction*> Order() && {
    for (int step = 0; step < std::ssize(flow_.steps); ++step) {
      if (!IsLazy(step)) Place(step);
      while (!worth_a_look_.empty()) {
        const int next = worth_a_look_.front();
        worth_a_look_.pop_front();
        if (IsEager(next)) Place(next);
      }
    }
    return std::move(order_);
  }

 private:
  bool IsLazy(int step) const {
    return flow_.IsSource(flow_.steps[step]) && !flow_.IsSink(flow_.steps[step]);
  }

  bool IsWritten(int array) const {
    const int writer = flow_.arrays[array].writer;
    return writer == AliasAnalysis::kNone || is_placed_[writer];
  }

  // Running early could cost these a copy of what they overwrite.
  bool UpdatesInPlace(const AliasAnalysis::Step& step) const {
    if (step.op->kind() == OpKind::kControlFlow || !step.aliases.empty()) return true;
    return absl::c_any_of(step.outputs, [&](int output) {
      const int donor = flow_.arrays[output].donor;
      return donor != AliasAnalysis::kNone &&
             readers_left_[donor] > (absl::c_linear_search(step.inputs, donor) ? 1 : 0);
    });
  }

  bool IsEager(int number) const {
    const AliasAnalysis::Step& step = flow_.steps[number];
    if (is_placed_[number] || IsLazy(number) || UpdatesInPlace(step) ||
        !absl::c_all_of(step.inputs, [&](int input) {
          return IsWritten(input) || IsLazy(flow_.arrays[input].writer);
        }))
      return false;
    int64_t growth = 0;
    for (const int output : step.outputs) growth += flow_.ArenaBytes(output);
    for (const int input : step.inputs) {
      if (!IsWritten(input)) growth += flow_.ArenaBytes(input);
      if (readers_left_[input] == 1) growth -= flow_.ArenaBytes(input);
    }
    return growth <= 0;
  }

  void Place(int number) {
    if (is_placed_[number]) return;
    const AliasAnalysis::Step& step = flow_.steps[number];
    for (const int input : step.inputs) {
      if (!IsWritten(input)) Place(flow_.arrays[input].writer);
    }
    is_placed_[number] = true;
    order_.push_back(step.op);
    const auto look_at_readers = [&](int array) {
      absl::c_copy(flow_.arrays[array].readers, std::back_inserter(worth_a_look_));
    };
    absl::c_for_each(step.outputs, look_at_readers);
    for (const int input : step.inputs) {
      if (--readers_left_[input] == 1) look_at_readers(input);
    }
  }

  AliasAnalysis flow_;
  std::vector<size_t> readers_left_;
  std::vector<bool> is_placed_;
  std::deque<int> worth_a_look_;
  std::vector<Instruction*> order_;
};

}  // namespace

absl::StatusOr<bool> OrderForMemory(Module& module) {
  const std::vector<Instruction*> before = module.entry().instructions();
  Reorder(module.entry(), Scheduler(module).Order());
  return module.entry().instructions() != before;
}

}  // namespace fusor
