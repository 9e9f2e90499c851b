#include "compiler/passes/products/cudnn_convolution_rewriter.h"

#include "absl/algorithm/container.h"
#include "compiler/listener.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/cudnn_limits.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using Result = CudnnConvolution::Result;

double Multiplications(const Instruction& op) {
  const int64_t for_each_output =
      op.operand(1)->shape.count() / op.shape.dim(op.get<Convolution>().output[1]);
  return static_cast<double>(op.shape.count()) * static_cast<double>(for_each_output);
}

bool IsCudnnRequested(const Instruction& op, DnnRoute route) {
  return route == DnnRoute::kCudnn || op.get<Convolution>().choice != EngineChoice{};
}

// Empty if cuDNN should take it.
std::string_view WhyNotCudnn(const Instruction& op, DnnRoute route) {
  // Fewer take a generated kernel about as long as its launch.
  constexpr double kMinMultiplications = 1 << 18;
  const auto& conv = op.get<Convolution>();
  if (!IsFloat(op.type())) return "the result is not of floats";
  if (conv.window.empty() || conv.window.size() > 3) return "it takes 1 to 3 spatial dimensions";
  for (const Shape& shape : {op.shape, op.operand(0)->shape, op.operand(1)->shape}) {
    if (shape.count() == 0 || shape.count() > kMaxCudnnElements)
      return "an array is empty or too large";
  }
  return IsCudnnRequested(op, route) || Multiplications(op) >= kMinMultiplications
             ? ""
             : "so small a convolution is faster fused";
}

// Arrays here are [batch, feature, spatial...]. The transposes to and from that order cancel.
class Rewriter {
 public:
  Rewriter(const Instruction& op, Builder& builder, const CompileOptions& options)
      : op_(op),
        b_(builder),
        conv_(op.get<Convolution>()),
        full_precision_(NeedsFullPrecision(conv_.full_precision, Multiplications(op), options)),
        is_requested_(IsCudnnRequested(op, options.dnn)),
        input_(Operand(0, conv_.input)),
        kernel_(Reverse(Operand(1, conv_.kernel), conv_.reversed)),
        output_(Pick(op.dims(), conv_.output)) {}

  Instruction* Rewrite() {
    // No layer has so many taps, but a weight gradient has one for each pixel.
    const int64_t taps = Product(SizesOf(conv_.window));
    const bool is_mostly_taps = taps > std::max<int64_t>(Product(Spatial(output_)), 16);
    const bool is_spread =
        absl::c_any_of(conv_.window, [](const WindowDim& dim) { return dim.base_dilation > 1; });
    const bool is_strided =
        absl::c_any_of(conv_.window, [](const WindowDim& dim) { return dim.stride > 1; });
    Instruction* result =
        conv_.batch_groups > 1 || (conv_.feature_groups == 1 && is_mostly_taps && !is_spread)
            ? AsWeightGradient()
        : is_spread && !is_strided ? AsInputGradient()
                                   : AsForward();
    return b_.Convert(b_.Untranspose(result, conv_.output), op_.type());
  }

 private:
  static Dims Spatial(const Dims& dims) { return {dims.begin() + 2, dims.end()}; }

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
        b_.Emit({.opcode = Opcode::kCudnnConvolution,
                 .shape = {first->type(), Pick(dims, order)},
                 .operands = {b_.Transpose(first, order), b_.Transpose(second, order)},
                 .attributes = CudnnConvolution{result, window, channels_last, full_precision_,
                                                conv_.choice, channels_last && !is_requested_},
                 .name = op_.name}),
        order);
  }

  // Applies to `x` whatever padding cuDNN cannot, and leaves the rest in `window`.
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

absl::StatusOr<bool> RewriteConvolutionsForCudnn(Module& module, const CompileOptions& options) {
  if (options.device.is_host()) return false;
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(Opcode::kConvolution)) return nullptr;
    if (options.dnn == DnnRoute::kGenerated) {
      ExplainRoute(options, op, "generated: --dnn=generated asks for that");
      return nullptr;
    }
    if (DeclinesCudnn(module, op, WhyNotCudnn(op, options.dnn))) return nullptr;
    ExplainRoute(options, op, "cuDNN, which can express it, or cuBLASLt if it is a matrix product");
    return Rewriter(op, b, options).Rewrite();
  });
}

}  // namespace fusor
