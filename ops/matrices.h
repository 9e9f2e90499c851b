// What the factorizations share. They work on batches of matrices, [batch, row, column].
#pragma once

#include "ops/formula.h"
#include "ops/op_call.h"

namespace fusor {

inline constexpr int64_t kBatch = 0;
inline constexpr int64_t kRow = 1;
inline constexpr int64_t kColumn = 2;

// An operand of floats or complex numbers, whose leading dimensions are merged into one.
class MatrixOperand {
 public:
  static absl::StatusOr<MatrixOperand> Of(OpCall& call, size_t i);

  int64_t rows() const { return merged_.array->dims()[kRow]; }
  int64_t columns() const { return merged_.array->dims()[kColumn]; }
  int64_t diagonal() const { return std::min(rows(), columns()); }
  // In at least 32 bits.
  Term widened() const;
  // The operand's leading dimensions, and then these.
  Dims DimsWith(const Dims& last) const { return Joined(leading_, last); }
  // Gives a result the operand's leading dimensions and precision.
  Instruction* Restore(Term result) const;

 private:
  MatrixOperand(Term merged, Dims leading) : merged_(merged), leading_(std::move(leading)) {}

  Term merged_;
  Dims leading_;
};

inline int64_t SizeOf(Term x, int64_t dimension) { return x.array->dims()[dimension]; }
// Each element's position along a dimension, as an s64.
Term Positions(Term like, int64_t dimension);
// Broadcasts `x` to the dimensions of `like`.
Term Spread(Term x, Term like, const Dims& dimensions);
// The part at a scalar position.
Term Line(Term x, int64_t dimension, Term position);
Term Fold(Opcode opcode, Term x, const Dims& dimensions);
Term SquaredSize(Term x);
// A power of two within a factor of two of the largest element along these dimensions.
Term ScaleOf(Term x, const Dims& dimensions);
// By a real array of the same dimensions, which costs less than a complex product.
Term Scaled(Term x, Opcode opcode, Term factor);
// An infinity or a NaN anywhere in a matrix, and so in its scale, spoils the whole result.
Term NanUnlessFinite(Term result, Term scale);
Term Adjoint(Term matrices);
// The Hermitian matrices that have these lower triangles.
Term FromLowerTriangle(Term matrices);
// Like `like`, with ones on the diagonal.
Term Identity(Term like, int64_t rows, int64_t columns);

}  // namespace fusor
