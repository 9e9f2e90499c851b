#include "compiler/passes/expand/top_k_expander.h"

#include <cmath>

#include "compiler/passes/expand/sort_keys.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// Shorter rows are sorted about as fast as their chunks are found.
constexpr int64_t kShortestChunkedRow = 1024;
constexpr int64_t kSmallestChunk = 4;

// Sorts the rows of each array by those of the first.
Arrays SortRows(Builder& b, const Arrays& arrays, Comparison comparison) {
  std::vector<Shape> pairs;
  for (const Instruction* array : arrays) pairs.insert(pairs.end(), 2, {array->type(), {}});
  Computation* better = b.Function("better", pairs, [&](Builder& inner, const Arrays& pair) {
    return inner.Emit({kCompare, {}, {pair[0], pair[1]}, comparison});
  });
  return b.Unpack(b.Emit({kSort, {}, arrays, Dims{1}, {better}}));
}

// Where the k best elements of each row are, the best first.
Instruction* BestPositions(Builder& b, Instruction* x, int64_t k, Comparison comparison) {
  const int64_t rows = x->dims()[0];
  const int64_t length = x->dims()[1];
  // The chunks and the candidates then make equally long rows.
  const int64_t chunk = PowerOfTwoAtMost(std::lround(1.4 * std::sqrt(length / k)));
  if (length < kShortestChunkedRow || chunk < kSmallestChunk || ByteWidth(x->type()) > 4) {
    Instruction* positions = b.Iota(x->shape.WithType(Type::kS32), 1);
    return b.SliceAlong(SortRows(b, {x, positions}, comparison)[1], 1, {0, k});
  }
  const Comparison ascending = {Direction::kLt};
  const int64_t chunks = CeilDiv(length, chunk);
  Instruction* worst = b.Splat({Type::kU32, {}}, *IdentityOf(kMinimum, Type::kU32));
  Instruction* keys =
      b.PadAlong(OrderedBits(b, x, comparison), 1, {0, chunks * chunk - length}, worst);
  keys = b.Reshape(keys, {rows, chunks, chunk});

  Instruction* chosen = BestPositions(b, b.Reduce(kMinimum, keys, {2}), k, ascending);
  chosen = SortRows(b, {chosen}, ascending)[0];
  Instruction* candidates = b.Reshape(TakeFromRows(b, keys, chosen), {rows, k * chunk});
  Instruction* best = BestPositions(b, candidates, k, ascending);
  Instruction* home = TakeFromRows(b, chosen, b.Binary(kDivide, best, chunk));
  return b.Add(b.Binary(kMultiply, home, chunk), b.Binary(kAnd, best, chunk - 1));
}

Instruction* Expand(Instruction& op, Builder& b) {
  if (!op.Is(kTopK)) return nullptr;
  const auto [k, largest] = op.get<TopK>();
  const std::vector<Shape> results = op.shape.Leaves();
  if (results[0].count() == 0) return b.Tuple({b.Splat(results[0], 0), b.Splat(results[1], 0)});
  Instruction* x = b.Reshape(op.operand(0), {results[0].count() / k, op.operand(0)->dims().back()});
  Instruction* positions =
      BestPositions(b, x, k, {largest ? Direction::kGt : Direction::kLt, IsFloat(x->type())});
  return b.Tuple({b.Reshape(TakeFromRows(b, x, positions), results[0].dims()),
                  b.Reshape(positions, results[1].dims())});
}

}  // namespace

absl::StatusOr<bool> ExpandTopK(Module& module) { return RewriteScheduled(module, Expand); }

}  // namespace fusor
