#include "compiler/passes/expand/scalar_functions.h"

namespace fusor {

const Instruction* FindNonScalarWork(const Computation& function) {
  for (const Instruction* op : function.instructions()) {
    if (op == function.root() && op->Is(Opcode::kTuple)) continue;
    const bool is_plain =
        IsElementwise(op->opcode) || op->Is(Opcode::kParameter) || op->Is(Opcode::kConstant);
    if (!is_plain || op->shape.rank() > 0) return op;
  }
  return nullptr;
}

InstructionMap<Instruction*> SpreadOverArrays(Builder& b, const Computation& function,
                                              const Arrays& arguments) {
  InstructionMap<Instruction*> arrays;
  for (const Instruction* op : function.instructions()) {
    Arrays operands;
    for (const Instruction* operand : op->operands) operands.push_back(arrays.at(operand));
    Instruction* array =
        op->Is(Opcode::kParameter) ? arguments[op->position()] : b.Clone(*op, operands);
    arrays[op] = op->Is(Opcode::kConstant) ? b.Broadcast(array, arguments[0]->dims(), {}) : array;
  }
  return arrays;
}

Arrays ApplyToArrays(Builder& b, const Computation& function, const Arrays& arguments) {
  return b.Unpack(SpreadOverArrays(b, function, arguments).at(function.root()));
}

}  // namespace fusor
