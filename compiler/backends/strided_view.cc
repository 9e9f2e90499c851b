#include "compiler/backends/strided_view.h"

#include <optional>

namespace fusor {
namespace {

using enum Opcode;

// Nothing if it merges dimensions that do not follow one another in memory.
std::optional<Dims> StridesAfterReshape(const StridedView& view, const Dims& dims) {
  Dims strides(dims.size());
  // The run of evenly spaced elements that is being dealt out.
  int64_t count = 1;
  int64_t stride = 1;
  size_t next = view.dims.size();
  for (size_t d = dims.size(); d-- > 0;) {
    while (count % dims[d] != 0) {
      if (view.dims[--next] == 1) continue;
      if (count == 1) stride = view.strides[next];
      if (view.strides[next] != stride * count) return std::nullopt;
      count *= view.dims[next];
    }
    strides[d] = std::exchange(stride, stride * dims[d]);
    count /= dims[d];
  }
  return strides;
}

// Whether the result is still a view.
bool Follow(StridedView& view, Instruction* move) {
  if (move->Is(kTranspose)) {
    view.strides = Pick(view.strides, move->dimensions());
  } else if (move->Is(kBroadcast)) {
    const Dims before = std::exchange(view.strides, Dims(move->shape.rank()));
    for (size_t d = 0; d < before.size(); ++d)
      view.strides[move->dimensions()[d]] = view.dims[d] > 1 ? before[d] : 0;
  } else if (move->Is(kSlice)) {
    for (size_t d = 0; const SliceDim& range : move->get<Slice>()) {
      view.offset += range.start * view.strides[d];
      view.strides[d] *= move->dims()[d] > 1 ? range.stride : 1;
      ++d;
    }
  } else {
    const std::optional<Dims> strides = StridesAfterReshape(view, move->dims());
    if (!strides) return false;
    view.strides = *strides;
  }
  view.dims = move->dims();
  view.moves.push_back(move);
  return true;
}

bool IsMove(const Instruction& op) {
  return op.shape.count() > 0 &&
         (op.Is(kTranspose) || op.Is(kReshape) || op.Is(kSlice) || op.Is(kBroadcast));
}

}  // namespace

StridedView StridedView::Of(Instruction* array, Filter fits) {
  Arrays moves;
  Instruction* base = array;
  for (; IsMove(*base); base = base->operand(0)) moves.push_back(base);
  // The base would have to be computed and stored whole.
  constexpr int64_t kSmallestShare = 16;
  if (IsElementwise(base->opcode) && base->shape.count() > kSmallestShare * array->shape.count())
    return Whole(array);
  StridedView view = Whole(base);
  const auto follow = [&](Instruction* move) { return Follow(view, move); };
  return std::all_of(moves.rbegin(), moves.rend(), follow) && fits(view) ? view : Whole(array);
}

StridedView StridedView::Whole(Instruction* array) {
  return {array, {}, array->dims(), RowMajorStrides(array->dims())};
}

Instruction* StridedView::Apply(Builder& b, Instruction* other) const {
  for (const Instruction* move : moves) other = b.Clone(*move, {other});
  return other;
}

}  // namespace fusor
