#include "compiler/passes/expand/segments.h"

#include <bit>

#include "compiler/index/access.h"
#include "support/arithmetic.h"

namespace fusor {

using enum Opcode;

SortedKeys::SortedKeys(Builder& builder, Instruction* keys)
    : b_(builder), keys_(keys), count_(keys->shape.count()) {}

// A search may look twice as far as there are keys.
Instruction* SortedKeys::Positions(int64_t count) const {
  return b_.Iota({count_ < INT32_MAX / 2 ? Type::kS32 : Type::kS64, {count}}, 0);
}

Instruction* SortedKeys::UpperBounds(Instruction* queries) const {
  return UpperBounds(queries, b_.Splat(Positions(queries->shape.count())->shape, 0), count_);
}

// Past the end, the search sees the last key again.
Instruction* SortedKeys::UpperBounds(Instruction* queries, Instruction* firsts,
                                     int64_t span) const {
  Instruction* last = b_.Binary(kSubtract, firsts, 1);
  for (int64_t step = PowerOfTwoAtMost(span); step > 0; step /= 2) {
    Instruction* probe = b_.Binary(kAdd, last, step);
    last =
        b_.Select(b_.Compare(Direction::kLe, b_.TakeEach(keys_, 0, probe), queries), probe, last);
  }
  Instruction* limits = b_.Binary(kMinimum, b_.Binary(kAdd, firsts, span), count_);
  return b_.Binary(kMinimum, b_.Binary(kAdd, last, 1), limits);
}

// A range folds its own rows only as far as the end of the chunk that it begins in. Where the last
// run of a chunk goes on into the next, that part is folded into a carry. The carries are rows with
// sorted keys too.
Instruction* SortedKeys::Fold(Opcode opcode, Instruction* rows, Instruction* begins,
                              Instruction* ends) const {
  const auto fold = [&](Instruction* from, Instruction* to) {
    Computation* function = b_.Function(opcode, AccumulatorType(rows->type()));
    return b_.Emit({kSegmentReduce, {}, {rows, from, to}, {}, {function}});
  };
  if (count_ <= kSegmentChunk) return fold(begins, ends);

  const auto chunk_of = [&](Instruction* row) {
    return b_.Binary(kShiftRightLogical, row, std::countr_zero<uint64_t>(kSegmentChunk));
  };
  const auto end_of = [&](Instruction* chunk) {
    return b_.Binary(kMultiply, b_.Binary(kAdd, chunk, 1), kSegmentChunk);
  };
  const SortedKeys lasts(b_, b_.SliceAlong(keys_, 0, {kSegmentChunk - 1, count_, kSegmentChunk}));
  Instruction* seams = end_of(Positions(lasts.count_));
  Instruction* carries = fold(seams, UpperBounds(lasts.keys_, seams, kSegmentChunk));
  return b_.Binary(opcode, fold(begins, b_.Binary(kMinimum, ends, end_of(chunk_of(begins)))),
                   lasts.Fold(opcode, carries, chunk_of(begins), chunk_of(ends)));
}

}  // namespace fusor
