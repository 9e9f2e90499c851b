#include "compiler/passes/simplify/cse.h"

#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "ir/text/printer.h"

namespace fusor {
namespace {

struct HashByValue {
  size_t operator()(const Instruction* op) const {
    const auto* literal = std::get_if<Literal>(&op->attributes);
    const auto* position = std::get_if<Position>(&op->attributes);
    return absl::HashOf(op->opcode, op->shape, op->operands,
                        literal != nullptr ? literal->bytes() : "",
                        position != nullptr ? position->value : 0);
  }
};

struct EqualByValue {
  static auto Fields(const Instruction* op) {
    return std::tie(op->opcode, op->shape, op->operands, op->attributes, op->callees,
                    op->component);
  }
  bool operator()(const Instruction* a, const Instruction* b) const {
    return Fields(a) == Fields(b);
  }
};

}  // namespace

absl::StatusOr<bool> MergeCommonSubexpressions(Module& module) {
  bool changed = false;
  absl::flat_hash_map<std::string, Computation*> first_with_text;
  absl::flat_hash_map<const Computation*, Computation*> representative;
  for (Computation* computation : module.computations()) {
    absl::flat_hash_set<Instruction*, HashByValue, EqualByValue> seen;
    changed |= computation->Rewrite([&](Instruction& op) -> Instruction* {
      bool edited = false;
      for (Computation*& callee : op.callees) {
        edited |= representative.at(callee) != callee;
        callee = representative.at(callee);
      }
      Instruction* first = *seen.insert(&op).first;
      return first != &op || edited ? first : nullptr;
    });
    if (computation == &module.entry()) break;
    representative[computation] =
        first_with_text.try_emplace(ToCanonicalString(*computation), computation).first->second;
  }
  return changed;
}

}  // namespace fusor
