#include "compiler/passes/products/cublas_rewriter.h"

#include "compiler/listener.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/products.h"

namespace fusor {
namespace {

// Fewer take a generated kernel about as long as its launch.
constexpr double kMinMultiplications = 1 << 18;

Instruction* RewriteDot(const Instruction& op, Builder& b, const CompileOptions& options) {
  const std::array operands = {Matrices(op, 0), Matrices(op, 1)};
  const Matrices& left = operands[0];
  const int64_t rows = left.Size(left.free);
  const int64_t columns = operands[1].Size(operands[1].free);
  const int64_t depth = left.Size(left.contracted);
  const double multiplications = static_cast<double>(op.shape.count()) * static_cast<double>(depth);
  const char* refusal = !IsFloat(op.type()) ? "generated: cuBLASLt gets only floats"
                        : std::min({rows, columns, depth}) < 2
                            ? "generated: with a vector it is a reduction, and fuses"
                        : multiplications < kMinMultiplications
                            ? "generated: under 2^18 multiplications, a call costs more"
                        : std::max({rows, columns, depth, left.Size(left.batch)}) > INT32_MAX
                            ? "generated: a side is too long for cuBLASLt"
                            : nullptr;
  ExplainRoute(
      options, op,
      refusal != nullptr ? refusal : "cuBLASLt: float matrices, with 2^18 multiplications or more");
  if (refusal != nullptr) return nullptr;
  // cuBLASLt can return the f32 sums of 16-bit products as they are.
  const bool widens = op.type() == Type::kF32 && IsNarrowFloat(left.array->type()) &&
                      left.array->type() == op.operand(1)->type();
  const Type type = widens ? left.array->type() : LibraryType(op);
  Dot dot{
      .batch = {Dims{0}, Dims{0}},
      .full_precision = NeedsFullPrecision(op.get<Dot>().full_precision, multiplications, options)};
  Arrays matrices;
  for (const int side : {0, 1}) {
    const bool contracted_last = operands[side].MinorIsContracted();
    matrices.push_back(operands[side].Arrange(b, type, contracted_last));
    dot.contracting[side] = {contracted_last ? 2 : 1};
  }
  Instruction* product = b.Emit({.opcode = Opcode::kCublasMatmul,
                                 .shape = {widens ? op.type() : type, {}},
                                 .operands = matrices,
                                 .attributes = dot,
                                 .name = op.name});
  return b.Convert(b.Reshape(product, op.dims()), op.type());
}

}  // namespace

absl::StatusOr<bool> RewriteDotsForCublas(Module& module, const CompileOptions& options) {
  if (options.device.is_host()) return false;
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    return op.Is(Opcode::kDot) ? RewriteDot(op, b, options) : nullptr;
  });
}

}  // namespace fusor
