#include "compiler/backends/cudnn/pools.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "compiler/backends/cudnn/calls.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/even_padding.h"
#include "ops/max_pool.h"

namespace fusor {
namespace {

using enum Opcode;

bool StartsFrom(const Instruction& op, double initial) {
  const std::optional<Scalar> value = AsSplat(*op.operands.back());
  return value && value->real == initial;
}

bool IsSumPool(const Instruction& op) {
  return op.Is(kReduceWindow) && AsBinaryOpcode(*op.callees[0]) == kAdd && StartsFrom(op, 0);
}

bool IsMaxPoolOrGradient(const Instruction& op) {
  if (op.Is(kReduceWindow))
    return AsBinaryOpcode(*op.callees[0]) == kMaximum && StartsFrom(op, -INFINITY);
  return op.Is(kSelectAndScatter) && SelectsFirstMaximum(*op.callees[0]) &&
         AsBinaryOpcode(*op.callees[1]) == kAdd && StartsFrom(op, 0);
}

// Sees a pool's arrays as [batch, spatial..., channels]: the dimensions before its window, those
// that the window moves along, and those after.
class Rewriter {
 public:
  explicit Rewriter(const Instruction& op) : op_(op), is_max_(!IsSumPool(op)) {
    const auto& window = op.get<Window>();
    const auto moves = [](const WindowDim& dim) { return dim != WindowDim{}; };
    const auto first = absl::c_find_if(window, moves);
    window_.assign(first,
                   std::max(first, std::find_if(window.rbegin(), window.rend(), moves).base()));
    first_ = first - window.begin();
    spreads_ = !is_max_ &&
               absl::c_all_of(window_, [](const WindowDim& dim) { return dim.stride == 1; }) &&
               absl::c_any_of(window_, [](const WindowDim& dim) { return dim.base_dilation > 1; });
    if (spreads_) absl::c_transform(window_, window_.begin(), ForwardOf);
    x_ = View(spreads_ ? op.shape : op.operand(0)->shape);
    y_ = View(spreads_               ? op.operand(0)->shape
              : op.Is(kReduceWindow) ? op.shape
                                     : op.operand(1)->shape);
  }

  // Empty if cuDNN can take it.
  std::string_view WhyNot() const {
    if (window_.empty() || window_.size() > 3) return "it pools along 1 to 3 adjacent dimensions";
    if (!FitsCudnn(x_) || !FitsCudnn(y_)) return "an array is empty or too large";
    for (int d = 1; const WindowDim& dim : window_) {
      if (dim.dilation > 1 || dim.base_dilation > 1) return "its pools have no dilation";
      if (dim.low >= dim.size) return "a window lies wholly in the padding";
      if (!PadsEvenly(dim, x_.dim(d), y_.dim(d)) || dim.stride > INT32_MAX ||
          dim.size > INT32_MAX / 2)
        return "the padding is uneven";
      ++d;
    }
    return "";
  }

  Instruction* Rewrite(Builder& b) const {
    if (!is_max_) return Call(b, op_.operands);
    // cuDNN has no answer for a window of only -inf, and sends a gradient to any NaN, where HLO's
    // comparison does not. Such data takes the generated kernel.
    Instruction* x = op_.operand(0);
    Instruction* lowest = b.Splat(x->shape, -INFINITY);
    Instruction* is_safe =
        b.All(b.Compare(op_.Is(kReduceWindow) ? Direction::kNe : Direction::kGt, x, lowest));
    return b.If(
        is_safe, op_.operands, [&](Builder& then, const Arrays& in) { return Call(then, in); },
        [&](Builder& otherwise, const Arrays& in) { return otherwise.Clone(op_, in); });
  }

 private:
  Shape View(const Shape& shape) const {
    const auto dims = absl::MakeSpan(shape.dims());
    Dims view = {Product(dims.first(first_))};
    absl::c_copy(dims.subspan(first_, window_.size()), std::back_inserter(view));
    view.push_back(Product(dims.subspan(first_ + window_.size())));
    return {shape.type(), view};
  }

  LibraryCall Describe(bool is_gradient) const {
    proto::CudnnCall call;
    proto::CudnnPool& config = *call.mutable_pool();
    config.set_type(ToProto(op_.type()));
    config.set_is_max(is_max_);
    config.set_is_gradient(is_gradient);
    SetImage(x_.dims(), true, *config.mutable_x());
    SetImage(y_.dims(), true, *config.mutable_y());
    for (const WindowDim& dim : AtLeastPlanar(window_)) {
      config.add_window(dim.size);
      config.add_strides(dim.stride);
      config.add_padding(dim.low);
    }
    return CallToCudnn(
        call, absl::StrCat(is_max_ ? "max" : "sum", "-pool", is_gradient ? "-gradient" : ""));
  }

  Instruction* Forward(Builder& b, Instruction* x) const {
    return EmitLibraryCall(b, Describe(false), "pool", {x}, [&](Builder& body, const Arrays& in) {
      return body.ReduceWindow(is_max_ ? kMaximum : kAdd, in[0],
                               Joined(Joined(Window(1), window_), Window(1)));
    });
  }

  // From (x, y, dy), or for a sum from (dy).
  Instruction* Gradient(Builder& b, const Arrays& operands) const {
    return EmitLibraryCall(b, Describe(true), "pool-gradient", operands,
                           [&](Builder& body, const Arrays& in) {
                             Arrays own = {body.Reshape(in[0], op_.operand(0)->dims())};
                             if (is_max_)
                               own.push_back(body.Reshape(in[2], op_.operand(1)->dims()));
                             own.push_back(body.Splat({op_.type(), {}}, 0));
                             return body.Reshape(body.Clone(op_, own), x_.dims());
                           });
  }

  Instruction* Call(Builder& b, const Arrays& in) const {
    if (spreads_) return b.Reshape(Gradient(b, {b.Reshape(in[0], y_.dims())}), op_.dims());
    Instruction* x = b.Reshape(in[0], x_.dims());
    Instruction* y = Forward(b, x);
    return b.Reshape(op_.Is(kReduceWindow) ? y : Gradient(b, {x, y, b.Reshape(in[1], y_.dims())}),
                     op_.dims());
  }

  const Instruction& op_;
  bool is_max_;
  // Of the forward pass, along the dimensions that it moves in.
  Window window_;
  size_t first_ = 0;
  // Whether it is the gradient of a strided sum.
  bool spreads_ = false;
  Shape x_;
  Shape y_;
};

}  // namespace

absl::StatusOr<bool> ClaimPools(Module& module) {
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (op.shape.is_tuple() || !IsFloat(op.type()) || !(IsSumPool(op) || IsMaxPoolOrGradient(op)))
      return nullptr;
    const Rewriter rewriter(op);
    return DeclinesCudnn(module, op, rewriter.WhyNot()) ? nullptr : rewriter.Rewrite(b);
  });
}

}  // namespace fusor
