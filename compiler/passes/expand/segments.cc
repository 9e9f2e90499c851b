#include "compiler/passes/expand/segments.h"

#include <bit>

#include "compiler/index/access.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// A search may look twice as far as there are keys.
Type PositionType(int64_t keys) { return keys < INT32_MAX / 2 ? Type::kS32 : Type::kS64; }

// Keys in ascending order, and ranges of them.
class AscendingKeys {
 public:
  AscendingKeys(Builder& builder, Instruction* keys, int64_t longest_run)
      : b_(builder), keys_(keys), count_(keys->shape.count()), longest_run_(longest_run) {}

  // For each of `queries`, the position of the first key that is greater, among the `span` keys
  // from each of `firsts` on. Past the end, the search sees the last key again.
  Instruction* UpperBounds(Instruction* queries, Instruction* firsts, int64_t span) const {
    Instruction* last = b_.Binary(kSubtract, firsts, 1);
    for (int64_t step = PowerOfTwoAtMost(span); step > 0; step /= 2) {
      Instruction* probe = b_.Binary(kAdd, last, step);
      last =
          b_.Select(b_.Compare(Direction::kLe, b_.TakeEach(keys_, 0, probe), queries), probe, last);
    }
    Instruction* limits = b_.Binary(kMinimum, b_.Binary(kAdd, firsts, span), count_);
    return b_.Binary(kMinimum, b_.Binary(kAdd, last, 1), limits);
  }

  // A range is empty, or a whole run. It folds its own rows only as far as the end of the chunk
  // that it begins in. Where the last run of a chunk goes on into the next, that part is folded
  // into a carry. The carries are rows with ascending keys too.
  Instruction* Fold(Opcode opcode, Instruction* rows, Instruction* begins,
                    Instruction* ends) const {
    const auto fold = [&](Instruction* from, Instruction* to) {
      Computation* function = b_.Function(opcode, AccumulatorType(rows->type()));
      return b_.Emit({kSegmentReduce, {}, {rows, from, to}, {}, {function}});
    };
    if (std::min(count_, longest_run_) <= kSegmentChunk) return fold(begins, ends);

    const auto chunk_of = [&](Instruction* row) {
      return b_.Binary(kShiftRightLogical, row, std::countr_zero<uint64_t>(kSegmentChunk));
    };
    const auto end_of = [&](Instruction* chunk) {
      return b_.Binary(kMultiply, b_.Binary(kAdd, chunk, 1), kSegmentChunk);
    };
    const AscendingKeys lasts(b_,
                              b_.SliceAlong(keys_, 0, {kSegmentChunk - 1, count_, kSegmentChunk}),
                              CeilDiv(longest_run_, kSegmentChunk));
    Instruction* seams = end_of(b_.Iota({PositionType(count_), {lasts.count_}}, 0));
    Instruction* carries = fold(seams, UpperBounds(lasts.keys_, seams, kSegmentChunk));
    return b_.Binary(opcode, fold(begins, b_.Binary(kMinimum, ends, end_of(chunk_of(begins)))),
                     lasts.Fold(opcode, carries, chunk_of(begins), chunk_of(ends)));
  }

 private:
  Builder& b_;
  Instruction* keys_;
  int64_t count_;
  int64_t longest_run_;
};

Arrays SortEachBatch(Builder& b, const Arrays& arrays) {
  std::vector<Shape> pairs;
  for (const Instruction* array : arrays) pairs.insert(pairs.end(), 2, {array->type(), {}});
  Computation* by_key = b.Function("by_key", pairs, [](Builder& inner, const Arrays& x) {
    return inner.Compare(Direction::kLt, x[0], x[1]);
  });
  Arrays sorted = b.Unpack(b.Emit({kSort, {}, arrays, Dims{1}, {by_key}}));
  for (Instruction*& array : sorted) array = b.Reshape(array, {array->shape.count()});
  return sorted;
}

}  // namespace

SortedRows::SortedRows(Builder& builder, Instruction* keys, int64_t limit)
    : b_(builder), batches_(keys->shape.dim(0)), length_(keys->shape.dim(1)), limit_(limit) {
  const int64_t row_limit = PowerOfTwoAtLeast(length_);
  const Type position_type = PositionType(keys->shape.count());
  if (limit < (int64_t{1} << 32) / row_limit) {
    // Half as many bytes to sort, and nothing to gather afterwards.
    Instruction* packed = b_.Convert(b_.Binary(kAdd, keys, 1), Type::kU32);
    packed = b_.Add(b_.Binary(kMultiply, packed, row_limit), b_.Iota(packed->shape, 1));
    packed = SortEachBatch(b_, {packed})[0];
    keys_ =
        b_.Binary(kSubtract, b_.Convert(b_.Binary(kDivide, packed, row_limit), keys->type()), 1);
    sources_ = b_.Binary(kAnd, packed, row_limit - 1);
  } else {
    const Arrays sorted =
        SortEachBatch(b_, {keys, b_.Iota(keys->shape.WithType(position_type), 1)});
    keys_ = sorted[0];
    sources_ = sorted[1];
  }
  sources_ = Staggered(b_.Convert(sources_, position_type), length_);
}

Instruction* SortedRows::Staggered(Instruction* vector, int64_t step) const {
  if (batches_ == 1) return vector;
  Instruction* batch = b_.Iota({vector->type(), {batches_, vector->shape.count() / batches_}}, 0);
  return b_.Add(vector, b_.Binary(kMultiply, b_.Reshape(batch, vector->dims()), step));
}

Instruction* SortedRows::Places() const {
  if (batches_ == 1) return keys_;
  return b_.Select(b_.Compare(Direction::kEq, keys_, -1), keys_, Staggered(keys_, limit_));
}

// A step of `limit_ + 1` leaves each batch a number for its -1, so that all the keys ascend.
Instruction* SortedRows::FoldAtPlaces(Opcode opcode, Instruction* rows) const {
  const AscendingKeys keys(b_, Staggered(keys_, limit_ + 1), length_);
  const Dims dims = {batches_ * limit_};
  Instruction* places = Staggered(b_.Iota({keys_->type(), dims}, 0), 1);
  Instruction* firsts = Staggered(b_.Splat({sources_->type(), dims}, 0), length_);
  Instruction* begins = keys.UpperBounds(b_.Binary(kSubtract, places, 1), firsts, length_);
  return keys.Fold(opcode, rows, begins, keys.UpperBounds(places, firsts, length_));
}

Instruction* SortedRows::FoldRuns(Opcode opcode, Instruction* rows, Instruction* leads) const {
  Instruction* ascending = Staggered(keys_, limit_ + 1);
  const AscendingKeys keys(b_, ascending, length_);
  Instruction* firsts = Staggered(b_.Splat(sources_->shape, 0), length_);
  Instruction* begins = b_.Iota(sources_->shape, 0);
  Instruction* ends = b_.Select(leads, keys.UpperBounds(ascending, firsts, length_), begins);
  return keys.Fold(opcode, rows, begins, ends);
}

}  // namespace fusor
