#include "ir/inference/shape_rules.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace fusor {

const Shape& OperandShape(const Instruction& op, size_t i) { return op.operand(i)->shape; }

absl::Status ExpectOperand(const Instruction& op, size_t i, const Shape& expected) {
  if (OperandShape(op, i) == expected) return absl::OkStatus();
  return InvalidArgument("operand ", i, " (", op.operand(i)->name, ") must be ", expected, "; got ",
                         OperandShape(op, i));
}

absl::Status ExpectDimensions(const Dims& dimensions, const Shape& shape) {
  if (OtherDimensions(shape.rank(), dimensions).size() + dimensions.size() == shape.dims().size()) {
    return absl::OkStatus();
  }
  return InvalidArgument("{", absl::StrJoin(dimensions, ","), "} must be distinct dimensions of ",
                         shape);
}

absl::Status ExpectOnePerDimension(std::string_view what, size_t count, const Shape& shape) {
  if (count == shape.dims().size()) return absl::OkStatus();
  return InvalidArgument(what, " must have one entry for each dimension of ", shape, "; got ",
                         count);
}

absl::Status ExpectSignature(const Computation& callee, const std::vector<Shape>& parameters,
                             const Shape& result) {
  std::vector<Shape> actual;
  for (const Instruction* parameter : callee.Parameters()) actual.push_back(parameter->shape);
  if (actual == parameters && callee.root()->shape == result) return absl::OkStatus();
  return InvalidArgument("computation ", callee.name(), " must be ", Shape::Tuple(parameters),
                         " -> ", result, "; got ", Shape::Tuple(actual), " -> ",
                         callee.root()->shape);
}

Shape TupleUnlessSingle(std::vector<Shape> shapes) {
  return shapes.size() == 1 ? shapes[0] : Shape::Tuple(std::move(shapes));
}

std::vector<Shape> OperandShapes(const Instruction& op) {
  std::vector<Shape> shapes;
  shapes.reserve(op.operands.size());
  for (const Instruction* operand : op.operands) shapes.push_back(operand->shape);
  return shapes;
}

int64_t PaddedSize(int64_t size, int64_t low, int64_t high, int64_t spacing) {
  const __int128 spread = size == 0 ? 0 : static_cast<__int128>(size - 1) * spacing + 1;
  for (const __int128 part : {spread, __int128{low}, __int128{high}, __int128{spacing}}) {
    if (part > kMaxElements || part < -kMaxElements) return -1;
  }
  return static_cast<int64_t>(spread) + low + high;
}

absl::StatusOr<Dims> CountWindows(const Shape& input, const Window& window) {
  RETURN_IF_ERROR(ExpectOnePerDimension("window", window.size(), input));
  RETURN_IF_ERROR(At("window", Shape(input.type(), SizesOf(window)).Validate()));
  Dims counts;
  for (int d = 0; d < input.rank(); ++d) {
    const WindowDim& w = window[d];
    const bool positive = std::min({w.size, w.stride, w.dilation, w.base_dilation}) >= 1;
    const int64_t padded = PaddedSize(input.dim(d), w.low, w.high, w.base_dilation);
    const int64_t span = PaddedSize(w.size, 0, 0, w.dilation);
    if (!positive || padded < 0 || span < 0 || w.stride > kMaxElements) {
      return InvalidArgument("the window's size, stride and dilations must be positive and its ",
                             "padding must fit, in dimension ", d, " of ", input);
    }
    counts.push_back(padded < span ? 0 : (padded - span) / w.stride + 1);
  }
  return counts;
}

absl::StatusOr<std::vector<Shape>> ExpectParallelArrays(const Instruction& op, size_t count) {
  if (count == 0) return InvalidArgument(NameOf(op.opcode), " needs an array");
  std::vector<Shape> scalars;
  for (size_t i = 0; i < count; ++i) {
    const Type type = scalars.emplace_back(op.operand(i)->type(), Dims{}).type();
    RETURN_IF_ERROR(ExpectOperand(op, i, OperandShape(op, 0).WithType(type)));
  }
  return scalars;
}

}  // namespace fusor
