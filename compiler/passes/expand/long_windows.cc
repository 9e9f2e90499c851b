#include "compiler/passes/expand/long_windows.h"

#include "compiler/passes/expand/scalar_functions.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// Taps for each step of the window, from which a scan is less work.
constexpr int64_t kLongWindow = 64;
// A scan folds this many neighbours directly, and gets the rest from a scan of their totals.
constexpr int64_t kRun = 16;

template <typename Transform>
Arrays Each(Arrays arrays, Transform transform) {
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = transform(arrays[i], i);
  return arrays;
}

// Folds along the middle dimension of arrays of rank 3.
class Scanner {
 public:
  Scanner(Builder& builder, Computation& function, Arrays identities)
      : b_(builder), function_(function), identities_(std::move(identities)) {}

  Arrays Fold(const Arrays& x, WindowDim window) {
    const int64_t length = x[0]->dims()[1];
    const int64_t size = window.size;
    if (size >= length &&
        (window == WindowDim{size, 1, size - 1, 0} || window == WindowDim{size, 1, 0, size - 1})) {
      return Scan(x, window.low == 0);
    }
    // Van Herk's method: in blocks as long as the window, each window is the end of one block and
    // the start of the next.
    const int64_t padded = window.low + length + window.high;
    const Arrays inside = Pad(x, {window.low, window.high});
    const Arrays blocks = Pad(inside, {0, RoundUp(padded + 1, size) - padded});
    const Dims dims = blocks[0]->dims();
    const Arrays ends = Reshape(Scan(Cut(blocks, size), true), dims);
    const Arrays starts = Reshape(Pad(Scan(Cut(blocks, size), false), {1, -1}), dims);
    return Combine(Slice(ends, {0, padded - size + 1, window.stride}),
                   Slice(starts, {size, padded + 1, window.stride}));
  }

 private:
  Arrays Pad(const Arrays& x, PaddingDim padding) {
    return Each(x, [&](Instruction* array, size_t i) {
      return b_.PadAlong(array, 1, padding, identities_[i]);
    });
  }
  Arrays Slice(const Arrays& x, SliceDim range) {
    return Each(x, [&](Instruction* array, size_t) { return b_.SliceAlong(array, 1, range); });
  }
  Arrays Reshape(const Arrays& x, const Dims& dims) {
    return Each(x, [&](Instruction* array, size_t) { return b_.Reshape(array, dims); });
  }
  // Each run of `length` becomes a row of its own.
  Arrays Cut(const Arrays& x, int64_t length) {
    const Dims& dims = x[0]->dims();
    return Reshape(x, {dims[0] * (dims[1] / length), length, dims[2]});
  }
  Arrays Combine(const Arrays& earlier, const Arrays& later) {
    return ApplyToArrays(b_, function_, Joined(earlier, later));
  }
  Arrays FoldDirectly(const Arrays& x, WindowDim window) {
    return b_.Unpack(
        b_.Emit({kReduceWindow, {}, Joined(x, identities_), Window{{}, window, {}}, {&function_}}));
  }

  // Folds each element with all those before it or, backward, after it.
  Arrays Scan(const Arrays& x, bool backward) {
    const int64_t length = x[0]->dims()[1];
    if (length <= kRun)
      return FoldDirectly(x, {length, 1, backward ? 0 : length - 1, backward ? length - 1 : 0});
    const Arrays padded = Pad(x, {0, RoundUp(length, kRun) - length});
    const Arrays within = Scan(Cut(padded, kRun), backward);
    const Dims& runs = within[0]->dims();
    const int64_t shift = backward ? -1 : 1;
    const Arrays totals = Pad(Scan(FoldDirectly(padded, {kRun, kRun}), backward), {shift, -shift});
    const Arrays others =
        Each(Reshape(totals, {runs[0], runs[2]}),
             [&](Instruction* array, size_t) { return b_.Broadcast(array, runs, {0, 2}); });
    return Slice(
        Reshape(backward ? Combine(within, others) : Combine(others, within), padded[0]->dims()),
        {0, length});
  }

  Builder& b_;
  Computation& function_;
  Arrays identities_;
};

Instruction* ScanDimension(const Instruction& op, int d, Builder& b) {
  Arrays arrays(op.operands.begin(), op.operands.begin() + std::ssize(op.operands) / 2);
  Arrays initial(op.operands.end() - std::ssize(arrays), op.operands.end());
  Arrays identities = initial;
  Computation* function = op.callees[0];
  const Type type = arrays[0]->type();
  const Type wide = AccumulatorType(type);
  const Opcode opcode = AsBinaryOpcode(*function).value_or(kCall);
  const std::optional<Scalar> identity = IdentityOf(opcode, wide);
  if (identity) {
    function = b.Function(opcode, wide);
    arrays = {b.Convert(arrays[0], wide)};
    initial = {b.Convert(initial[0], wide)};
    identities = {b.Splat({wide, {}}, *identity)};
  }

  Dims dims = arrays[0]->dims();
  const auto all = absl::MakeConstSpan(dims);
  const Dims rows = {Product(all.first(d)), dims[d], Product(all.subspan(d + 1))};
  Window rest = op.get<Window>();
  arrays = Scanner(b, *function, identities)
               .Fold(Each(arrays, [&](Instruction* x, size_t) { return b.Reshape(x, rows); }),
                     std::exchange(rest[d], {}));
  dims[d] = op.shape.Leaves()[0].dim(d);
  arrays = Each(arrays, [&](Instruction* x, size_t) { return b.Reshape(x, dims); });
  // This folds the other dimensions, and brings in the initial value once.
  Instruction* result = b.Emit({kReduceWindow, {}, Joined(arrays, initial), rest, {function}});
  return identity ? b.Convert(result, type) : result;
}

}  // namespace

absl::StatusOr<bool> ScanLongWindows(Module& module) {
  return RewriteScheduled(module, [](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(kReduceWindow) || op.operand(0)->shape.count() == 0 ||
        FindNonScalarWork(*op.callees[0]) != nullptr)
      return nullptr;
    const Shape result = op.shape.Leaves()[0];
    for (int d = 0; d < result.rank(); ++d) {
      const WindowDim& window = op.get<Window>()[d];
      const bool overlaps = window.size / window.stride > kLongWindow && result.dim(d) > kRun;
      if (overlaps && window.dilation == 1 && window.base_dilation == 1)
        return ScanDimension(op, d, b);
    }
    return nullptr;
  });
}

}  // namespace fusor
