#include "compiler/passes/simplify/shared_indices.h"

#include "compiler/passes/pass.h"
#include "compiler/passes/simplify/variation.h"

namespace fusor {
namespace {

using enum Opcode;

// Where the indices are among the operands. A scatter's updates follow them.
size_t IndicesAt(const Instruction& op) { return op.operands.size() / 2; }

// Moves the pair of batch dimensions with this number into the window.
Instruction* Widen(Builder& b, const Instruction& op, int64_t pair) {
  Indexing indexing = op.get<Indexing>();
  Arrays operands = op.operands;
  const Shape& operand = op.operand(0)->shape;
  const int rank = (op.Is(kGather) ? op.shape : operands.back()->shape).rank();
  const int64_t widened = indexing.operand_batch[pair];
  const int64_t dropped = indexing.index_batch[pair];

  // Where the window's dimensions lie in the side-by-side array, in the operand's order.
  Dims places = indexing.window;
  const Dims kept = indexing.KeptDimensions(operand.rank());
  const Dims rows = OtherDimensions(rank, indexing.window);
  places.insert(places.begin() + (std::ranges::lower_bound(kept, widened) - kept.begin()),
                rows[dropped > indexing.vector_dimension ? dropped - 1 : dropped]);
  indexing.window = places;
  std::ranges::sort(indexing.window);
  Dims order = OtherDimensions(rank, {});
  for (size_t i = 0; i < places.size(); ++i) order[indexing.window[i]] = places[i];

  Instruction*& indices = operands[IndicesAt(op)];
  const Dims fewer = Pick(indices->dims(), OtherDimensions(indices->shape.rank(), {dropped}));
  indices = b.Reshape(b.SliceAlong(indices, dropped, {0, 1}), fewer);
  indexing.operand_batch.erase(indexing.operand_batch.begin() + pair);
  indexing.index_batch.erase(indexing.index_batch.begin() + pair);
  for (int64_t& d : indexing.index_batch) d -= d > dropped ? 1 : 0;
  indexing.vector_dimension -= indexing.vector_dimension > dropped ? 1 : 0;

  if (op.Is(kGather)) {
    indexing.sizes[widened] = operand.dim(widened);
    return b.Untranspose(b.Emit({kGather, {}, operands, indexing}), order);
  }
  for (Instruction*& update : absl::MakeSpan(operands).subspan(IndicesAt(op) + 1))
    update = b.Transpose(update, order);
  return b.Emit({kScatter, {}, operands, indexing, op.callees});
}

}  // namespace

absl::StatusOr<bool> WidenWindowsOverSharedIndices(Module& module) {
  Variation variation;
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (!op.Is(kGather) && !op.Is(kScatter)) return nullptr;
    const Instruction& indices = *op.operand(IndicesAt(op));
    const Dims& batch = op.get<Indexing>().index_batch;
    for (int64_t pair = 0; pair < std::ssize(batch); ++pair) {
      if (indices.shape.dim(batch[pair]) > 1 && !variation.Varies(indices, batch[pair]))
        return Widen(b, op, pair);
    }
    return nullptr;
  });
}

}  // namespace fusor
