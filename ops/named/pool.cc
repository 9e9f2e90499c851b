// Max and average pooling, and their gradients.

#include "ops/max_pool.h"
#include "ops/op_call.h"

namespace fusor {
namespace {

using enum Opcode;

class Pooling {
 public:
  static absl::StatusOr<Pooling> Read(OpCall& call) {
    ASSIGN_OR_RETURN(const Image x, call.ImageAt(0));
    Pooling pooling(call, x);
    const size_t count = x.Size().size();
    const Dims sizes = call.Integers("window", count, {}, 1);
    const Dims strides = call.Has("stride") ? call.Integers("stride", count, {}, 1) : sizes;
    const auto [low, high] = call.Padding(count);
    const bool rounds_up = call.Flag("ceil_mode");
    RETURN_IF_ERROR(call.status());
    for (size_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(pooling.SetWindow(x.SpatialDimensions()[i],
                                        {sizes[i], strides[i], low[i], high[i]}, rounds_up));
    }
    return pooling;
  }

  Shape pooled() const { return {x_.array->type(), pooled_}; }

  Instruction* Forward() const {
    if (is_max_) return b_.ReduceWindow(kMaximum, x_.array, window_);
    return b_.Convert(PerTap(b_.ReduceWindow(kAdd, Widen(x_.array), window_)), x_.array->type());
  }

  Instruction* Backward(Instruction* dy) const {
    const Shape scalar(dy->type(), {});
    if (is_max_) {
      return b_.Emit({kSelectAndScatter,
                      {},
                      {x_.array, dy, b_.Splat(scalar, 0)},
                      window_,
                      {MaxPoolSelect(b_, dy->type()), b_.Function(kAdd, dy->type())}});
    }
    // Spread back out to x's spacing, the windows that cover an element are themselves a window.
    Window back(window_.size());
    for (const int64_t d : x_.SpatialDimensions()) {
      const WindowDim& dim = window_[d];
      back[d] = {.size = dim.size,
                 .low = dim.size - 1 - dim.low,
                 .high = x_.array->dims()[d] + dim.low - (pooled_[d] - 1) * dim.stride - 1,
                 .base_dilation = dim.stride};
    }
    return b_.Convert(b_.ReduceWindow(kAdd, PerTap(Widen(dy)), back), dy->type());
  }

 private:
  Pooling(OpCall& call, const Image& x)
      : b_(call.builder()),
        x_(x),
        is_max_(call.Choice("mode", {"max", "average"}) == "max"),
        counts_padding_(call.Flag("count_padding")),
        window_(x.rank()),
        pooled_(x.array->dims()),
        counted_(x.rank()) {}

  absl::Status SetWindow(int64_t d, WindowDim dim, bool rounds_up) {
    const int64_t length = x_.array->dims()[d];
    const int64_t room = dim.low + length + dim.high - dim.size;
    if (room < 0)
      return InvalidArgument("a window of ", dim.size, " does not fit dimension ", d, " of ",
                             x_.array->shape, " with its padding");
    counted_[d] = counts_padding_ ? SliceDim{-dim.low, length + dim.high} : SliceDim{0, length};
    pooled_[d] = room / dim.stride + 1;
    // The extra window must start before the padding at the end.
    if (rounds_up && room % dim.stride != 0 && pooled_[d] * dim.stride < dim.low + length) {
      dim.high += pooled_[d]++ * dim.stride - room;
    }
    window_[d] = dim;
    return absl::OkStatus();
  }

  Instruction* Widen(Instruction* x) const { return b_.Convert(x, AccumulatorType(x->type())); }

  // Divides each window's value by how many of its taps count.
  Instruction* PerTap(Instruction* values) const {
    Instruction* taps = b_.Splat({values->type(), pooled_}, 1);
    for (const int64_t d : x_.SpatialDimensions()) {
      const WindowDim& dim = window_[d];
      const auto [first, end, unused] = counted_[d];
      const Shape positions(Type::kS64, {pooled_[d]});
      Instruction* count = b_.Splat(positions, Scalar::Integer(dim.size));
      if (-dim.low < first || (pooled_[d] - 1) * dim.stride - dim.low + dim.size > end) {
        Instruction* start =
            b_.Binary(kSubtract, b_.Binary(kMultiply, b_.Iota(positions, 0), dim.stride), dim.low);
        Instruction* stop = b_.Binary(kMinimum, b_.Add(start, count), end);
        count = b_.Binary(kMaximum, b_.Sub(stop, b_.Binary(kMaximum, start, first)), 1);
      }
      taps = b_.Mul(taps, b_.Broadcast(b_.Convert(count, values->type()), pooled_, {d}));
    }
    return b_.Div(values, taps);
  }

  Builder& b_;
  Image x_;
  bool is_max_;
  bool counts_padding_;
  Window window_;
  Dims pooled_;
  // The positions that an average counts, along each dimension.
  Slice counted_;
};

absl::StatusOr<Arrays> Pool(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x"}));
  ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Read(call));
  return Arrays{pooling.Forward()};
}

absl::StatusOr<Arrays> PoolGradient(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x", "dy"}));
  ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Read(call));
  RETURN_IF_ERROR(call.Expect(1, pooling.pooled()));
  return Arrays{pooling.Backward(call[1])};
}

const OpRegistration kPool("pool", Pool);
const OpRegistration kPoolGradient("pool_grad", PoolGradient);

}  // namespace
}  // namespace fusor
