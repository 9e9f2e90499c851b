// The shapes of the opcodes that run a computation more than once, or perhaps not at all.

#include <algorithm>

#include "ir/inference/shape_rules.h"

namespace fusor {

absl::StatusOr<Shape> InferWhile(const Instruction& op) {
  const Shape& state = OperandShape(op, 0);
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], {state}, state));
  RETURN_IF_ERROR(ExpectSignature(*op.callees[1], {state}, {Type::kPred, {}}));
  return state;
}

absl::StatusOr<Shape> InferConditional(const Instruction& op) {
  const size_t branches = op.callees.size();
  if (branches == 0 || op.operands.size() != branches + 1) {
    return InvalidArgument("needs an index and an operand for each branch; got ",
                           op.operands.size(), " operand(s) and ", branches, " branch(es)");
  }
  const bool by_pred = branches == 2 && op.operand(0)->type() == Type::kPred;
  RETURN_IF_ERROR(ExpectOperand(op, 0, {by_pred ? Type::kPred : Type::kS32, {}}));
  const Shape& result = op.callees[0]->root()->shape;
  for (size_t i = 0; i < branches; ++i) {
    RETURN_IF_ERROR(ExpectSignature(*op.callees[i], {OperandShape(op, i + 1)}, result));
  }
  return result;
}

absl::StatusOr<Shape> InferMap(const Instruction& op) {
  ASSIGN_OR_RETURN(const std::vector<Shape> scalars, ExpectParallelArrays(op, op.operands.size()));
  if (op.callees[0]->root()->shape.is_tuple())
    return InvalidArgument("a map's function must return a scalar");
  const Type type = op.callees[0]->root()->type();
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], scalars, {type, {}}));
  return OperandShape(op, 0).WithType(type);
}

absl::StatusOr<Shape> InferScan(const Instruction& op) {
  const int64_t d = op.get<Scan>().dimension;
  const int64_t carries = op.get<Scan>().carries;
  if (carries < 0 || carries >= std::ssize(op.operands)) {
    return InvalidArgument("num_carries=", carries, " must leave an input among ",
                           op.operands.size(), " operand(s)");
  }
  std::vector<Shape> parameters = OperandShapes(op);
  if (std::ranges::any_of(parameters, &Shape::is_tuple))
    return InvalidArgument("the operands must be arrays");
  RETURN_IF_ERROR(ExpectDimensions({d}, parameters[0]));
  const int64_t length = parameters[0].dim(d);
  for (Shape& input : absl::MakeSpan(parameters).first(parameters.size() - carries)) {
    if (d >= input.rank() || input.dim(d) != length)
      return InvalidArgument(input, " has no dimension ", d, " of size ", length);
    input = {input.type(), Pick(input.dims(), OtherDimensions(input.rank(), {d}))};
  }

  const Shape& returned = op.callees[0]->root()->shape;
  std::vector<Shape> results = returned.Leaves();
  results.resize(std::max<int64_t>(std::ssize(results), carries));
  std::copy(parameters.end() - carries, parameters.end(), results.end() - carries);
  const auto pack = [&] {
    return returned.is_tuple() ? Shape::Tuple(results) : TupleUnlessSingle(results);
  };
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], parameters, pack()));
  for (Shape& output : absl::MakeSpan(results).first(results.size() - carries)) {
    if (d > output.rank()) return InvalidArgument("cannot stack ", output, " along dimension ", d);
    Dims dims = output.dims();
    dims.insert(dims.begin() + d, length);
    output = {output.type(), dims};
  }
  return pack();
}

}  // namespace fusor
