#include "ir/verifier.h"

#include "absl/container/flat_hash_set.h"
#include "ir/inference/shape_inference.h"
#include "support/status.h"

namespace fusor {
namespace {

// Holds the instructions and computations that have been defined so far.
using Defined = absl::flat_hash_set<const void*>;

absl::Status VerifyInstruction(const Instruction& instruction, const Defined& instructions,
                               const Defined& computations) {
  for (const Instruction* operand : instruction.operands) {
    if (!instructions.contains(operand)) return InvalidArgument("an operand does not precede it");
  }
  for (const Computation* callee : instruction.callees) {
    if (!computations.contains(callee)) return InvalidArgument("a callee does not precede it");
  }
  ASSIGN_OR_RETURN(const Shape inferred, InferShape(instruction));
  if (inferred != instruction.shape) {
    return InvalidArgument("its shape is ", instruction.shape, ", but this ",
                           NameOf(instruction.opcode), " gives ", inferred);
  }
  return absl::OkStatus();
}

absl::Status VerifyComputation(const Computation& computation, const Defined& computations) {
  Defined instructions;
  for (const Instruction* instruction : computation.instructions()) {
    const absl::Status status = VerifyInstruction(*instruction, instructions, computations);
    if (!status.ok()) return At("instruction " + instruction->name, status);
    instructions.insert(instruction);
  }
  if (!instructions.contains(computation.root())) {
    return InvalidArgument("computation ", computation.name(), " has no root");
  }
  int64_t expected = 0;
  for (const Instruction* parameter : computation.Parameters()) {
    if (parameter->position() != expected++) {
      return InvalidArgument("instruction ", parameter->name, ": parameters must be numbered from ",
                             "0 with no gaps or repeats; expected ", expected - 1, ", got ",
                             parameter->position());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Verify(const Module& module) {
  Defined computations;
  for (const Computation* computation : module.computations()) {
    RETURN_IF_ERROR(VerifyComputation(*computation, computations));
    computations.insert(computation);
  }
  return absl::OkStatus();
}

}  // namespace fusor
