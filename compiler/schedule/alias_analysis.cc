#include "compiler/schedule/alias_analysis.h"

#include "absl/algorithm/container.h"
#include "compiler/backends/backends.h"

namespace fusor {

namespace {

using enum Alias::Kind;

// The arrays of a loop's state that stay in one buffer through its trips.
std::vector<Alias> LoopAliases(const Computation& computation) {
  const AliasAnalysis body(computation, /*is_loop_body=*/true);
  std::vector<Alias> aliases;
  for (int i = 0; i < std::ssize(body.results); ++i) {
    if (body.arrays[body.results[i]].buffer != body.arguments[i]) continue;
    aliases.push_back(
        {body.originals[body.results[i]] == body.arguments[i] ? kUnchanged : kUpdates, i, i});
  }
  return aliases;
}

std::vector<Alias> LibraryAliases(const LibraryCall& call) {
  for (const Backend* backend : Backends()) {
    if (const auto pair = backend->Overwrite(call))
      return {{kOverwrites, pair->first, pair->second}};
  }
  return {};
}

std::vector<Alias> AliasesOf(const Instruction& op) {
  if (const auto* call = std::get_if<LibraryCall>(&op.attributes)) return LibraryAliases(*call);
  if (op.Is(Opcode::kWhile)) return LoopAliases(*op.callees[0]);
  return op.Is(Opcode::kFusion) ? InPlaceAliases(*op.callees[0]) : std::vector<Alias>();
}

}  // namespace

AliasAnalysis::AliasAnalysis(const Computation& computation, bool is_loop_body) {
  for (Instruction* op : computation.instructions()) Define(*op);
  for (const Instruction* parameter : computation.Parameters())
    absl::c_copy(arrays_of.at(parameter), std::back_inserter(arguments));
  results = arrays_of.at(computation.root());
  for (const int result : results) arrays[result].is_result = true;
  ShareBuffers(is_loop_body);
}

AliasAnalysis::AliasAnalysis(const Module& module) : AliasAnalysis(module.entry()) {
  for (const auto& [argument, result] : module.donations())
    arrays[results[result]].donor = arguments[argument];
}

void AliasAnalysis::Define(Instruction& op) {
  std::vector<int> operands;
  if (op.Is(Opcode::kGetTupleElement)) {
    const auto [first, count] = op.operand(0)->shape.LeavesOf(op.position());
    const auto all = absl::MakeSpan(arrays_of.at(op.operand(0)));
    absl::c_copy(all.subspan(first, count), std::back_inserter(operands));
  } else {
    for (const Instruction* operand : op.operands)
      absl::c_copy(arrays_of.at(operand), std::back_inserter(operands));
  }
  std::vector<int>& own = arrays_of[&op];
  if (!DoesWork(op) && op.kind() != OpKind::kLeaf) {
    own = std::move(operands);
    return;
  }
  const int number = DoesWork(op) ? static_cast<int>(steps.size()) : kNone;
  for (const Shape& leaf : op.shape.Leaves()) {
    originals.push_back(own.emplace_back(static_cast<int>(arrays.size())));
    arrays.push_back({leaf.bytes(), number});
  }
  if (!DoesWork(op)) return;
  Step& step = steps.emplace_back(Step{&op, {}, own, AliasesOf(op), operands});
  for (const int input : operands) {
    std::vector<int>& readers = arrays[input].readers;
    if (!readers.empty() && readers.back() == number) continue;
    readers.push_back(number);
    step.inputs.push_back(input);
  }
  for (const auto& [kind, output, input] : step.aliases) {
    if (kind == kUnchanged) originals[own[output]] = originals[operands[input]];
  }
}

void AliasAnalysis::ShareBuffers(bool is_loop_body) {
  // An array can be overwritten by the step that has the only read that is left of it.
  std::vector<int> reads_left(arrays.size());
  for (const Step& step : steps) {
    for (const int operand : step.operands) ++reads_left[originals[operand]];
  }
  for (const int result : results) ++reads_left[originals[result]];
  std::vector<int> next(arrays.size(), kNone);
  for (const Step& step : steps) {
    for (const auto& [kind, output, input] : step.aliases) {
      const int array = originals[step.operands[input]];
      if (reads_left[array] == 1 && (kind == kOverwrites || kind == kUpdates))
        next[array] = step.outputs[output];
    }
    for (const int operand : step.operands) --reads_left[originals[operand]];
  }

  std::vector<bool> is_writable(arrays.size());
  for (size_t i = 0; is_loop_body && i < arguments.size(); ++i) {
    int last = arguments[i];
    while (next[last] != kNone) last = next[last];
    is_writable[arguments[i]] = last == originals[results[i]];
  }
  for (int i = 0; i < std::ssize(arrays); ++i) {
    Array& array = arrays[i];
    if (array.buffer == kNone) array.buffer = originals[i] == i ? i : arrays[originals[i]].buffer;
    if (next[i] != kNone && (array.writer != kNone || is_writable[i]))
      arrays[next[i]].buffer = array.buffer;
  }
}

bool AliasAnalysis::IsSource(const Step& step) const {
  return absl::c_all_of(step.inputs, [&](int input) { return arrays[input].writer == kNone; });
}

bool AliasAnalysis::IsSink(const Step& step) const {
  return absl::c_all_of(step.outputs, [&](int output) { return arrays[output].readers.empty(); });
}

int64_t AliasAnalysis::ArenaBytes(int array) const {
  return arrays[array].is_result || arrays[array].writer == kNone ? 0 : arrays[array].bytes;
}

std::vector<int64_t> AliasAnalysis::LiveBytes() const {
  std::vector<int64_t> live(steps.size() + 1);
  for (int i = 0; i < std::ssize(arrays); ++i) {
    const Array& array = arrays[i];
    if (array.writer == kNone) continue;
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
