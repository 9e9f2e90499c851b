#include "compiler/passes/products/canonical_convolutions.h"

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/even_padding.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using Result = Conv::Result;

// Arrays here are [batch, feature, spatial...]. The transposes to and from that order cancel.
class Rewriter {
 public:
  Rewriter(const Instruction& op, Builder& builder, const CompileOptions& options)
      : op_(op),
        b_(builder),
        conv_(op.get<Convolution>()),
        full_precision_(NeedsFullPrecision(conv_.full_precision, Multiplications(op), options)),
        is_requested_(IsLibraryRequested(op, options.dnn)),
        input_(Operand(0, conv_.input)),
        kernel_(Reverse(Operand(1, conv_.kernel), conv_.reversed)),
        output_(Pick(op.dims(), conv_.output)) {}

  Instruction* Rewrite() {
    const bool is_spread =
        absl::c_any_of(conv_.window, [](const WindowDim& dim) { return dim.base_dilation > 1; });
    const bool is_strided =
        absl::c_any_of(conv_.window, [](const WindowDim& dim) { return dim.stride > 1; });
    Instruction* result =
        conv_.batch_groups > 1 || (conv_.feature_groups == 1 && HasATapForEachPixel() && !is_spread)
            ? AsWeightGradient()
        : is_spread && !is_strided ? AsInputGradient()
                                   : AsForward();
    return b_.Convert(b_.Untranspose(result, conv_.output), op_.type());
  }

 private:
  static Dims Spatial(const Dims& dims) { return {dims.begin() + 2, dims.end()}; }

  // As a weight gradient has. Only a layer that cuts an image into patches has as many taps, and
  // its gradient's are a patch apart.
  bool HasATapForEachPixel() const {
    constexpr int64_t kMostTapsOfASmallLayer = 16;
    constexpr int64_t kLargestPatch = 1024;
    const int64_t taps = Product(SizesOf(conv_.window));
    bool cuts_patches = taps <= kLargestPatch;
    bool sums_patches = true;
    for (size_t d = 0; d < conv_.window.size(); ++d) {
      const WindowDim& dim = conv_.window[d];
      cuts_patches &= dim.stride >= dim.span();
      sums_patches &= dim.stride == 1 && dim.dilation >= output_[d + 2];
    }
    return taps > kMostTapsOfASmallLayer && !cuts_patches &&
           (taps > Product(Spatial(output_)) || sums_patches);
  }

  Instruction* Operand(int i, const Dims& order) {
    return b_.Transpose(b_.Convert(op_.operand(i), LibraryType(op_)), order);
  }

  Instruction* Reverse(Instruction* x, Dims spatial_dimensions) {
    for (int64_t& d : spatial_dimensions) d += 2;
    return b_.Reverse(x, spatial_dimensions);
  }

  Instruction* SwapLeading(Instruction* x) {
    return b_.Transpose(x, Joined({1, 0}, OtherDimensions(x->shape.rank(), {0, 1})));
  }

  Instruction* Call(Result result, Instruction* first, Instruction* second, const Dims& dims,
                    const Window& window) {
    // Tensor cores want channels last, and f64 has kernels only for channels first.
    const bool channels_last = first->type() != Type::kF64;
    Dims order = OtherDimensions(first->shape.rank(), {});
    if (channels_last) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return b_.Untranspose(
        b_.Emit({.opcode = Opcode::kConv,
                 .shape = {first->type(), Pick(dims, order)},
                 .operands = {b_.Transpose(first, order), b_.Transpose(second, order)},
                 .attributes = Conv{result, window, channels_last, full_precision_, conv_.choice,
                                    channels_last && !is_requested_},
                 .name = op_.name}),
        order);
  }

  // Applies to `x` whatever padding a conv cannot, and leaves the rest in `window`.
  Instruction* PadOutside(Instruction* x, Window& window, const Dims& counts) {
    Padding padding(2);
    for (size_t d = 0; d < window.size(); ++d) {
      WindowDim& dim = window[d];
      const int64_t length = (x->dims()[d + 2] - 1) * dim.base_dilation + 1;
      padding.emplace_back();
      if (!PadsEvenly(dim, length, counts[d])) {
        const int64_t covered = (counts[d] - 1) * dim.stride + dim.span();
        padding.back() = {dim.low, covered - dim.low - length, dim.base_dilation - 1};
        dim.low = 0;
        dim.base_dilation = 1;
      }
      dim.high = dim.low;
    }
    return b_.Pad(x, padding);
  }

  Instruction* AsForward() {
    Window window = conv_.window;
    Instruction* x = PadOutside(input_, window, Spatial(output_));
    return Call(Result::kY, x, kernel_, output_, window);
  }

  // The sum runs over the batch, the kernel is dy, and each output pixel is one of the layer's
  // taps.
  Instruction* AsWeightGradient() {
    Window window = conv_.window;
    for (size_t d = 0; d < window.size(); ++d) {
      window[d].size = output_[d + 2];
      std::swap(window[d].stride, window[d].dilation);
    }
    Instruction* x = PadOutside(SwapLeading(input_), window, SizesOf(conv_.window));
    return SwapLeading(Call(Result::kW, x, SwapLeading(kernel_),
                            Joined({output_[1], output_[0]}, Spatial(output_)), window));
  }

  // The input is dy, spread out by the layer's stride, and the kernel is the layer's turned around.
  Instruction* AsInputGradient() {
    Window window;
    Dims dims = output_;
    Padding padding(dims.size());
    for (size_t d = 2; d < dims.size(); ++d) {
      WindowDim dim = ForwardOf(conv_.window[d - 2]);
      if (!PadsEvenly(dim, dims[d], input_->dims()[d])) {
        dims[d] = (input_->dims()[d] - 1) * dim.stride + dim.span();
        padding[d] = {-dim.low, output_[d] + dim.low - dims[d]};
        dim.low = 0;
      }
      dim.high = dim.low;
      window.push_back(dim);
    }
    const int64_t groups = conv_.feature_groups;
    const int64_t features = dims[1] / groups;
    const Dims taps = SizesOf(window);
    Instruction* w = Reverse(kernel_, OtherDimensions(static_cast<int>(taps.size()), {}));
    w = b_.Transpose(b_.Reshape(w, {groups, features, kernel_->dims()[1], Product(taps)}),
                     {0, 2, 1, 3});
    w = b_.Reshape(w, Joined({input_->dims()[1], features}, taps));
    return b_.Pad(Call(Result::kX, input_, w, dims, window), padding);
  }

  const Instruction& op_;
  Builder& b_;
  const Convolution& conv_;
  bool full_precision_;
  bool is_requested_;
  Instruction* input_;
  Instruction* kernel_;
  Dims output_;
};

}  // namespace

bool IsLibraryRequested(const Instruction& convolution, DnnRoute route) {
  return route == DnnRoute::kCudnn || convolution.get<Convolution>().choice != EngineChoice{};
}

absl::StatusOr<bool> CanonicalizeConvolutions(Module& module, const CompileOptions& options,
                                              ProductFilter is_taken) {
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) {
    return op.Is(Opcode::kConvolution) && is_taken(op) ? Rewriter(op, b, options).Rewrite()
                                                       : nullptr;
  });
}

}  // namespace fusor
