// Products of matrices.

#include "ops/op_call.h"

namespace fusor {
namespace {

absl::StatusOr<Dot> ReadDot(OpCall& call) {
  RETURN_IF_ERROR(call.ExpectFloats(0));
  const Shape& a = call[0]->shape;
  if (a.rank() < 2) return call.Mismatch(0, "a matrix, or a batch of them");
  const int last = a.rank() - 1;
  const Dims batch = OtherDimensions(last - 1, {});
  const int left = call.Flag("transpose_a") ? last - 1 : last;
  const int right = call.Flag("transpose_b") ? last : last - 1;
  if (call[1]->shape.rank() != a.rank())
    return call.Mismatch(1, absl::StrCat("of rank ", a.rank()));
  Dims dims = call[1]->dims();
  std::copy_n(a.dims().begin(), batch.size(), dims.begin());
  dims[right] = a.dim(left);
  RETURN_IF_ERROR(call.Expect(1, {call[1]->type(), dims}));
  return Dot{{batch, batch}, {Dims{left}, Dims{right}}, call.Flag("full_precision")};
}

absl::StatusOr<Arrays> Matmul(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"a", "b"}));
  ASSIGN_OR_RETURN(const Dot dot, ReadDot(call));
  RETURN_IF_ERROR(call.Expect(1, call[1]->shape.WithType(call[0]->type())));
  return Arrays{call.builder().Emit({Opcode::kDot, call[0]->shape, call.operands(), dot})};
}

absl::StatusOr<Arrays> QuantizedMatmul(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"a", "weights", "scales"}));
  ASSIGN_OR_RETURN(Dot dot, ReadDot(call));
  const bool is_narrow = call[1]->type() == Type::kS8;
  if (!is_narrow && call[1]->type() != Type::kS16) return call.Mismatch(1, "s8 or s16");
  // Every float type holds an s8 exactly, but an s16 needs all of f32.
  const Type wide = AccumulatorType(call[0]->type());
  const Type factor = is_narrow ? call[0]->type() : wide;
  dot.full_precision |= !is_narrow;
  Builder& b = call.builder();
  Instruction* sums = b.Emit(
      {Opcode::kDot, {wide, {}}, {b.Convert(call[0], factor), b.Convert(call[1], factor)}, dot});
  RETURN_IF_ERROR(b.status());
  RETURN_IF_ERROR(call.Expect(2, {wide, {sums->dims().back()}}));
  return Arrays{b.Convert(b.Mul(sums, b.Broadcast(call[2], sums->dims(), {sums->shape.rank() - 1})),
                          call[0]->type())};
}

const OpRegistration kMatmul("matmul", Matmul);
const OpRegistration kQuantizedMatmul("quantized_matmul", QuantizedMatmul);

}  // namespace
}  // namespace fusor
