// The shapes of the opcodes that move elements to places that the data decides.
#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "ir/inference/shape_rules.h"

namespace fusor {
namespace {

absl::Status ExpectFits(std::string_view what, const Dims& sizes, const Shape& array) {
  const auto fits = [](int64_t size, int64_t dim) { return 0 <= size && size <= dim; };
  if (absl::c_equal(sizes, array.dims(), fits)) return absl::OkStatus();
  return InvalidArgument(what, " of size {", absl::StrJoin(sizes, ","), "} does not fit ", array);
}

// The operands from `first` on are a scalar start for each dimension of operand 0.
absl::Status ExpectStarts(const Instruction& op, size_t first) {
  if (op.operands.size() < first) return InvalidArgument("needs at least ", first, " operand(s)");
  RETURN_IF_ERROR(
      ExpectOnePerDimension("the start indices", op.operands.size() - first, OperandShape(op, 0)));
  for (size_t i = first; i < op.operands.size(); ++i) {
    const Type type = op.operand(i)->type();
    RETURN_IF_ERROR(ExpectOperand(op, i, {IsInteger(type) ? type : Type::kS32, {}}));
  }
  return absl::OkStatus();
}

// Checks what gather and scatter share, and returns the dimensions of the array in which windows
// of `kept_sizes` lie side by side.
absl::StatusOr<Dims> SideBySide(const Indexing& indexing, const Shape& operand,
                                const Shape& indices, const Dims& kept_sizes) {
  const int64_t vector = indexing.vector_dimension;
  if (!IsInteger(indices.type()))
    return InvalidArgument("the indices must be integers; got ", indices);
  if (vector < 0 || vector > indices.rank())
    return InvalidArgument("index_vector_dim ", vector, " does not fit ", indices);
  const int64_t length = vector == indices.rank() ? 1 : indices.dim(vector);
  if (length != std::ssize(indexing.indexed)) {
    return InvalidArgument("each index has ", length, " element(s), but they are mapped to ",
                           indexing.indexed.size(), " dimension(s)");
  }
  RETURN_IF_ERROR(ExpectDimensions(Joined(indexing.indexed, indexing.operand_batch), operand));
  RETURN_IF_ERROR(ExpectDimensions(
      Joined(indexing.index_batch, vector < indices.rank() ? Dims{vector} : Dims{}), indices));
  if (Pick(operand.dims(), indexing.operand_batch) != Pick(indices.dims(), indexing.index_batch)) {
    return InvalidArgument("the batching dimensions of ", operand, " and ", indices, " differ");
  }
  Dims dims = Pick(indices.dims(), OtherDimensions(indices.rank(), {vector}));
  if (indexing.window.size() != kept_sizes.size()) {
    return InvalidArgument("a window keeps ", kept_sizes.size(), " dimension(s); got {",
                           absl::StrJoin(indexing.window, ","), "}");
  }
  for (size_t i = 0; i < kept_sizes.size(); ++i) {
    const int64_t place = indexing.window[i];
    if (place < (i == 0 ? 0 : indexing.window[i - 1] + 1) || place > std::ssize(dims)) {
      return InvalidArgument("the window dimensions {", absl::StrJoin(indexing.window, ","),
                             "} must ascend and be in range");
    }
    dims.insert(dims.begin() + place, kept_sizes[i]);
  }
  return dims;
}

}  // namespace

absl::StatusOr<Shape> InferDynamicSlice(const Instruction& op) {
  RETURN_IF_ERROR(ExpectStarts(op, 1));
  RETURN_IF_ERROR(ExpectFits("a slice", op.dimensions(), OperandShape(op, 0)));
  return Shape(op.operand(0)->type(), op.dimensions());
}

absl::StatusOr<Shape> InferDynamicUpdateSlice(const Instruction& op) {
  RETURN_IF_ERROR(ExpectStarts(op, 2));
  RETURN_IF_ERROR(ExpectOperand(op, 1, OperandShape(op, 1).WithType(op.operand(0)->type())));
  RETURN_IF_ERROR(ExpectFits("an update", op.operand(1)->dims(), OperandShape(op, 0)));
  return OperandShape(op, 0);
}

absl::StatusOr<Shape> InferGather(const Instruction& op) {
  const Shape& operand = OperandShape(op, 0);
  const auto& indexing = op.get<Indexing>();
  const Dims dropped = Joined(indexing.collapsed, indexing.operand_batch);
  RETURN_IF_ERROR(ExpectDimensions(dropped, operand));
  RETURN_IF_ERROR(ExpectFits("a slice", indexing.sizes, operand));
  for (const int64_t d : dropped) {
    if (indexing.sizes[d] > 1)
      return InvalidArgument("dimension ", d, " is dropped, so its slice size cannot be ",
                             indexing.sizes[d]);
  }
  ASSIGN_OR_RETURN(const Dims dims,
                   SideBySide(indexing, operand, OperandShape(op, 1),
                              Pick(indexing.sizes, indexing.KeptDimensions(operand.rank()))));
  return Shape(operand.type(), dims);
}

absl::StatusOr<Shape> InferScatter(const Instruction& op) {
  const size_t arrays = op.operands.size() / 2;
  if (op.operands.size() % 2 == 0)
    return InvalidArgument("needs arrays, indices, and updates for each array");
  ASSIGN_OR_RETURN(const std::vector<Shape> scalars, ExpectParallelArrays(op, arrays));
  const Shape& operand = OperandShape(op, 0);
  const Shape& updates = op.operands.back()->shape;
  const auto& indexing = op.get<Indexing>();
  RETURN_IF_ERROR(ExpectDimensions(Joined(indexing.collapsed, indexing.operand_batch), operand));
  RETURN_IF_ERROR(ExpectDimensions(indexing.window, updates));
  const Dims sizes = Pick(updates.dims(), indexing.window);
  RETURN_IF_ERROR(
      ExpectFits("a window", sizes,
                 {operand.type(), Pick(operand.dims(), indexing.KeptDimensions(operand.rank()))}));
  ASSIGN_OR_RETURN(const Dims dims, SideBySide(indexing, operand, OperandShape(op, arrays), sizes));
  std::vector<Shape> results;
  for (size_t i = 0; i < arrays; ++i) {
    RETURN_IF_ERROR(ExpectOperand(op, arrays + 1 + i, {scalars[i].type(), dims}));
    results.push_back(OperandShape(op, i));
  }
  RETURN_IF_ERROR(
      ExpectSignature(*op.callees[0], Joined(scalars, scalars), TupleUnlessSingle(scalars)));
  return TupleUnlessSingle(results);
}

absl::StatusOr<Shape> InferSort(const Instruction& op) {
  ASSIGN_OR_RETURN(const std::vector<Shape> scalars, ExpectParallelArrays(op, op.operands.size()));
  if (op.dimensions().size() != 1) return InvalidArgument("sort needs exactly one dimension");
  RETURN_IF_ERROR(ExpectDimensions(op.dimensions(), OperandShape(op, 0)));
  std::vector<Shape> pairs;
  for (const Shape& scalar : scalars) pairs.insert(pairs.end(), 2, scalar);
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], pairs, {Type::kPred, {}}));
  return TupleUnlessSingle(OperandShapes(op));
}

absl::StatusOr<Shape> InferTopK(const Instruction& op) {
  const Shape& input = OperandShape(op, 0);
  const int64_t k = op.get<TopK>().k;
  Dims dims = input.dims();
  if (dims.empty() || k < 0 || k > dims.back() || dims.back() > INT32_MAX) {
    return InvalidArgument("cannot take the top ", k, " along the last dimension of ", input);
  }
  dims.back() = k;
  return Shape::Tuple({{input.type(), dims}, {Type::kS32, dims}});
}

}  // namespace fusor
