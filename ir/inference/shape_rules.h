// What the files of shape inference share.
#pragma once

#include "ir/module.h"
#include "support/status.h"

namespace fusor {

const Shape& OperandShape(const Instruction& op, size_t i);
std::vector<Shape> OperandShapes(const Instruction& op);
Shape TupleUnlessSingle(std::vector<Shape> shapes);

absl::Status ExpectOperand(const Instruction& op, size_t i, const Shape& expected);
// They are dimensions of `shape`, and none is repeated.
absl::Status ExpectDimensions(const Dims& dimensions, const Shape& shape);
absl::Status ExpectOnePerDimension(std::string_view what, size_t count, const Shape& shape);
absl::Status ExpectSignature(const Computation& callee, const std::vector<Shape>& parameters,
                             const Shape& result);
// The first `count` operands have the same dimensions. Returns a scalar of each one's type.
absl::StatusOr<std::vector<Shape>> ExpectParallelArrays(const Instruction& op, size_t count);

// The size of a dimension after padding, or -1 if that is out of range.
int64_t PaddedSize(int64_t size, int64_t low, int64_t high, int64_t spacing);
// How many windows fit along each dimension.
absl::StatusOr<Dims> CountWindows(const Shape& input, const Window& window);

// In control_flow_shapes.cc.
absl::StatusOr<Shape> InferConditional(const Instruction& op);
absl::StatusOr<Shape> InferMap(const Instruction& op);
absl::StatusOr<Shape> InferScan(const Instruction& op);
absl::StatusOr<Shape> InferWhile(const Instruction& op);

// In indexing_shapes.cc.
absl::StatusOr<Shape> InferDynamicSlice(const Instruction& op);
absl::StatusOr<Shape> InferDynamicUpdateSlice(const Instruction& op);
absl::StatusOr<Shape> InferGather(const Instruction& op);
absl::StatusOr<Shape> InferScatter(const Instruction& op);
absl::StatusOr<Shape> InferSort(const Instruction& op);
absl::StatusOr<Shape> InferTopK(const Instruction& op);

// In linear_algebra_shapes.cc.
absl::StatusOr<Shape> InferDot(const Instruction& op);
absl::StatusOr<Shape> InferConvolution(const Instruction& op);
absl::StatusOr<Shape> InferTriangular(const Instruction& op);
absl::StatusOr<Shape> InferFft(const Instruction& op);

}  // namespace fusor
