#include "ops/max_pool.h"

namespace fusor {

Computation* MaxPoolSelect(Builder& b, Type type) {
  return b.Function("keeps_best", {{type, {}}, {type, {}}}, [](Builder& inner, const Arrays& x) {
    Instruction* holds = inner.Unary(Opcode::kNot, inner.Compare(Direction::kLt, x[0], x[1]));
    return inner.Binary(Opcode::kAnd, holds, inner.Compare(Direction::kEq, x[1], x[1]));
  });
}

bool SelectsFirstMaximum(const Computation& select) {
  const Arrays x = select.Parameters();
  const auto compares = [](const Instruction* op, Direction direction, const Arrays& operands) {
    return op->Is(Opcode::kCompare) && op->get<Comparison>() == Comparison{direction} &&
           op->operands == operands;
  };
  const Instruction* root = select.root();
  return compares(root, Direction::kGe, x) ||
         (root->Is(Opcode::kAnd) && root->operand(0)->Is(Opcode::kNot) &&
          compares(root->operand(0)->operand(0), Direction::kLt, x) &&
          compares(root->operand(1), Direction::kEq, {x[1], x[1]}));
}

}  // namespace fusor
