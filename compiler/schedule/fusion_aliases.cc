#include "compiler/schedule/fusion_aliases.h"

#include <set>

#include "absl/algorithm/container.h"
#include "compiler/backends/generated/plan/bundle_plan.h"
#include "compiler/backends/generated/plan/trace.h"

namespace fusor {
namespace {

using enum Alias::Kind;
using Pairs = std::set<std::pair<int, int>>;

// Whether the thread that stores an element of such an array computes it once, and alone.
bool HasOneWriter(const FusionView& view, const Shape& array) {
  const auto reduction = std::ranges::find(view.body, OpKind::kReduction, &Instruction::kind);
  if (reduction != view.body.end()) return array.count() == (*reduction)->shape.count();
  return absl::c_all_of(view.outputs,
                        [&](const Instruction* x) { return x->dims() == array.dims(); });
}

// Whether each of its elements reads the input only where it is stored itself.
bool ReadsInPlace(const FusionView& view, const Instruction& output, const Instruction& input) {
  VariablePool variables;
  Trace trace(view, variables, 1);
  const Index index = NewIndex(output.dims(), variables);
  trace.Visit(&output, index);
  return !trace.overflowed() && ByteWidth(output.type()) == ByteWidth(input.type()) &&
         absl::c_all_of(trace.loads(), [&](const Trace::Read& load) {
           return load.source != &input ||
                  Linearize(load.index, input.dims()) == Linearize(index, output.dims());
         });
}

// If only one output follows from the input, and through nothing that shares work among threads.
std::optional<int> OnlyFollower(const FusionView& view, const InstructionSet& dependents) {
  const auto follows = [&](const Instruction* op) { return dependents.contains(op); };
  if (absl::c_count_if(view.outputs, follows) != 1 ||
      !absl::c_all_of(dependents, [](const Instruction* op) {
        return IsElementwise(op->opcode) || op->kind() == OpKind::kMovement;
      }))
    return std::nullopt;
  return absl::c_find_if(view.outputs, follows) - view.outputs.begin();
}

Pairs OverwritesOfKernel(const FusionView& view) {
  Pairs pairs;
  for (int input = 0; input < std::ssize(view.inputs); ++input) {
    InstructionSet dependents = {view.inputs[input]};
    for (const Instruction* op : view.body) {
      if (absl::c_any_of(op->operands,
                         [&](const Instruction* x) { return dependents.contains(x); }))
        dependents.insert(op);
    }
    dependents.erase(view.inputs[input]);
    if (const std::optional<int> output = OnlyFollower(view, dependents);
        output && ReadsInPlace(view, *view.outputs[*output], *view.inputs[input]))
      pairs.emplace(*output, input);
    if (view.FindProduct() != nullptr || !HasOneWriter(view, view.inputs[input]->shape) ||
        !absl::c_all_of(dependents, [&](const Instruction* op) {
          return IsElementwise(op->opcode) && op->dims() == view.inputs[input]->dims();
        })) {
      continue;
    }
    for (int output = 0; output < std::ssize(view.outputs); ++output) {
      if (dependents.contains(view.outputs[output])) pairs.emplace(output, input);
    }
  }
  return pairs;
}

Pairs ElementwiseOverwrites(const Computation& fused) {
  const FusionView view = FusionView::Of(fused);
  if (!IsBundle(view)) return OverwritesOfKernel(view);
  const auto users = UsersOf(fused);
  Pairs pairs;
  for (size_t i = 0; i < view.outputs.size(); ++i) {
    const Instruction& part = *view.outputs[i];
    const std::vector<int> arguments = ArgumentsOfPart(view, i);
    for (const auto& [output, input] : ElementwiseOverwrites(*part.callees[0])) {
      if (users.at(part.operand(input)).size() > 1) continue;
      pairs.emplace(arguments[part.operands.size() + output] - std::ssize(view.inputs),
                    arguments[input]);
    }
  }
  return pairs;
}

std::vector<Alias> AliasesOfBundle(const Computation& fused) {
  const FusionView view = FusionView::Of(fused);
  const auto users = UsersOf(fused);
  std::vector<Alias> aliases;
  for (size_t i = 0; i < view.outputs.size(); ++i) {
    const Instruction& part = *view.outputs[i];
    for (const auto& [kind, output, input] : InPlaceAliases(*part.callees[0])) {
      const std::vector<int> arguments = ArgumentsOfPart(view, i);
      const bool is_shared = users.at(part.operand(input)).size() > 1 ||
                             absl::c_count(part.operands, part.operand(input)) > 1;
      aliases.push_back(
          {is_shared ? kUpdatesCopy : kind,
           arguments[part.operands.size() + output] - static_cast<int>(view.inputs.size()),
           arguments[input]});
    }
  }
  return aliases;
}

}  // namespace

std::vector<Alias> InPlaceAliases(const Computation& fused) {
  const Instruction& root = *fused.root();
  if (root.Is(Opcode::kTuple) && root.operand(0)->Is(Opcode::kFusion))
    return AliasesOfBundle(fused);
  if (!root.Is(Opcode::kScatterRuns) && !root.Is(Opcode::kSortPass)) return {};
  const auto users = UsersOf(fused);
  const auto is_read_once = [&](const Instruction* x) {
    return x->Is(Opcode::kParameter) && users.at(x).size() == 1 &&
           absl::c_count(root.operands, x) == 1;
  };
  const auto number = [](const Instruction* parameter) {
    return static_cast<int>(parameter->position());
  };
  if (root.Is(Opcode::kScatterRuns)) {
    const Instruction* target = root.operand(root.component.value_or(0));
    return {{is_read_once(target) ? kUpdates : kUpdatesCopy, 0, number(target)}};
  }
  std::vector<Alias> aliases;
  for (int i = 0; i < std::ssize(root.operands); ++i) {
    if (is_read_once(root.operand(i))) aliases.push_back({kOverwrites, i, number(root.operand(i))});
  }
  return aliases;
}

bool ToleratesAlias(const Computation& fused, int output, int input) {
  return ElementwiseOverwrites(fused).contains({output, input});
}

}  // namespace fusor
