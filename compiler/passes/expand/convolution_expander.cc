#include "compiler/passes/expand/convolution_expander.h"

#include "compiler/passes/pass.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// The input's windows as [batch, spatial..., feature, 1, taps..., 1].
Instruction* Unfold(const Instruction& op, Builder& b) {
  const auto& conv = op.get<Convolution>();
  Dims order = conv.input;
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Padding padding(order.size());
  Window window(order.size());
  for (size_t d = 0; d < conv.window.size(); ++d) {
    const WindowDim& dim = conv.window[d];
    padding[d + 1] = {dim.low, dim.high, dim.base_dilation - 1};
    window[d + 1] = {.size = dim.size, .stride = dim.stride, .dilation = dim.dilation};
  }
  return b.Emit({Opcode::kUnfold, {}, {b.Pad(b.Transpose(op.operand(0), order), padding)}, window});
}

Instruction* ExpandConvolution(const Instruction& op, Builder& b) {
  if (op.shape.count() == 0 || op.operand(1)->shape.count() == 0) return b.Splat(op.shape, 0);
  const auto& conv = op.get<Convolution>();
  const Dims y = Pick(op.dims(), conv.output);
  const int64_t groups = conv.feature_groups * conv.batch_groups;
  const int64_t pixels = Product(absl::MakeSpan(y).subspan(2));
  const int64_t depth = op.operand(1)->shape.count() / y[1];

  Instruction* windows =
      b.Reshape(Unfold(op, b), {conv.batch_groups, y[0] * pixels, conv.feature_groups, depth});
  Instruction* kernel = b.Reverse(
      op.operand(1), Pick(Dims(conv.kernel.begin() + 2, conv.kernel.end()), conv.reversed));
  kernel = b.Reshape(b.Transpose(kernel, conv.kernel), {groups, y[1] / groups, depth});
  const Dot dot{.batch = {Dims{conv.batch_groups > 1 ? 0 : 2}, Dims{0}},
                .contracting = {Dims{3}, Dims{2}}};
  Instruction* sums = b.Emit({.opcode = Opcode::kDot,
                              .shape = op.shape,
                              .operands = {windows, kernel},
                              .attributes = dot,
                              .name = op.name});
  sums = b.Transpose(b.Reshape(sums, {groups, y[0], pixels, y[1] / groups}), {1, 0, 3, 2});
  return b.Untranspose(b.Reshape(sums, y), conv.output);
}

}  // namespace

absl::StatusOr<bool> ExpandConvolutions(Module& module) {
  absl::Status refusal;
  ASSIGN_OR_RETURN(const bool changed,
                   RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
                     if (!op.Is(Opcode::kConvolution)) return nullptr;
                     if (2 * op.shape.rank() <= kMaxRank) return ExpandConvolution(op, b);
                     refusal =
                         Unimplemented("instruction ", op.name,
                                       ": a convolution may have a rank of at most ", kMaxRank / 2);
                     return nullptr;
                   }));
  RETURN_IF_ERROR(refusal);
  return changed;
}

}  // namespace fusor
