#include "compiler/passes/products/products.h"

#include "absl/algorithm/container.h"
#include "support/arithmetic.h"

namespace fusor {

Type SumType(const Instruction& op) {
  if (!IsFloat(op.type())) return op.type();
  const bool has_f64 = absl::c_linear_search(
      std::array{op.type(), op.operand(0)->type(), op.operand(1)->type()}, Type::kF64);
  return has_f64 ? Type::kF64 : Type::kF32;
}

Type LibraryType(const Instruction& op) {
  return op.operand(0)->type() == op.type() && op.operand(1)->type() == op.type() ? op.type()
                                                                                  : SumType(op);
}

bool NeedsFullPrecision(bool is_requested, double multiplications, const CompileOptions& options) {
  // With fewer, TF32 would lose accuracy and gain nothing.
  constexpr double kWorthTf32 = 1 << 21;
  return is_requested || !options.allow_tf32 || multiplications < kWorthTf32;
}

Matrices::Matrices(const Instruction& dot, int side)
    : array(dot.operand(side)),
      batch(dot.get<Dot>().batch[side]),
      contracted(dot.get<Dot>().contracting[side]),
      free(OtherDimensions(array->shape.rank(), Joined(batch, contracted))) {}

Instruction* Matrices::Arrange(Builder& b, Type type, bool contracted_last) const {
  const Dims& rows = contracted_last ? free : contracted;
  const Dims& columns = contracted_last ? contracted : free;
  return b.Reshape(b.Transpose(b.Convert(array, type), Joined(Joined(batch, rows), columns)),
                   {Size(batch), Size(rows), Size(columns)});
}

bool Matrices::MinorIsContracted() const {
  int64_t minor = array->shape.rank() - 1;
  while (minor > 0 && array->dims()[minor] == 1) --minor;
  return absl::c_linear_search(contracted, minor);
}

int64_t Matrices::Size(const Dims& dimensions) const {
  return Product(Pick(array->dims(), dimensions));
}

}  // namespace fusor
