#include "compiler/passes/simplify/inline_calls.h"

#include "compiler/passes/pass.h"

namespace fusor {

// Callees come first, so each is free of calls by the time that it is copied.
absl::StatusOr<bool> InlineCalls(Module& module) {
  return RewriteAll(module, [](Instruction& call, Builder& b) {
    return call.Is(Opcode::kCall) ? b.Inline(*call.callees[0], call.operands) : nullptr;
  });
}

}  // namespace fusor
