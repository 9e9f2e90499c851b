#include "compiler/passes/simplify/simplify.h"

#include <array>
#include <cmath>

#include "absl/algorithm/container.h"
#include "compiler/passes/pass.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

bool IsEmpty(const Instruction* op) { return !op->shape.is_tuple() && op->shape.count() == 0; }

Instruction* ForwardTupleElement(Instruction& op, Builder&) {
  if (op.Is(kCopy)) return op.operand(0);
  if (!op.Is(kGetTupleElement) || !op.operand(0)->Is(kTuple)) return nullptr;
  return op.operand(0)->operand(op.position());
}

Instruction* RemoveEmptyArrays(Instruction& op, Builder& b) {
  if (IsEmpty(&op))
    return op.Is(kConstant) || op.Is(kParameter) ? nullptr : b.Constant(Literal(op.shape));
  if (op.Is(kGather) && Product(op.get<Indexing>().sizes) == 0) return b.Splat(op.shape, 0);
  if (absl::c_none_of(op.operands, IsEmpty)) return nullptr;
  if (op.Is(kPad) || op.Is(kSelectAndScatter))
    return b.Broadcast(op.operands.back(), op.dims(), {});
  if (op.Is(kConcatenate)) {
    std::erase_if(op.operands, IsEmpty);
    return &op;
  }
  if (!op.Is(kReduce) && !op.Is(kReduceWindow)) return nullptr;
  std::vector<Instruction*> results;
  for (size_t i = op.operands.size() / 2; i < op.operands.size(); ++i) {
    results.push_back(b.Broadcast(op.operand(i), op.shape.Leaves()[0].dims(), {}));
  }
  return op.shape.is_tuple() ? b.Tuple(results) : results[op.component.value_or(0)];
}

Instruction* RemoveIdentity(Instruction& op, Builder&) {
  if (op.operands.empty() || op.operand(0)->shape != op.shape) return nullptr;
  const auto is_unpadded = [](const PaddingDim& dim) { return dim == PaddingDim{}; };
  const bool is_identity =
      op.Is(kReshape) || op.Is(kSlice) || op.Is(kConvert) || op.Is(kBitcastConvert) ||
      op.Is(kConcatenate) || op.Is(kDynamicSlice) ||
      ((op.Is(kBroadcast) || op.Is(kTranspose)) && absl::c_is_sorted(op.dimensions())) ||
      (op.Is(kReverse) && op.dimensions().empty()) ||
      (op.Is(kPad) && absl::c_all_of(op.get<Padding>(), is_unpadded)) ||
      ((op.Is(kMultiply) || op.Is(kDivide) || op.Is(kPower)) && IsSplatOf(op.operand(1), 1)) ||
      (op.Is(kMaximum) && IsSplatOf(op.operand(1), -INFINITY));
  return is_identity ? op.operand(0) : nullptr;
}

Instruction* MergeMovements(Instruction& op, Builder& b) {
  if (op.kind() != OpKind::kMovement || op.operands.size() != 1) return nullptr;
  Instruction* inner = op.operand(0);
  if (inner->Is(kBroadcast) && inner->dimensions().empty())
    return b.Broadcast(inner->operand(0), op.dims(), {});
  if (inner->Is(kBroadcast) && op.Is(kTranspose)) {
    return b.Broadcast(inner->operand(0), op.dims(),
                       Pick(InverseOrder(op.dimensions()), inner->dimensions()));
  }
  if (inner->opcode != op.opcode) return nullptr;
  if (op.Is(kReshape)) return b.Reshape(inner->operand(0), op.dims());
  if (op.Is(kBroadcast))
    return b.Broadcast(inner->operand(0), op.dims(), Pick(op.dimensions(), inner->dimensions()));
  if (op.Is(kReverse) && op.dimensions() == inner->dimensions()) return inner->operand(0);
  if (op.Is(kTranspose))
    return b.Emit({kTranspose, {}, inner->operands, Pick(inner->dimensions(), op.dimensions())});
  return nullptr;
}

// A reshape of an array in memory needs no kernel.
Instruction* RemoveTrivialMovement(Instruction& op, Builder& b) {
  if (!op.Is(kTranspose) && !op.Is(kReverse)) return nullptr;
  Dims moved = op.dimensions();
  std::erase_if(moved, [&](int64_t d) { return op.operand(0)->dims()[d] == 1; });
  const bool is_trivial = op.Is(kReverse) ? moved.empty() : absl::c_is_sorted(moved);
  return is_trivial ? b.Reshape(op.operand(0), op.dims()) : nullptr;
}

// f(broadcast(a), broadcast(b)) is broadcast(f(a, b)), which is less work and may fold.
Instruction* SinkBroadcasts(Instruction& op, Builder& b) {
  if (!IsElementwise(op.opcode)) return nullptr;
  Dims dimensions;
  for (const Instruction* operand : op.operands) {
    if (!operand->Is(kBroadcast)) return nullptr;
    if (dimensions.empty()) dimensions = operand->dimensions();
    if (!operand->dimensions().empty() && operand->dimensions() != dimensions) return nullptr;
  }
  std::vector<Instruction*> operands;
  for (const Instruction* operand : op.operands) {
    Instruction* source = operand->operand(0);
    operands.push_back(
        source->shape.rank() > 0 ? source : b.Broadcast(source, Pick(op.dims(), dimensions), {}));
  }
  return b.Broadcast(b.Clone(op, operands), op.dims(), dimensions);
}

// A narrow float that is widened, moved about and rounded again is only moved about.
Instruction* RemoveRoundTrip(Instruction& op, Builder& b) {
  constexpr size_t kMaxMoves = 4;
  if (!op.Is(kConvert) || !IsNarrowFloat(op.type()) || op.operand(0)->type() != Type::kF32)
    return nullptr;
  Arrays moves;
  Instruction* x = op.operand(0);
  for (; (x->Is(kReshape) || x->Is(kTranspose)) && moves.size() < kMaxMoves; x = x->operand(0))
    moves.insert(moves.begin(), x);
  if (!x->Is(kConvert) || x->operand(0)->type() != op.type()) return nullptr;
  x = x->operand(0);
  for (const Instruction* move : moves)
    x = move->Is(kReshape) ? b.Reshape(x, move->dims()) : b.Transpose(x, move->dimensions());
  return x;
}

Instruction* SquareByMultiplying(Instruction& op, Builder& b) {
  return op.Is(kPower) && IsSplatOf(op.operand(1), 2) ? b.Mul(op.operand(0), op.operand(0))
                                                      : nullptr;
}

// The gradient of a broadcast often ends in a reduction over dimensions of size 1.
Instruction* RemoveTrivialReduce(Instruction& op, Builder& b) {
  if (!op.Is(kReduce) || op.operands.size() != 2 ||
      op.shape.count() != op.operand(0)->shape.count())
    return nullptr;
  if (!AsBinaryOpcode(*op.callees[0])) return nullptr;
  Instruction* initial = b.Broadcast(op.operand(1), op.dims(), {});
  return b.Clone(*op.callees[0]->root(), {initial, b.Reshape(op.operand(0), op.dims())});
}

// Reducing the array where it lies keeps the reads coalesced. Only the result is transposed.
Instruction* ReduceBeforeTransposing(Instruction& op, Builder& b) {
  if (!op.Is(kReduce) || op.operands.size() != 2 || !op.operand(0)->Is(kTranspose) ||
      !AsBinaryOpcode(*op.callees[0]))
    return nullptr;
  const Instruction& transpose = *op.operand(0);
  Dims reduced = Pick(transpose.dimensions(), op.dimensions());
  std::ranges::sort(reduced);
  Instruction* reduce =
      b.Emit({kReduce, {}, {transpose.operand(0), op.operand(1)}, reduced, op.callees});
  const Dims kept =
      Pick(transpose.dimensions(), OtherDimensions(transpose.shape.rank(), op.dimensions()));
  Dims order;
  for (const int64_t d : kept)
    order.push_back(absl::c_count_if(kept, [&](int64_t other) { return other < d; }));
  return b.Emit({kTranspose, {}, {reduce}, order});
}

// Large windows that tile the array, as in global pooling, are a reduction, where many threads
// share each result.
Instruction* ReduceLargeWindows(Instruction& op, Builder& b) {
  constexpr int64_t kLargeWindow = 32;
  if (!op.Is(kReduceWindow) || op.operands.size() != 2 || 2 * op.shape.rank() > kMaxRank)
    return nullptr;
  const auto& window = op.get<Window>();
  if (Product(SizesOf(window)) < kLargeWindow) return nullptr;
  Dims split;
  Dims reduced;
  for (size_t d = 0; d < window.size(); ++d) {
    const int64_t size = window[d].size;
    const int64_t stride = op.dims()[d] == 1 ? window[d].stride : size;
    if (window[d] != WindowDim{size, stride} || size * op.dims()[d] != op.operand(0)->dims()[d])
      return nullptr;
    split.insert(split.end(), {op.dims()[d], size});
    reduced.push_back(std::ssize(split) - 1);
  }
  return b.Emit(
      {kReduce, {}, {b.Reshape(op.operand(0), split), op.operand(1)}, reduced, op.callees});
}

// Bounds how many arrays one kernel chooses among.
Instruction* SplitWideConcatenate(Instruction& op, Builder& b) {
  constexpr size_t kMaxOperands = 32;
  if (!op.Is(kConcatenate) || op.operands.size() <= kMaxOperands) return nullptr;
  std::vector<Instruction*> parts;
  for (size_t first = 0; first < op.operands.size(); first += kMaxOperands) {
    const auto run = absl::MakeSpan(op.operands).subspan(first, kMaxOperands);
    parts.push_back(b.Clone(op, {run.begin(), run.end()}));
  }
  return b.Clone(op, parts);
}

// As when complex numbers pass from one library call to the next.
Instruction* RejoinSlices(Instruction& op, Builder&) {
  if (!op.Is(kConcatenate) || !op.operand(0)->Is(kSlice)) return nullptr;
  Instruction* whole = op.operand(0)->operand(0);
  const int64_t d = op.dimensions()[0];
  int64_t next = 0;
  for (const Instruction* part : op.operands) {
    if (!part->Is(kSlice) || part->operand(0) != whole) return nullptr;
    const SliceDim& range = part->get<Slice>()[d];
    if (range.start != std::exchange(next, next + part->dims()[d]) || range.stride != 1)
      return nullptr;
  }
  return whole->shape == op.shape ? whole : nullptr;
}

constexpr std::array kRules = {
    ForwardTupleElement,   RemoveEmptyArrays,       RemoveIdentity,       MergeMovements,
    RemoveTrivialMovement, SinkBroadcasts,          SquareByMultiplying,  RemoveTrivialReduce,
    ReduceLargeWindows,    ReduceBeforeTransposing, SplitWideConcatenate, RemoveRoundTrip,
    RejoinSlices};

}  // namespace

absl::StatusOr<bool> Simplify(Module& module) {
  return RewriteAll(module, [](Instruction& op, Builder& b) -> Instruction* {
    for (const auto rule : kRules) {
      if (Instruction* replacement = rule(op, b)) return replacement;
    }
    return nullptr;
  });
}

}  // namespace fusor
