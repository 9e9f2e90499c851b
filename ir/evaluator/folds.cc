// reduce, reduce-window and select-and-scatter.

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "ir/evaluator/array_ops.h"
#include "ir/evaluator/scalar_function.h"
#include "ir/evaluator/scalar_ops.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// Calls `visit` with the offset of each operand element under one window. Padding is skipped.
template <typename Visit>
void ForEachTap(const Window& window, Point position, const Dims& dims, Visit visit) {
  ForEachPoint(SizesOf(window), [&](Point tap) {
    int64_t offset = 0;
    for (size_t d = 0; d < dims.size(); ++d) {
      const WindowDim& w = window[d];
      const int64_t spread = position[d] * w.stride + tap[d] * w.dilation - w.low;
      if (spread < 0 || spread % w.base_dilation != 0 || spread / w.base_dilation >= dims[d])
        return;
      offset = offset * dims[d] + spread / w.base_dilation;
    }
    visit(offset);
  });
}

// Folds, for each point of the result, the elements whose offsets `sources(point, visit)` gives.
template <typename Sources>
absl::StatusOr<Leaves> Fold(const Instruction& op, Operands operands, Sources sources) {
  const Operands arrays = operands.first(operands.size() / 2);
  const Dims dims = op.shape.Leaves()[0].dims();
  Leaves results;
  for (const Literal& array : arrays) results.emplace_back(Shape(array.type(), dims));
  ScalarFunction combine(*op.callees[0]);
  int64_t next = 0;
  ForEachPoint(dims, [&](Point point) {
    Scalars state = ElementsAt(operands.last(arrays.size()), 0);
    sources(point, [&](int64_t offset) { state = combine(state, ElementsAt(arrays, offset)); });
    for (size_t i = 0; i < results.size(); ++i) results[i].Set(next, state[i]);
    ++next;
  });
  RETURN_IF_ERROR(combine.status());
  return results;
}

// The dimension along which each window is its neighbour's and one more element, as in a running
// sum.
std::optional<int> RunningDimension(const Instruction& op) {
  const auto& window = op.get<Window>();
  const int64_t size = Product(SizesOf(window));
  const auto found =
      absl::c_find_if(window, [](const WindowDim& dim) { return dim != WindowDim{}; });
  if (absl::c_count(window, WindowDim{}) + 1 != std::ssize(window)) return std::nullopt;
  const int d = static_cast<int>(found - window.begin());
  const bool commutes =
      IdentityOf(AsBinaryOpcode(*op.callees[0]).value_or(Opcode::kCall), op.operand(0)->type())
          .has_value();
  const bool runs = *found == WindowDim{size, 1, size - 1, 0} ||
                    (commutes && *found == WindowDim{size, 1, 0, size - 1});
  return runs && size >= op.operand(0)->dims()[d] ? std::optional(d) : std::nullopt;
}

absl::StatusOr<Leaves> FoldRunning(const Instruction& op, Operands operands, int d) {
  const Operands arrays = operands.first(operands.size() / 2);
  Leaves results;
  for (const Literal& array : arrays) results.emplace_back(array.shape());
  const Dims& dims = arrays[0].shape().dims();
  const int64_t stride = RowMajorStrides(dims)[d];
  const bool backward = op.get<Window>()[d].low == 0;
  Dims lines = dims;
  lines[d] = 1;
  ScalarFunction combine(*op.callees[0]);
  ForEachPoint(lines, [&](Point line) {
    Scalars state = ElementsAt(operands.last(arrays.size()), 0);
    for (int64_t step = 0; step < dims[d]; ++step) {
      const int64_t offset = OffsetOf(line, dims) + (backward ? dims[d] - 1 - step : step) * stride;
      state = combine(state, ElementsAt(arrays, offset));
      for (size_t i = 0; i < results.size(); ++i) results[i].Set(offset, state[i]);
    }
  });
  RETURN_IF_ERROR(combine.status());
  return results;
}

}  // namespace

absl::StatusOr<Leaves> EvaluateReduce(const Instruction& op, Operands operands) {
  const Shape& input = operands[0].shape();
  const Dims kept = OtherDimensions(input.rank(), op.dimensions());
  const Dims reduced = OtherDimensions(input.rank(), kept);
  const Dims kept_strides = Pick(RowMajorStrides(input.dims()), kept);
  const Dims reduced_strides = Pick(RowMajorStrides(input.dims()), reduced);
  return Fold(op, operands, [&](Point group, auto visit) {
    const int64_t start = absl::c_inner_product(group, kept_strides, int64_t{0});
    ForEachPoint(Pick(input.dims(), reduced),
                 [&](Point point) { visit(absl::c_inner_product(point, reduced_strides, start)); });
  });
}

absl::StatusOr<Leaves> EvaluateReduceWindow(const Instruction& op, Operands operands) {
  if (const std::optional<int> d = RunningDimension(op)) return FoldRunning(op, operands, *d);
  return Fold(op, operands, [&](Point position, auto visit) {
    ForEachTap(op.get<Window>(), position, operands[0].shape().dims(), visit);
  });
}

absl::StatusOr<Leaves> EvaluateSelectAndScatter(const Instruction& op, Operands operands) {
  const Literal& input = operands[0];
  const Literal& source = operands[1];
  ScalarFunction keeps_first(*op.callees[0]);
  ScalarFunction scatter(*op.callees[1]);
  std::vector<Scalar> totals(op.shape.count(), operands[2].Get(0));
  int64_t next = 0;
  ForEachPoint(source.shape().dims(), [&](Point position) {
    int64_t winner = -1;
    ForEachTap(op.get<Window>(), position, op.dims(), [&](int64_t offset) {
      if (winner < 0 || keeps_first({input.Get(winner)}, {input.Get(offset)})[0].integer == 0) {
        winner = offset;
      }
    });
    if (winner >= 0) totals[winner] = scatter({totals[winner]}, {source.Get(next)})[0];
    ++next;
  });
  RETURN_IF_ERROR(keeps_first.status());
  RETURN_IF_ERROR(scatter.status());
  Literal result(op.shape);
  for (int64_t i = 0; i < std::ssize(totals); ++i) result.Set(i, totals[i]);
  return Leaves{result};
}

}  // namespace fusor
