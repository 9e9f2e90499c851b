#include "compiler/passes/products/canonical_dots.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// Whether what follows a dot turns its matrices over.
bool IsUsedTransposed(const Instruction& dot, const InstructionMap<Arrays>& users) {
  Dims order = OtherDimensions(dot.shape.rank(), {});
  for (const Instruction* op = &dot; users.at(op).size() == 1;) {
    op = users.at(op)[0];
    if (!op->Is(kTranspose) && !op->Is(kConvert)) break;
    if (op->Is(kTranspose)) order = Pick(order, op->dimensions());
  }
  const Matrices left(dot, 0);
  const auto first_row = std::ssize(left.batch);
  std::erase_if(order, [&](int64_t d) { return dot.dims()[d] == 1; });
  return !order.empty() && order.back() >= first_row &&
         order.back() < first_row + std::ssize(left.free);
}

// A library's fast kernels need every row to start on a whole vector, and the others take about
// three times as long. Zeros change no sum, and the padding fuses with what computes the operands.
Instruction* Aligned(Instruction product, Builder& b) {
  constexpr int64_t kVectorBytes = 16;
  // Past these, padding pays even if each array has to be copied for it.
  constexpr double kFewestMultiplications = 1 << 30;
  constexpr double kMultiplicationsPerCopiedElement = 256;
  const auto& dot = product.get<Dot>();
  // Where the rows, the columns and the depth are, in the two operands.
  const std::array free = {3 - dot.contracting[0][0], 3 - dot.contracting[1][0]};
  const Dims sizes = {product.operand(0)->dims()[free[0]], product.operand(1)->dims()[free[1]],
                      product.operand(0)->dims()[dot.contracting[0][0]]};
  const std::array is_minor = {free[0] == 2, true, free[0] == 1 || free[1] == 1};
  const Type type = product.operand(0)->type();
  Dims extra(3);
  for (int d = 0; d < 3; ++d)
    extra[d] = is_minor[d] ? RoundUp(sizes[d], kVectorBytes / ByteWidth(type)) - sizes[d] : 0;
  // For one multiplication. Each array lacks one of the three dimensions.
  double copied = 0;
  for (int d = 0; d < 3; ++d)
    copied += extra[(d + 1) % 3] + extra[(d + 2) % 3] > 0 ? 1 / static_cast<double>(sizes[d]) : 0;
  product.shape = {product.type(), {product.operand(0)->dims()[0], sizes[0], sizes[1]}};
  if (!(IsNarrowFloat(type) || UsesTf32(product)) ||
      Multiplications(product) < kFewestMultiplications ||
      copied * kMultiplicationsPerCopiedElement > 1)
    return b.Emit(std::move(product));
  for (const int side : {0, 1}) {
    Padding padding(3);
    padding[free[side]].high = extra[side];
    padding[dot.contracting[side][0]].high = extra[2];
    product.operands[side] = b.Pad(product.operand(side), padding);
  }
  return b.SliceAlong(b.SliceAlong(b.Emit(std::move(product)), 1, {0, sizes[0]}), 2, {0, sizes[1]});
}

Instruction* Canonicalize(const Instruction& op, bool is_transposed, Builder& b,
                          const CompileOptions& options) {
  const std::array operands = {Matrices(op, is_transposed ? 1 : 0),
                               Matrices(op, is_transposed ? 0 : 1)};
  // A library can return the f32 sums of 16-bit products as they are.
  const bool widens = op.type() == Type::kF32 && IsNarrowFloat(op.operand(0)->type()) &&
                      op.operand(0)->type() == op.operand(1)->type();
  const Type type = widens ? op.operand(0)->type() : LibraryType(op);
  Dot dot{.batch = {Dims{0}, Dims{0}},
          .full_precision =
              NeedsFullPrecision(op.get<Dot>().full_precision, Multiplications(op), options)};
  Arrays matrices;
  for (const int side : {0, 1}) {
    const bool contracted_last = operands[side].MinorIsContracted();
    matrices.push_back(operands[side].Arrange(b, type, contracted_last));
    dot.contracting[side] = {contracted_last ? 2 : 1};
  }
  Instruction* product = Aligned({.opcode = kMatmul,
                                  .shape = {widens ? op.type() : type, {}},
                                  .operands = matrices,
                                  .attributes = dot,
                                  .name = op.name},
                                 b);
  if (is_transposed) product = b.Transpose(product, {0, 2, 1});
  return b.Convert(b.Reshape(product, op.dims()), op.type());
}

}  // namespace

absl::StatusOr<bool> CanonicalizeDots(Module& module, const CompileOptions& options,
                                      ProductFilter is_taken) {
  absl::flat_hash_set<const Instruction*> transposed;
  for (const Computation* computation : module.ScheduledComputations()) {
    const auto users = UsersOf(*computation);
    for (const Instruction* op : computation->instructions()) {
      if (op->Is(kDot) && IsUsedTransposed(*op, users)) transposed.insert(op);
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    return op.Is(kDot) && is_taken(op) ? Canonicalize(op, transposed.contains(&op), b, options)
                                       : nullptr;
  });
}

}  // namespace fusor
