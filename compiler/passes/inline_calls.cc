#include "compiler/passes/inline_calls.h"

#include "compiler/passes/pass.h"

namespace fusor {

// Callees come first, so each is free of calls by the time that it is copied.
absl::StatusOr<bool> InlineCalls(Module& module) {
  return RewriteAll(module, [](Instruction& call, Builder& b) -> Instruction* {
    if (!call.Is(Opcode::kCall)) return nullptr;
    InstructionMap<Instruction*> copies;
    for (const Instruction* op : call.callees[0]->instructions()) {
      std::vector<Instruction*> operands;
      for (const Instruction* operand : op->operands) operands.push_back(copies.at(operand));
      copies[op] =
          op->Is(Opcode::kParameter) ? call.operand(op->position()) : b.Clone(*op, operands);
    }
    return copies.at(call.callees[0]->root());
  });
}

}  // namespace fusor
