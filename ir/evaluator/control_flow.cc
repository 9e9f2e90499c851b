// map, while, conditional and scan.

#include "ir/evaluator/array_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

// Calls `visit(offset in the slice, offset in the array)` for one position along dimension `d`.
template <typename Visit>
void ForEachInSlice(const Shape& array, int64_t d, int64_t position, Visit visit) {
  const int64_t inner = RowMajorStrides(array.dims())[d];
  for (int64_t i = array.count() / array.dim(d); i-- > 0;)
    visit(i, (i / inner * array.dim(d) + position) * inner + i % inner);
}

}  // namespace

absl::StatusOr<Leaves> EvaluateMap(const Instruction& op, Operands operands) {
  Literal result(op.shape);
  for (int64_t i = 0; i < op.shape.count(); ++i) {
    Leaves elements;
    for (const Literal& array : operands)
      elements.emplace_back(Shape(array.type(), {})).CopyElement(0, array, i);
    ASSIGN_OR_RETURN(const Leaves value, Evaluate(*op.callees[0], elements));
    result.CopyElement(i, value[0], 0);
  }
  return Leaves{result};
}

absl::StatusOr<Leaves> EvaluateWhile(const Instruction& op, Operands operands) {
  Leaves state(operands.begin(), operands.end());
  while (true) {
    ASSIGN_OR_RETURN(const Leaves goes_on, Evaluate(*op.callees[1], state));
    if (goes_on[0].Get(0).integer == 0) return state;
    ASSIGN_OR_RETURN(state, Evaluate(*op.callees[0], state));
  }
}

// True takes the first branch, and an index out of range the last.
absl::StatusOr<Leaves> EvaluateConditional(const Instruction& op, Operands operands) {
  const int64_t index = operands[0].Get(0).integer;
  const size_t branch = std::min<size_t>(operands[0].type() == Type::kPred ? 1 - index : index,
                                         op.callees.size() - 1);
  for (size_t i = 0; i <= branch; ++i) operands.remove_prefix(op.operand(i)->shape.Leaves().size());
  return Evaluate(*op.callees[branch], operands);
}

absl::StatusOr<Leaves> EvaluateScan(const Instruction& op, Operands operands) {
  const auto& scan = op.get<Scan>();
  const std::vector<Shape> shapes = op.shape.Leaves();
  const std::vector<Instruction*> parameters = op.callees[0]->Parameters();
  Leaves outputs(shapes.begin(), shapes.end() - scan.carries);
  Leaves carries(operands.end() - scan.carries, operands.end());
  const int64_t length = operands[0].shape().dim(scan.dimension);
  for (int64_t step = 0; step < length; ++step) {
    const int64_t position = scan.reversed ? length - 1 - step : step;
    Leaves slices;
    for (const Literal& input : operands.first(operands.size() - scan.carries)) {
      Literal& slice = slices.emplace_back(parameters[slices.size()]->shape);
      ForEachInSlice(input.shape(), scan.dimension, position,
                     [&](int64_t i, int64_t offset) { slice.CopyElement(i, input, offset); });
    }
    ASSIGN_OR_RETURN(const Leaves results, Evaluate(*op.callees[0], Joined(slices, carries)));
    for (size_t k = 0; k < outputs.size(); ++k) {
      ForEachInSlice(shapes[k], scan.dimension, position, [&](int64_t i, int64_t offset) {
        outputs[k].CopyElement(offset, results[k], i);
      });
    }
    carries.assign(results.end() - scan.carries, results.end());
  }
  return Joined(outputs, carries);
}

}  // namespace fusor
