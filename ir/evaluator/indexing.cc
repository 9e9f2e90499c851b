// Dynamic slices, gather and scatter.
#include <algorithm>

#include "ir/evaluator/scalar_function.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// A u64 that no s64 holds is as far out of range as the largest s64.
int64_t IndexAt(const Literal& indices, int64_t offset) {
  const int64_t value = indices.Get(offset).integer;
  return indices.type() == Type::kU64 && value < 0 ? INT64_MAX : value;
}

// Calls `visit(offset in the window, offset in the array)`, with the window moved to fit.
template <typename Visit>
void ForEachInWindow(const Dims& sizes, const Dims& dims, Operands starts, Visit visit) {
  int64_t next = 0;
  ForEachPoint(sizes, [&](Point point) {
    int64_t offset = 0;
    for (size_t d = 0; d < dims.size(); ++d) {
      offset = offset * dims[d] + point[d] +
               std::clamp<int64_t>(IndexAt(starts[d], 0), 0, dims[d] - sizes[d]);
    }
    visit(next++, offset);
  });
}

// Visits the windows of a gather or scatter in the order of their indices. `fit` may move a start,
// and says whether to visit the window. `visit` gets offsets in `side_by_side` and in `operand`.
template <typename Fit, typename Visit>
void ForEachIndexed(const Indexing& indexing, const Shape& operand, const Literal& indices,
                    const Shape& side_by_side, Fit fit, Visit visit) {
  const Dims batch = OtherDimensions(side_by_side.rank(), indexing.window);
  const Dims strides = RowMajorStrides(side_by_side.dims());
  const Dims batch_strides = Pick(strides, batch);
  const Dims window_strides = Pick(strides, indexing.window);
  const Dims kept_strides =
      Pick(RowMajorStrides(operand.dims()), indexing.KeptDimensions(operand.rank()));
  Dims index_dims = indices.shape().dims();
  if (indexing.vector_dimension == indices.shape().rank()) index_dims.push_back(1);

  ForEachPoint(Pick(side_by_side.dims(), batch), [&](Point position) {
    Dims index(position.begin(), position.end());
    int64_t& element = *index.insert(index.begin() + indexing.vector_dimension, 0);
    Dims start(operand.rank());
    for (size_t i = 0; i < indexing.index_batch.size(); ++i)
      start[indexing.operand_batch[i]] = index[indexing.index_batch[i]];
    for (; element < std::ssize(indexing.indexed); ++element)
      start[indexing.indexed[element]] = IndexAt(indices, OffsetOf(index, index_dims));
    if (!fit(start)) return;
    const int64_t first = absl::c_inner_product(position, batch_strides, int64_t{0});
    ForEachPoint(Pick(side_by_side.dims(), indexing.window), [&](Point within) {
      visit(absl::c_inner_product(within, window_strides, first),
            absl::c_inner_product(within, kept_strides, OffsetOf(start, operand.dims())));
    });
  });
}

}  // namespace

Literal EvaluateDynamicSlice(const Instruction& op, Operands operands) {
  Literal result(op.shape);
  ForEachInWindow(
      op.dims(), operands[0].shape().dims(), operands.subspan(1),
      [&](int64_t within, int64_t offset) { result.CopyElement(within, operands[0], offset); });
  return result;
}

Literal EvaluateDynamicUpdateSlice(const Instruction& op, Operands operands) {
  Literal result(op.shape);
  absl::c_copy(operands[0].bytes(), result.data());
  ForEachInWindow(
      operands[1].shape().dims(), op.dims(), operands.subspan(2),
      [&](int64_t within, int64_t offset) { result.CopyElement(offset, operands[1], within); });
  return result;
}

Literal EvaluateGather(const Instruction& op, Operands operands) {
  const auto& indexing = op.get<Indexing>();
  const Shape& operand = operands[0].shape();
  Literal result(op.shape);
  const auto move_inside = [&](Dims& start) {
    for (const int64_t d : indexing.indexed)
      start[d] = std::clamp<int64_t>(start[d], 0, operand.dim(d) - indexing.sizes[d]);
    return Product(indexing.sizes) > 0;
  };
  ForEachIndexed(
      indexing, operand, operands[1], op.shape, move_inside,
      [&](int64_t target, int64_t source) { result.CopyElement(target, operands[0], source); });
  return result;
}

absl::StatusOr<Leaves> EvaluateScatter(const Instruction& op, Operands operands) {
  const auto& indexing = op.get<Indexing>();
  const size_t arrays = operands.size() / 2;
  const Shape& operand = operands[0].shape();
  const Operands updates = operands.last(arrays);
  Dims sizes(operand.rank(), 1);
  const Dims kept = indexing.KeptDimensions(operand.rank());
  for (size_t i = 0; i < kept.size(); ++i)
    sizes[kept[i]] = updates[0].shape().dim(indexing.window[i]);
  const auto is_inside = [&](const Dims& start) {
    for (int d = 0; d < operand.rank(); ++d) {
      if (start[d] < 0 || start[d] > operand.dim(d) - sizes[d]) return false;
    }
    return true;
  };

  ScalarFunction combine(*op.callees[0]);
  absl::flat_hash_map<int64_t, Scalars> changed;
  ForEachIndexed(
      indexing, operand, operands[arrays], updates[0].shape(), is_inside,
      [&](int64_t source, int64_t target) {
        Scalars& state =
            changed.try_emplace(target, ElementsAt(operands.first(arrays), target)).first->second;
        state = combine(state, ElementsAt(updates, source));
      });
  RETURN_IF_ERROR(combine.status());
  Leaves results;
  for (size_t i = 0; i < arrays; ++i) {
    absl::c_copy(operands[i].bytes(), results.emplace_back(operands[i].shape()).data());
    for (const auto& [offset, state] : changed) results[i].Set(offset, state[i]);
  }
  return results;
}

}  // namespace fusor
