#include "compiler/backends/cudnn/pools.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/cudnn_limits.h"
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
  explicit Rewriter(const Instruction& op) : op_(op), pool_{.is_max = !IsSumPool(op)} {
    const auto& window = op.get<Window>();
    const auto moves = [](const WindowDim& dim) { return dim != WindowDim{}; };
    const auto first = absl::c_find_if(window, moves);
    pool_.window.assign(
        first, std::max(first, std::find_if(window.rbegin(), window.rend(), moves).base()));
    first_ = first - window.begin();
    spreads_ = !pool_.is_max && absl::c_all_of(pool_.window, [](const WindowDim& dim) {
      return dim.stride == 1;
    }) && absl::c_any_of(pool_.window, [](const WindowDim& dim) { return dim.base_dilation > 1; });
    if (spreads_) absl::c_transform(pool_.window, pool_.window.begin(), ForwardOf);
    x_ = View(spreads_ ? op.shape : op.operand(0)->shape);
    y_ = View(spreads_               ? op.operand(0)->shape
              : op.Is(kReduceWindow) ? op.shape
                                     : op.operand(1)->shape);
  }

  // Empty if cuDNN can take it.
  std::string_view WhyNot() const {
    if (pool_.window.empty() || pool_.window.size() > 3)
      return "it pools along 1 to 3 adjacent dimensions";
    for (const Shape& shape : {x_, y_}) {
      if (shape.count() == 0 || shape.count() > kMaxCudnnElements)
        return "an array is empty or too large";
    }
    for (int d = 1; const WindowDim& dim : pool_.window) {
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
    if (!pool_.is_max) return Call(b, op_.operands);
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
    absl::c_copy(dims.subspan(first_, pool_.window.size()), std::back_inserter(view));
    view.push_back(Product(dims.subspan(first_ + pool_.window.size())));
    return {shape.type(), view};
  }

  Instruction* Call(Builder& b, const Arrays& in) const {
    if (spreads_)
      return b.Reshape(b.Emit({kCudnnPoolGrad, x_, {b.Reshape(in[0], y_.dims())}, pool_}),
                       op_.dims());
    Instruction* x = b.Reshape(in[0], x_.dims());
    Instruction* y = b.Emit({kCudnnPool, y_, {x}, pool_});
    if (op_.Is(kReduceWindow)) return b.Reshape(y, op_.dims());
    return b.Reshape(b.Emit({kCudnnPoolGrad, x_, {x, y, b.Reshape(in[1], y_.dims())}, pool_}),
                     op_.dims());
  }

  const Instruction& op_;
  CudnnPool pool_;
  size_t first_ = 0;
  // Whether it is the gradient of a strided sum.
  bool spreads_ = false;
  Shape x_;
  Shape y_;
};

}  // namespace

absl::StatusOr<bool> RewritePoolsForCudnn(Module& module) {
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (op.shape.is_tuple() || !IsFloat(op.type()) || !(IsSumPool(op) || IsMaxPoolOrGradient(op)))
      return nullptr;
    const Rewriter rewriter(op);
    return DeclinesCudnn(module, op, rewriter.WhyNot()) ? nullptr : rewriter.Rewrite(b);
  });
}

}  // namespace fusor
