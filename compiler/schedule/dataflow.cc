#include "compiler/schedule/dataflow.h"

#include "absl/algorithm/container.h"

namespace fusor {

Dataflow::Dataflow(const Computation& computation) {
  for (Instruction* op : computation.instructions()) {
    std::vector<int> own;
    if (op->Is(Opcode::kGetTupleElement)) {
      const auto [first, count] = op->operand(0)->shape.LeavesOf(op->position());
      const auto all = absl::MakeSpan(arrays_of.at(op->operand(0)));
      absl::c_copy(all.subspan(first, count), std::back_inserter(own));
    } else {
      for (const Instruction* operand : op->operands)
        absl::c_copy(arrays_of.at(operand), std::back_inserter(own));
    }
    const int number = DoesWork(*op) ? static_cast<int>(steps.size()) : kNobody;
    if (DoesWork(*op)) {
      Step& step = steps.emplace_back(Step{op});
      for (const int input : std::exchange(own, {})) {
        std::vector<int>& readers = arrays[input].readers;
        if (!readers.empty() && readers.back() == number) continue;
        readers.push_back(number);
        step.inputs.push_back(input);
      }
    }
    if (DoesWork(*op) || op->kind() == OpKind::kLeaf) {
      for (const Shape& leaf : op->shape.Leaves()) {
        own.push_back(static_cast<int>(arrays.size()));
        arrays.push_back({leaf.bytes(), number});
      }
    }
    if (DoesWork(*op)) steps.back().outputs = own;
    arrays_of[op] = std::move(own);
  }
  for (const int result : arrays_of.at(computation.root())) arrays[result].is_result = true;
}

bool Dataflow::IsSource(const Step& step) const {
  return absl::c_all_of(step.inputs, [&](int input) { return arrays[input].writer == kNobody; });
}

bool Dataflow::IsSink(const Step& step) const {
  return absl::c_all_of(step.outputs, [&](int output) { return arrays[output].readers.empty(); });
}

int64_t Dataflow::ArenaBytes(int array) const {
  return arrays[array].is_result || arrays[array].writer == kNobody ? 0 : arrays[array].bytes;
}

std::vector<int64_t> Dataflow::LiveBytes() const {
  std::vector<int64_t> live(steps.size() + 1);
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const Array& array = arrays[i];
    if (array.writer == kNobody) continue;
    live[array.writer] += ArenaBytes(i);
    live[(array.readers.empty() ? array.writer : array.readers.back()) + 1] -= ArenaBytes(i);
  }
  absl::c_partial_sum(live, live.begin());
  live.pop_back();
  return live;
}

void Reorder(Computation& computation, const std::vector<Instruction*>& steps) {
  InstructionMap<size_t> places;
  for (const Instruction* step : steps) places.emplace(step, places.size() + 1);
  std::vector<Instruction*> order = computation.instructions();
  for (const Instruction* op : order) {
    if (DoesWork(*op)) continue;
    size_t place = 0;
    for (const Instruction* operand : op->operands) place = std::max(place, places.at(operand));
    places[op] = place;
  }
  std::ranges::stable_sort(order, {}, [&](const Instruction* op) { return places.at(op); });
  computation.Keep(std::move(order));
}

}  // namespace fusor
