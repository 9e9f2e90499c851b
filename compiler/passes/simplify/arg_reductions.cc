#include "compiler/passes/simplify/arg_reductions.h"

#include "compiler/passes/pass.h"

namespace fusor {
namespace {

// The first result that is an integer, and is one of its two arguments.
std::optional<size_t> FindPosition(const Computation& function) {
  const Arrays parameters = function.Parameters();
  const Arrays results = function.Outputs();
  for (size_t i = 0; i < results.size(); ++i) {
    const Instruction& result = *results[i];
    if (result.Is(Opcode::kSelect) && IsInteger(result.type()) &&
        std::minmax(result.operands[1], result.operands[2]) ==
            std::minmax(parameters[i], parameters[i + results.size()]))
      return i;
  }
  return std::nullopt;
}

Instruction* Order(Instruction& op, Builder& b) {
  if (!op.Is(Opcode::kReduce) || !op.shape.is_tuple()) return nullptr;
  const Computation& function = *op.callees[0];
  const std::optional<size_t> position = FindPosition(function);
  if (!position) return nullptr;
  std::vector<Shape> scalars;
  for (const Instruction* parameter : function.Parameters()) scalars.push_back(parameter->shape);
  op.callees[0] = b.Function("in_order", scalars, [&](Builder& inner, const Arrays& x) {
    const size_t count = x.size() / 2;
    Instruction* swaps = inner.Compare(Direction::kGt, x[*position], x[*position + count]);
    Arrays ordered;
    for (size_t i = 0; i < x.size(); ++i)
      ordered.push_back(inner.Select(swaps, x[(i + count) % x.size()], x[i]));
    return inner.Inline(function, ordered);
  });
  return &op;
}

}  // namespace

absl::StatusOr<bool> OrderArgReductions(Module& module) { return RewriteScheduled(module, Order); }

}  // namespace fusor
