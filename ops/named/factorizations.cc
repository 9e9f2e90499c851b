// QR and LU, with one trip of a loop for each column.

#include "ops/householder.h"
#include "ops/matrices.h"

namespace fusor {
namespace {

using enum Opcode;

absl::StatusOr<Arrays> Qr(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"a"}));
  ASSIGN_OR_RETURN(const MatrixOperand a, MatrixOperand::Of(call, 0));
  const auto [packed, taus] = Triangularize(a.widened());
  return Arrays{a.Restore(packed), a.Restore(taus)};
}

absl::StatusOr<Arrays> HouseholderProduct(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"a", "taus"}));
  ASSIGN_OR_RETURN(const MatrixOperand a, MatrixOperand::Of(call, 0));
  if (a.rows() < a.columns()) return call.Mismatch(0, "at least as tall as it is wide");
  const int64_t count = std::min(a.columns(), call[1]->dims().empty() ? 0 : call[1]->dims().back());
  RETURN_IF_ERROR(call.Expect(1, {call[0]->type(), a.DimsWith({count})}));
  const Term packed = a.widened();
  const Term taus = packed.With(call.builder().Reshape(call[1], {SizeOf(packed, kBatch), count}));
  return Arrays{a.Restore(MultiplyOut({packed, taus.To(packed.type())}, a.columns()))};
}

// The first of the largest elements from row j down.
Term FindPivot(Term column, Term j) {
  const Term rows = Positions(column, kRow);
  const Term size =
      Where(rows < Spread(j, column, {}), -1, column.Real().Abs() + column.Imag().Abs());
  const Term largest = Spread(Fold(kMaximum, size, {kRow}), size, {kBatch});
  return Fold(kMinimum, Where(size.Equals(largest) | size.IsNan(), rows, INT32_MAX), {kRow});
}

Term SwapRows(Term x, Term j, Term pivots) {
  const Dims others = OtherDimensions(x.array->shape.rank(), {kRow});
  const Term is_pivot = Positions(x, kRow).Equals(Spread(pivots, x, {kBatch}));
  const Term pivot_row = Fold(kAdd, Where(is_pivot, x, 0), {kRow});
  return Where(Positions(x, kRow).Equals(Spread(j, x, {})), Spread(pivot_row, x, others),
               Where(is_pivot, Spread(Line(x, kRow, j), x, others), x));
}

// A column of zeros is passed over, as in LAPACK.
Term Eliminate(Term a, Term j) {
  const Term column = Line(a, kColumn, j);
  const Term pivot = Spread(Line(column, kRow, j), column, {kBatch});
  const Term factors = Spread(Where(pivot.Equals(0), column, column / pivot), a, {kBatch, kRow});
  const Term row = Spread(Line(a, kRow, j), a, {kBatch, kColumn});
  const Term offset = Positions(a, kColumn) - Spread(j, a, {});
  return Where((Positions(a, kRow) > Spread(j, a, {})) & (offset >= 0),
               Where(offset > 0, a - factors * row, factors), a);
}

absl::StatusOr<Arrays> Lu(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"a"}));
  ASSIGN_OR_RETURN(const MatrixOperand a, MatrixOperand::Of(call, 0));
  Builder& b = call.builder();
  const Term matrices = a.widened();
  const int64_t batch = SizeOf(matrices, kBatch);
  Arrays state = {matrices.array, b.Splat({Type::kS32, {batch, a.diagonal()}}, 0),
                  b.Iota({Type::kS32, {batch, a.rows()}}, kRow)};
  if (matrices.array->shape.count() > 0) {
    state = b.Repeat(a.diagonal(), state,
                     [](Builder& step, Instruction* counter, const Arrays& x) -> Arrays {
                       const Term j = {&step, counter};
                       const Term pivots = FindPivot(Line(j.With(x[0]), kColumn, j), j);
                       return {Eliminate(SwapRows(j.With(x[0]), j, pivots), j).array,
                               step.Put(x[1], 1, counter, pivots.To(Type::kS32).array),
                               SwapRows(j.With(x[2]), j, pivots).array};
                     });
  }
  for (Instruction*& result : state) result = a.Restore({&b, result});
  return state;
}

const OpRegistration kQr("qr", Qr);
const OpRegistration kHouseholderProduct("householder_product", HouseholderProduct);
const OpRegistration kLu("lu", Lu);

}  // namespace
}  // namespace fusor
