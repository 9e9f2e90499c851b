#include "compiler/passes/lower/rebuild.h"

#include "absl/algorithm/container.h"
#include "support/status.h"

namespace fusor {

absl::Status Rebuild(Module& module, Translation translate) {
  absl::flat_hash_map<const Computation*, Computation*> rebuilt;
  for (const Computation* original : module.UnclaimedComputations()) {
    Computation& computation = module.AppendComputation(original->name());
    Builder b(module, computation);
    InstructionMap<Instruction*> values;
    for (const Instruction* op : original->instructions()) {
      Instruction copy = *op;
      for (Instruction*& operand : copy.operands) operand = values.at(operand);
      for (Computation*& callee : copy.callees) {
        if (!std::holds_alternative<LibraryCall>(op->attributes)) callee = rebuilt.at(callee);
      }
      const size_t first = computation.instructions().size();
      const absl::StatusOr<Instruction*> value = translate(*op, std::move(copy), b);
      RETURN_IF_ERROR(At("instruction " + op->name, value.ok() ? b.status() : value.status()));
      values[op] = *value;
      for (Instruction* added : absl::MakeSpan(computation.instructions()).subspan(first))
        added->source = op->source;
    }
    computation.set_root(values.at(original->root()));
    rebuilt[original] = &computation;
  }
  return absl::OkStatus();
}

Shape MapLeaves(const Shape& shape, absl::FunctionRef<Shape(const Shape&)> map) {
  if (!shape.is_tuple()) return map(shape);
  std::vector<Shape> elements;
  for (const Shape& element : shape.elements()) elements.push_back(MapLeaves(element, map));
  return Shape::Tuple(std::move(elements));
}

bool Touches(const Instruction& op, bool (*is_wanted)(Type)) {
  const auto is_array = [&](const Shape& shape) { return is_wanted(shape.type()); };
  // A tuple has the type pred, and an instruction that takes an array out of it touches that.
  return is_array(op.shape) ||
         (!op.Is(Opcode::kTuple) && op.shape.is_tuple() &&
          absl::c_any_of(op.shape.Leaves(), is_array)) ||
         absl::c_any_of(op.operands, [&](const Instruction* x) { return is_array(x->shape); });
}

bool HasInstruction(const Module& module, absl::FunctionRef<bool(const Instruction&)> is_wanted) {
  return absl::c_any_of(module.UnclaimedComputations(), [&](const Computation* computation) {
    return absl::c_any_of(computation->instructions(), [&](auto* op) { return is_wanted(*op); });
  });
}

}  // namespace fusor
