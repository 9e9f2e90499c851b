#pragma once

#include "ir/module.h"

namespace fusor {

// Appends instructions to a computation and infers their shapes. The first error sticks, so a
// caller builds a whole expression and checks `status()` once.
class Builder {
 public:
  Builder(Module& module, Computation& computation) : module_(module), computation_(computation) {}

  const absl::Status& status() const { return status_; }

  // The general form. `instruction.shape` matters only where the operands leave it open.
  Instruction* Emit(Instruction instruction);
  // A copy of `original` on other operands.
  Instruction* Clone(const Instruction& original, std::vector<Instruction*> operands);

  Instruction* Parameter(int64_t number, Shape shape);
  Instruction* Constant(Literal literal);
  // `value` in every element.
  Instruction* Splat(const Shape& shape, double value);

  Instruction* Unary(Opcode opcode, Instruction* x) { return Emit({opcode, {}, {x}}); }
  Instruction* Binary(Opcode opcode, Instruction* a, Instruction* b) {
    return Emit({opcode, {}, {a, b}});
  }
  Instruction* Add(Instruction* a, Instruction* b) { return Binary(Opcode::kAdd, a, b); }
  Instruction* Sub(Instruction* a, Instruction* b) { return Binary(Opcode::kSubtract, a, b); }
  Instruction* Mul(Instruction* a, Instruction* b) { return Binary(Opcode::kMultiply, a, b); }
  Instruction* Div(Instruction* a, Instruction* b) { return Binary(Opcode::kDivide, a, b); }

  // These three return `x` itself when they would change nothing.
  Instruction* Convert(Instruction* x, Type type);
  Instruction* Reshape(Instruction* x, Dims dims);
  // Dimension i of `x` becomes dimension `dimensions[i]` of the result.
  Instruction* Broadcast(Instruction* x, Dims dims, Dims dimensions);

  // Adds a computation to the module, so the builder's own must be the entry.
  Instruction* Sum(Instruction* x, Dims dimensions);

  Instruction* Tuple(std::vector<Instruction*> elements);
  Instruction* Element(Instruction* tuple, int64_t position);

 private:
  Module& module_;
  Computation& computation_;
  absl::Status status_;
};

}  // namespace fusor
