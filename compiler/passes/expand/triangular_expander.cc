#include "compiler/passes/expand/triangular_expander.h"

#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;
using enum Direction;

// The dimensions of a batch of matrices.
constexpr int64_t kBatch = 0;
constexpr int64_t kRow = 1;
constexpr int64_t kColumn = 2;

Instruction* TransposeIf(Builder& b, bool wanted, Instruction* matrices) {
  return wanted ? b.Transpose(matrices, {kBatch, kColumn, kRow}) : matrices;
}

Instruction* AsBatch(Builder& b, Instruction* x, bool transposed) {
  const int64_t rows = x->shape.dim(x->shape.rank() - 2);
  const int64_t columns = x->dims().back();
  return TransposeIf(b, transposed,
                     b.Reshape(b.Convert(x, AccumulatorType(x->type())),
                               {x->shape.count() / (rows * columns), rows, columns}));
}

Instruction* FromBatch(Builder& b, Instruction* matrices, bool transposed, const Shape& shape) {
  return b.Convert(b.Reshape(TransposeIf(b, transposed, matrices), shape.dims()), shape.type());
}

// Compares each element's position along `dimension` with a scalar.
Instruction* PositionIs(Builder& b, const Dims& dims, int64_t dimension, Direction direction,
                        Instruction* scalar) {
  return b.Compare(direction, b.Iota({scalar->type(), dims}, dimension),
                   b.Broadcast(scalar, dims, {}));
}

// Sets line `j` along `dimension` to `solved`, and takes `solved * weights` from the lines after
// it.
Instruction* Eliminate(Builder& b, Instruction* matrices, int64_t dimension, Instruction* j,
                       Instruction* solved, Instruction* weights) {
  const Dims& dims = matrices->dims();
  solved = b.Broadcast(solved, dims, OtherDimensions(3, {dimension}));
  Instruction* rest =
      b.Sub(matrices, b.Mul(solved, b.Broadcast(weights, dims, {kBatch, dimension})));
  return b.Select(PositionIs(b, dims, dimension, kEq, j), solved,
                  b.Select(PositionIs(b, dims, dimension, kGt, j), rest, matrices));
}

Instruction* ExpandCholesky(const Instruction& op, Builder& b) {
  const bool is_upper = !op.get<Triangle>().lower;
  Instruction* input = AsBatch(b, op.operand(0), is_upper);
  const Dims& dims = input->dims();
  Instruction* factor = b.Repeat(
      dims[kRow], {input}, [&](Builder& step, Instruction* j, const Arrays& state) -> Arrays {
        Instruction* column = step.Take(state[0], kColumn, j);
        Instruction* root =
            step.Convert(step.Unary(kSqrt, step.Real(step.Take(column, kRow, j))), column->type());
        Instruction* solved =
            step.Select(PositionIs(step, column->dims(), kRow, kGe, j),
                        step.Div(column, step.Broadcast(root, column->dims(), {kBatch})),
                        step.Splat(column->shape, 0));
        if (IsComplex(column->type())) {
          solved = step.Select(PositionIs(step, column->dims(), kRow, kEq, j),
                               step.Broadcast(root, column->dims(), {kBatch}), solved);
        }
        return {Eliminate(step, state[0], kColumn, j, solved, step.Conjugate(solved))};
      })[0];
  // A pivot that is not positive makes a NaN, which reaches every later one.
  Instruction* last = b.Splat({Type::kS64, {}}, Scalar::Integer(dims[kRow] - 1));
  Instruction* is_definite =
      b.Compare(kGt, b.Real(b.Take(b.Take(factor, kColumn, last), kRow, last)), int64_t{0});
  factor = b.Select(b.Broadcast(is_definite, dims, {kBatch}), factor, b.Splat(factor->shape, NAN));
  return FromBatch(b, factor, is_upper, op.shape);
}

Instruction* ExpandSolve(const Instruction& op, Builder& b) {
  // X A = B is the transpose of A' X' = B', and an upper triangle is a lower one turned around.
  const auto& triangle = op.get<Triangle>();
  const bool flips = triangle.transposed == triangle.left_side;
  const bool is_upper = triangle.lower == flips;
  const Dims rows = is_upper ? Dims{kRow} : Dims{};
  Instruction* a =
      b.Reverse(AsBatch(b, op.operand(0), flips), is_upper ? Dims{kRow, kColumn} : Dims{});
  if (triangle.conjugated) a = b.Conjugate(a);
  Instruction* x = b.Reverse(AsBatch(b, op.operand(1), !triangle.left_side), rows);
  x = b.Repeat(
      x->dims()[kRow], {a, x}, [&](Builder& step, Instruction* j, const Arrays& state) -> Arrays {
        Instruction* column = step.Take(state[0], kColumn, j);
        Instruction* solved = step.Take(state[1], kRow, j);
        if (!triangle.unit_diagonal) {
          solved = step.Div(solved,
                            step.Broadcast(step.Take(column, kRow, j), solved->dims(), {kBatch}));
        }
        return {state[0], Eliminate(step, state[1], kRow, j, solved, column)};
      })[1];
  return FromBatch(b, b.Reverse(x, rows), !triangle.left_side, op.shape);
}

}  // namespace

absl::StatusOr<bool> ExpandTriangularOps(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (!std::holds_alternative<Triangle>(op.attributes) || op.shape.count() == 0) return nullptr;
    return op.Is(kCholesky) ? ExpandCholesky(op, b) : ExpandSolve(op, b);
  });
}

}  // namespace fusor
