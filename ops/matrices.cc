#include "ops/matrices.h"

#include <cmath>

#include "support/arithmetic.h"

namespace fusor {

absl::StatusOr<MatrixOperand> MatrixOperand::Of(OpCall& call, size_t i) {
  const Shape& shape = call[i]->shape;
  if (!IsInexact(shape.type()) || shape.rank() < 2)
    return call.Mismatch(i, "a matrix of floats or complex numbers, or a batch of them");
  Dims leading(shape.dims().begin(), shape.dims().end() - 2);
  const Dims merged = {Product(leading), shape.dim(shape.rank() - 2), shape.dims().back()};
  return MatrixOperand({&call.builder(), call.builder().Reshape(call[i], merged)},
                       std::move(leading));
}

Term MatrixOperand::widened() const {
  return BitWidth(merged_.type()) < 32 ? merged_.To(Type::kF32) : merged_;
}

Instruction* MatrixOperand::Restore(Term result) const {
  const Dims& dims = result.array->dims();
  if (IsInexact(result.type()))
    result = result.To(IsComplex(result.type()) ? merged_.type() : PartType(merged_.type()));
  return result.b->Reshape(result.array, DimsWith({dims.begin() + 1, dims.end()}));
}

Term Positions(Term like, int64_t dimension) {
  return like.With(like.b->Iota(like.array->shape.WithType(Type::kS64), dimension));
}

Term Spread(Term x, Term like, const Dims& dimensions) {
  return like.With(like.b->Broadcast(x.array, like.array->dims(), dimensions));
}

Term Line(Term x, int64_t dimension, Term position) {
  return x.With(x.b->Take(x.array, dimension, position.array));
}

Term Fold(Opcode opcode, Term x, const Dims& dimensions) {
  return x.With(x.b->Reduce(opcode, x.array, dimensions));
}

Term SquaredSize(Term x) {
  return IsComplex(x.type()) ? x.Real() * x.Real() + x.Imag() * x.Imag() : x * x;
}

Term ScaleOf(Term x, const Dims& dimensions) {
  const Term largest = Fold(Opcode::kMaximum, x.Real().Abs().Max(x.Imag().Abs()), dimensions);
  const TypeInfo& info = InfoOf(largest.type());
  const Term bits =
      largest.Max(std::ldexp(1, 1 - info.bias)).Bitcast(IntegerOfBits(info.bits, false));
  return (bits >> info.mantissa_bits << info.mantissa_bits).Bitcast(info.type);
}

Term Scaled(Term x, Opcode opcode, Term factor) {
  if (!IsComplex(x.type())) return x(opcode, factor);
  return x.Real()(opcode, factor)(Opcode::kComplex, x.Imag()(opcode, factor));
}

Term NanUnlessFinite(Term result, Term scale) {
  return Where(Spread(scale(Opcode::kIsFinite), result, {kBatch}), result, NAN);
}

Term FromLowerTriangle(Term matrices) {
  const Term depth = Positions(matrices, kRow) - Positions(matrices, kColumn);
  return Where(depth > 0, matrices,
               Where(depth < 0, Adjoint(matrices), matrices.Real().To(matrices.type())));
}

Term Adjoint(Term matrices) {
  return matrices.With(matrices.b->Transpose(matrices.array, {kBatch, kColumn, kRow})).Conjugate();
}

Term Identity(Term like, int64_t rows, int64_t columns) {
  const Term zeros =
      like.With(like.b->Splat({like.type(), {SizeOf(like, kBatch), rows, columns}}, 0));
  return Where(Positions(zeros, kRow).Equals(Positions(zeros, kColumn)), 1, zeros);
}

}  // namespace fusor
