#include "compiler/passes/products/narrow_convolutions.h"

#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using Result = Conv::Result;

constexpr int64_t kMaxNarrowChannels = 4;
constexpr int64_t kChannelGroup = 8;

// `dims` with the last two replaced.
Dims EndingIn(Dims dims, int64_t width, int64_t channels) {
  dims.resize(dims.size() - 2);
  return Joined(dims, {width, channels});
}

// Each of `count` windows along the width, as one run of taps and channels.
Instruction* UnfoldWidth(Instruction* x, const WindowDim& dim, int64_t count, Builder& b) {
  const int64_t channels = x->dims().back();
  const int64_t row = x->dims().end()[-2] * channels;
  const int64_t covered = ((count - 1) * dim.stride + dim.size) * channels;
  Instruction* rows = b.PadAlong(b.Reshape(x, {x->shape.count() / row, row}), 1,
                                 {dim.low * channels, covered - row - dim.low * channels});
  const Window runs = {{}, {.size = dim.size * channels, .stride = dim.stride * channels}};
  return b.Reshape(b.Emit({Opcode::kUnfold, {}, {rows}, runs}),
                   EndingIn(x->dims(), count, runs[1].size));
}

Instruction* Widen(const Instruction& op, Builder& b) {
  Conv conv = op.get<Conv>();
  const auto [x, w, y] = conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims());
  const WindowDim width = std::exchange(conv.window.back(), {});
  const int64_t channels = width.size * x.back();
  const int64_t padded = RoundUp(channels, kChannelGroup);
  const Dims wide_x = EndingIn(x, y.end()[-2], padded);
  const Dims wide_w = EndingIn(w, 1, padded);
  if (!conv.is_adaptable || !IsNarrowFloat(op.type()) || conv.result == Result::kX ||
      x.back() > kMaxNarrowChannels || x.back() != w.back() || width.size == 1 ||
      width.dilation > 1 || Product(wide_x) > Product(y)) {
    return nullptr;
  }
  const int64_t last = op.shape.rank() - 1;
  const auto pad = [&](Instruction* array) {
    return b.PadAlong(array, last, {0, padded - channels});
  };
  Instruction wide = op;
  wide.attributes = conv;
  wide.operands[0] = pad(UnfoldWidth(op.operand(0), width, y.end()[-2], b));
  if (conv.result == Result::kY) {
    wide.operands[1] = pad(b.Reshape(op.operand(1), EndingIn(w, 1, channels)));
    return b.Emit(std::move(wide));
  }
  wide.shape = {op.type(), wide_w};
  return b.Reshape(b.SliceAlong(b.Emit(std::move(wide)), last, {0, channels}), w);
}

}  // namespace

absl::StatusOr<bool> WidenNarrowConvolutions(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) {
    return op.Is(Opcode::kConv) ? Widen(op, b) : nullptr;
  });
}

}  // namespace fusor
