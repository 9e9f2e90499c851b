#include "compiler/passes/products/unfolded_convolutions.h"

#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using Result = Conv::Result;

// Summing the taps of a forward pass takes a term for each.
constexpr int64_t kMaxSummedTaps = 27;
// The copies come on top of the memory that the model needs.
constexpr double kMaxUnfoldedBytes = 1 << 30;

int64_t Pixels(const Dims& image) { return Product(image) / image.back(); }

// The taps go with the channels of either image: those of x at each pixel of y, or the reverse.
struct Form {
  explicit Form(const Instruction& op) : conv(op.get<Conv>()), taps(Product(SizesOf(conv.window))) {
    std::tie(x, w, y) =
        std::tuple_cat(conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims()));
    const auto size = [&](const Dims& pixels, const Dims& channels, Type type) {
      return static_cast<double>(Pixels(pixels)) *
             static_cast<double>(taps * channels.back() * ByteWidth(type));
    };
    const bool is_forward = conv.result == Result::kY;
    const double of_x = conv.result == Result::kX ? INFINITY : size(y, x, op.type());
    const double of_y = is_forward && taps > kMaxSummedTaps
                            ? INFINITY
                            : size(x, y, is_forward ? SumType(op) : op.type());
    unfolds_x = of_x <= of_y;
    bytes = std::min(of_x, of_y);
  }

  const Conv& conv;
  int64_t taps;
  Dims x, w, y;
  bool unfolds_x;
  double bytes;
};

class Unfolder {
 public:
  Unfolder(const Instruction& op, Builder& builder)
      : op_(op), form_(op), window_(form_.conv.window), b_(builder) {}

  Instruction* Unfold() {
    Instruction* first = op_.operand(0);
    Instruction* second = op_.operand(1);
    switch (form_.conv.result) {
      case Result::kY:
        if (form_.unfolds_x) return Multiply(TapsOfX(first), 1, AsRows(second, form_.w[0]), 1);
        return SumTaps(Multiply(AsPixels(first), 1, ByTap(second), 1));
      case Result::kX: return Multiply(TapsOfY(first), 1, ByTap(second), 0);
      case Result::kW: break;
    }
    if (form_.unfolds_x) return Multiply(AsPixels(second), 0, TapsOfX(first), 0);
    Instruction* by_tap = Multiply(TapsOfY(second), 0, AsPixels(first), 0);
    return b_.Transpose(b_.Reshape(by_tap, {form_.taps, form_.w[0], form_.w.back()}), {1, 0, 2});
  }

 private:
  Instruction* AsRows(Instruction* a, int64_t rows) {
    return b_.Reshape(a, {rows, a->shape.count() / rows});
  }
  Instruction* AsPixels(Instruction* image) { return AsRows(image, Pixels(image->dims())); }

  // The weights as [tap and output channel, input channel].
  Instruction* ByTap(Instruction* w) {
    return AsPixels(
        b_.Transpose(b_.Reshape(w, {form_.w[0], form_.taps, form_.w.back()}), {1, 0, 2}));
  }

  Instruction* Multiply(Instruction* left, int64_t left_depth, Instruction* right,
                        int64_t right_depth) {
    const Dot dot = {.contracting = {Dims{left_depth}, Dims{right_depth}},
                     .full_precision = form_.conv.full_precision};
    return b_.Emit({Opcode::kDot, {SumType(op_), {}}, {left, right}, dot});
  }

  // The windows of a padded image, as [pixels..., 1, 1, taps..., channel].
  Instruction* Windows(Instruction* image, const Padding& padding, const Window& spatial) {
    const Window window = Joined(Joined(Window(1), spatial), {{.size = image->dims().back()}});
    return b_.Emit({Opcode::kUnfold, {}, {b_.Pad(image, padding)}, window});
  }

  Padding PaddingOfX() const {
    Padding padding(1);
    for (const WindowDim& dim : window_) padding.push_back({dim.low, dim.high});
    return Joined(padding, Padding(1));
  }

  Instruction* TapsOfX(Instruction* x) {
    Window unpadded = window_;
    for (WindowDim& dim : unpadded) dim.low = dim.high = 0;
    return AsRows(Windows(x, PaddingOfX(), unpadded), Pixels(form_.y));
  }

  // A pixel of x sees y spread out by the stride, with the taps in reverse.
  Instruction* TapsOfY(Instruction* y) {
    Padding padding(1);
    Window back;
    Dims tap_dimensions;
    for (size_t d = 1; const WindowDim& dim : window_) {
      const int64_t spread = (form_.y[d] - 1) * dim.stride + 1;
      padding.push_back({dim.span() - 1 - dim.low, form_.x[d] + dim.low - spread, dim.stride - 1});
      back.push_back({.size = dim.size, .dilation = dim.dilation});
      tap_dimensions.push_back(static_cast<int64_t>(form_.y.size() + d++));
    }
    return AsRows(b_.Reverse(Windows(y, Joined(padding, Padding(1)), back), tap_dimensions),
                  Pixels(form_.x));
  }

  // From each tap's product at each pixel of x.
  Instruction* SumTaps(Instruction* products) {
    Dims dims = form_.x;
    const int64_t channels = form_.y.back();
    dims.back() = form_.taps * channels;
    Instruction* padded = b_.Pad(b_.Reshape(products, dims), PaddingOfX());
    Instruction* sum = nullptr;
    int64_t first = 0;
    ForEachPoint(SizesOf(window_), [&](absl::Span<const int64_t> tap) {
      Slice slice = {{0, dims[0]}};
      for (size_t d = 0; d < tap.size(); ++d) {
        const int64_t start = tap[d] * window_[d].dilation;
        slice.push_back(
            {start, start + (form_.y[d + 1] - 1) * window_[d].stride + 1, window_[d].stride});
      }
      slice.push_back({first, first + channels});
      first += channels;
      Instruction* term = b_.Emit({Opcode::kSlice, {}, {padded}, slice});
      sum = sum == nullptr ? term : b_.Add(sum, term);
    });
    return sum;
  }

  const Instruction& op_;
  Form form_;
  const Window& window_;
  Builder& b_;
};

}  // namespace

std::optional<double> UnfoldedBytes(const Instruction& op) {
  if (!op.Is(Opcode::kConv) || !op.get<Conv>().is_adaptable) return std::nullopt;
  const Form form(op);
  const bool is_grouped = form.x.back() != form.w.back();
  return is_grouped || form.bytes > kMaxUnfoldedBytes ? std::nullopt : std::optional(form.bytes);
}

absl::StatusOr<Instruction*> UnfoldConvolution(const Instruction& op, Builder& b) {
  return b.Convert(b.Reshape(Unfolder(op, b).Unfold(), op.dims()), op.type());
}

}  // namespace fusor
