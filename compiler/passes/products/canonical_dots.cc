#include "compiler/passes/products/canonical_dots.h"

#include "compiler/passes/pass.h"

namespace fusor {
namespace {

Instruction* Canonicalize(const Instruction& op, Builder& b, const CompileOptions& options) {
  const std::array operands = {Matrices(op, 0), Matrices(op, 1)};
  const Matrices& left = operands[0];
  // A library can return the f32 sums of 16-bit products as they are.
  const bool widens = op.type() == Type::kF32 && IsNarrowFloat(left.array->type()) &&
                      left.array->type() == op.operand(1)->type();
  const Type type = widens ? left.array->type() : LibraryType(op);
  Dot dot{.batch = {Dims{0}, Dims{0}},
          .full_precision =
              NeedsFullPrecision(op.get<Dot>().full_precision, Multiplications(op), options)};
  Arrays matrices;
  for (const int side : {0, 1}) {
    const bool contracted_last = operands[side].MinorIsContracted();
    matrices.push_back(operands[side].Arrange(b, type, contracted_last));
    dot.contracting[side] = {contracted_last ? 2 : 1};
  }
  Instruction* product = b.Emit({.opcode = Opcode::kMatmul,
                                 .shape = {widens ? op.type() : type, {}},
                                 .operands = matrices,
                                 .attributes = dot,
                                 .name = op.name});
  return b.Convert(b.Reshape(product, op.dims()), op.type());
}

}  // namespace

absl::StatusOr<bool> CanonicalizeDots(Module& module, const CompileOptions& options,
                                      ProductFilter is_taken) {
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    return op.Is(Opcode::kDot) && is_taken(op) ? Canonicalize(op, b, options) : nullptr;
  });
}

}  // namespace fusor
