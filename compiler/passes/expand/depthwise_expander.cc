#include "compiler/passes/expand/depthwise_expander.h"

#include "compiler/listener.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

// With more, a thread's tile is too small to beat cuDNN, and slow to compile.
constexpr int64_t kMaxTaps = 25;
// With more, the sums of a weight gradient take several kernels, which have to race cuDNN.
constexpr int64_t kMaxSummedTaps = 9;

using Point = absl::Span<const int64_t>;

Dims Spatial(const Dims& order) { return {order.begin() + 2, order.end()}; }

// Arrays keep the order of dimensions that the input has.
class Expander {
 public:
  Expander(const Instruction& op, Builder& builder)
      : op_(op), b_(builder), conv_(op.get<Convolution>()), spatial_(Spatial(conv_.input)) {
    Padding padding(op.shape.rank());
    for (size_t d = 0; d < spatial_.size(); ++d) {
      const WindowDim& dim = conv_.window[d];
      padding[spatial_[d]] = {dim.low, dim.high, dim.base_dilation - 1};
    }
    input_ = b_.Convert(b_.Pad(op.operand(0), padding), SumType(op));
    kernel_ = b_.Convert(b_.Reverse(op.operand(1), Pick(Spatial(conv_.kernel), conv_.reversed)),
                         SumType(op));
  }

  Instruction* Forward() {
    const Dims windows = Pick(op_.dims(), Spatial(conv_.output));
    const int64_t channels = conv_.feature_groups;
    const int64_t taps = Product(SizesOf(conv_.window));
    Instruction* weights = b_.Reshape(b_.Transpose(kernel_, conv_.kernel), {channels, taps});
    Instruction* sum = nullptr;
    int64_t next = 0;
    ForEachPoint(SizesOf(conv_.window), [&](Point tap) {
      Instruction* x = Shifted(tap, &WindowDim::dilation, windows, &WindowDim::stride);
      Instruction* w = b_.Reshape(b_.SliceAlong(weights, 1, {next, next + 1}), {channels});
      w = b_.Broadcast(w, x->dims(), {conv_.input[1]});
      sum = next++ == 0 ? b_.Mul(x, w) : b_.MultiplyAdd(x, w, sum);
    });
    return Finish(b_.Transpose(sum, conv_.input));
  }

  // The input's batch is the layer's channels, the kernel is dy, and each window is a layer's tap.
  Instruction* WeightGradient() {
    const int64_t channels = conv_.batch_groups;
    Instruction* dy = b_.Transpose(kernel_, Pick(conv_.kernel, InverseOrder(conv_.input)));
    Arrays taps;
    ForEachPoint(Pick(op_.dims(), Spatial(conv_.output)), [&](Point tap) {
      Instruction* x =
          Shifted(tap, &WindowDim::stride, SizesOf(conv_.window), &WindowDim::dilation);
      Instruction* sum = b_.Sum(b_.Mul(x, dy), OtherDimensions(x->shape.rank(), {conv_.input[0]}));
      taps.push_back(b_.Reshape(sum, {channels, 1}));
    });
    return Finish(b_.Reshape(b_.Concatenate(taps, 1), Pick(op_.dims(), conv_.output)));
  }

 private:
  // `counts` elements of the input, `step` apart, from `tap` times `spacing` on.
  Instruction* Shifted(Point tap, int64_t WindowDim::* spacing, const Dims& counts,
                       int64_t WindowDim::* step) {
    Slice slice;
    for (const int64_t dim : input_->dims()) slice.push_back({0, dim});
    for (size_t d = 0; d < spatial_.size(); ++d) {
      const WindowDim& dim = conv_.window[d];
      const int64_t start = tap[d] * dim.*spacing;
      slice[spatial_[d]] = {start, start + (counts[d] - 1) * dim.*step + 1, dim.*step};
    }
    return b_.Emit({Opcode::kSlice, {}, {input_}, slice});
  }

  // From [batch, feature, spatial...].
  Instruction* Finish(Instruction* result) {
    return b_.Convert(b_.Untranspose(result, conv_.output), op_.type());
  }

  const Instruction& op_;
  Builder& b_;
  const Convolution& conv_;
  Dims spatial_;
  Instruction* input_;
  Instruction* kernel_;
};

Instruction* Expand(Instruction& op, Builder& b, int64_t most_summed_taps) {
  if (!op.Is(Opcode::kConvolution) || op.shape.count() == 0 || op.operand(0)->shape.count() == 0)
    return nullptr;
  const auto& conv = op.get<Convolution>();
  const int64_t channels = op.shape.dim(conv.output[1]);
  if (channels == 1 || conv.choice != EngineChoice{}) return nullptr;
  if (conv.feature_groups == channels && op.operand(1)->shape.dim(conv.kernel[1]) == 1 &&
      Product(SizesOf(conv.window)) <= kMaxTaps)
    return Expander(op, b).Forward();
  if (conv.batch_groups == channels && op.shape.dim(conv.output[0]) == 1 &&
      op.shape.count() / channels <= most_summed_taps)
    return Expander(op, b).WeightGradient();
  return nullptr;
}

}  // namespace

absl::StatusOr<bool> ExpandDepthwiseConvolutions(Module& module, const CompileOptions& options) {
  if (options.dnn == DnnRoute::kCudnn) return false;
  const int64_t most_summed_taps = options.dnn == DnnRoute::kGenerated ? kMaxTaps : kMaxSummedTaps;
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    Instruction* expanded = Expand(op, b, most_summed_taps);
    if (expanded != nullptr)
      ExplainRoute(options, op, "generated: a small depthwise window fuses like a pool");
    return expanded;
  });
}

}  // namespace fusor
