#include "compiler/index/access.h"

#include <numeric>

#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// Enough for 7x7. Past that, a loop costs little beside the taps.
constexpr int64_t kMaxUnrolledSteps = 49;

// The operand's position along a dimension that has been spread out by `spacing`.
IndexExpr Unspread(const IndexExpr& position, int64_t spacing, int64_t size, Guard& guard) {
  guard.RequireMultiple(position, spacing);
  IndexExpr source = position / spacing;
  guard.RequireBelow(source, size);
  return source;
}

std::vector<Access> PadAccesses(const Instruction& op, const Index& index) {
  Access inside{op.operand(0), index};
  for (size_t d = 0; d < index.size(); ++d) {
    const PaddingDim& padding = op.get<Padding>()[d];
    if (padding == PaddingDim{}) continue;
    inside.index[d] = Unspread(index[d] - padding.low, padding.interior + 1,
                               inside.operand->dims()[d], inside.guard);
  }
  const bool may_be_padding = !inside.guard.always();
  std::vector<Access> accesses;
  if (!inside.guard.never()) accesses.push_back(std::move(inside));
  if (may_be_padding) accesses.push_back({op.operand(1)});
  return accesses;
}

std::vector<Access> ConcatenateAccesses(const Instruction& op, Index index) {
  const int64_t axis = op.dimensions()[0];
  std::vector<Access> accesses;
  for (size_t i = 0; accesses.empty() || !accesses.back().guard.always(); ++i) {
    const int64_t size = op.operand(i)->dims()[axis];
    Guard guard;
    if (i + 1 < op.operands.size()) guard.RequireNonNegative(size - 1 - index[axis]);
    if (!guard.never()) accesses.push_back({op.operand(i), index, guard});
    index[axis] = index[axis] - size;
  }
  return accesses;
}

Index SourceIndex(const Instruction& op, const Index& index) {
  if (op.Is(kReshape)) return Reshape(index, op.dims(), op.operand(0)->dims());
  if (op.Is(kBroadcast)) return Pick(index, op.dimensions());
  if (op.Is(kUnfold)) {
    Index source;
    for (const WindowDim& dim : op.get<Window>()) {
      source.push_back(index[source.size()] * dim.stride +
                       index[index.size() / 2 + source.size()] * dim.dilation);
    }
    return source;
  }
  Index source = index;
  if (op.Is(kReverse)) {
    for (const int64_t d : op.dimensions()) source[d] = op.dims()[d] - 1 - index[d];
    return source;
  }
  for (size_t d = 0; d < index.size(); ++d) {
    if (op.Is(kTranspose)) {
      source[op.dimensions()[d]] = index[d];
    } else {
      source[d] = index[d] * op.get<Slice>()[d].stride + op.get<Slice>()[d].start;
    }
  }
  return source;
}

// Whether the element is a zero of some padding, in every thread.
bool IsPaddingZero(const Instruction& op, const Index& index) {
  if (op.Is(kConvert)) return IsPaddingZero(*op.operand(0), index);
  if (op.Is(kSlice)) return IsPaddingZero(*op.operand(0), SourceIndex(op, index));
  if (!op.Is(kPad) || !IsSplatOf(op.operand(1), 0)) return false;
  // Every tap asks this, and a whole guard would cost more than the rest of its trace.
  for (size_t d = 0; d < index.size(); ++d) {
    const PaddingDim& padding = op.get<Padding>()[d];
    if (padding == PaddingDim{}) continue;
    const IndexExpr position = index[d] - padding.low;
    const int64_t spacing = padding.interior + 1;
    const Range range = position.range();
    if (range.max < 0 || range.min > (op.operand(0)->dims()[d] - 1) * spacing ||
        position.constant() % std::gcd(spacing, position.TermDivisor()) != 0)
      return true;
  }
  return false;
}

void AddStart(Lookup& lookup, Lookup::Start start) {
  if (start.last == 0) return;
  const std::optional<Scalar> constant = AsSplat(*start.access.operand);
  if (!constant) return lookup.starts.push_back(std::move(start));
  const bool is_huge = start.access.operand->type() == Type::kU64 && constant->integer < 0;
  IndexExpr& position = lookup.base[start.dimension];
  position =
      position + (is_huge ? start.last : std::clamp<int64_t>(constant->integer, 0, start.last));
}

Lookup GatherAt(const Instruction& op, const Index& index) {
  const auto& indexing = op.get<Indexing>();
  const Shape& source = op.operand(0)->shape;
  Lookup lookup{.base = Index(source.rank())};
  const Dims kept = indexing.KeptDimensions(source.rank());
  for (size_t i = 0; i < kept.size(); ++i) lookup.base[kept[i]] = index[indexing.window[i]];

  Index vector = Pick(index, OtherDimensions(op.shape.rank(), indexing.window));
  const bool has_vectors = indexing.vector_dimension < op.operand(1)->shape.rank();
  if (has_vectors) vector.insert(vector.begin() + indexing.vector_dimension, 0);
  for (size_t i = 0; i < indexing.index_batch.size(); ++i)
    lookup.base[indexing.operand_batch[i]] = vector[indexing.index_batch[i]];
  for (int64_t i = 0; i < std::ssize(indexing.indexed); ++i) {
    if (has_vectors) vector[indexing.vector_dimension] = i;
    const int64_t d = indexing.indexed[i];
    AddStart(lookup, {{op.operand(1), vector}, d, source.dim(d) - indexing.sizes[d]});
  }
  return lookup;
}

void ForEachTapAccess(const Instruction& op, const Index& index, VariablePool& variables,
                      absl::FunctionRef<void(const Access&, int64_t)> visit) {
  const Dims extents = FoldExtents(op);
  const Dims looped(extents.begin(), extents.begin() + LoopedFoldDimensions(op));
  const Index outer = NewIndex(looped, variables);
  ForEachPoint(absl::MakeSpan(extents).subspan(looped.size()),
               [&](absl::Span<const int64_t> inner) {
                 Index step = outer;
                 step.insert(step.end(), inner.begin(), inner.end());
                 const Tap tap = TapAt(op, index, step);
                 if (tap.guard.never()) return;
                 for (const Instruction* array : FoldedOperands(op)) {
                   visit({array, tap.index, tap.guard}, Product(looped));
                 }
               });
  for (size_t i = FoldedOperands(op).size(); i < op.operands.size(); ++i) visit({op.operand(i)}, 1);
}

}  // namespace

int RowsInFlight(const Instruction& op) {
  const bool has_long_segments =
      op.Is(kSegmentReduce) && op.operand(0)->dims()[0] >= 16 * op.dims()[0];
  return has_long_segments ? 8 : 4;
}

bool ScattersLanes(const Instruction& op, const Index& index) {
  if (op.kind() == OpKind::kSegments) return UsesLane({index[0]});
  return op.kind() == OpKind::kLookup &&
         std::ranges::any_of(LookupAt(op, index).starts, [](const Lookup::Start& start) {
           return UsesLane(start.access.index);
         });
}

Lookup LookupAt(const Instruction& op, const Index& index) {
  if (op.Is(kGather)) return GatherAt(op, index);
  Lookup lookup{.base = index};
  for (int d = 0; d < op.shape.rank(); ++d) {
    AddStart(lookup, {{op.operand(d + 1)}, d, op.operand(0)->dims()[d] - op.dims()[d]});
  }
  return lookup;
}

std::vector<Access> OperandAccesses(const Instruction& op, const Index& index) {
  if (op.Is(kPad)) return PadAccesses(op, index);
  if (op.Is(kConcatenate)) return ConcatenateAccesses(op, index);
  std::vector<Access> accesses;
  accesses.reserve(op.operands.size());
  if (op.kind() == OpKind::kMovement) {
    accesses.push_back({op.operand(0), SourceIndex(op, index)});
  } else if (op.Is(kMultiplyAdd) && IsPaddingZero(*op.operand(0), index)) {
    // The gradient of a strided convolution has holes under most of its taps.
    accesses.push_back({op.operand(2), index});
  } else {
    for (const Instruction* operand : op.operands)
      accesses.push_back({operand, operand->shape.rank() == 0 ? Index{} : index});
  }
  return accesses;
}

Dims FoldExtents(const Instruction& op) {
  Dims extents;
  for (const WindowDim& dim : op.get<Window>()) {
    extents.push_back(op.Is(kWindowScatter) ? CeilDiv(dim.size, dim.stride) : dim.size);
  }
  return extents;
}

int LoopedFoldDimensions(const Instruction& op) {
  const Dims extents = FoldExtents(op);
  int looped = 0;
  while (Product(absl::MakeSpan(extents).subspan(looped)) > kMaxUnrolledSteps) ++looped;
  return looped;
}

Tap TapAt(const Instruction& op, const Index& index, const Index& step) {
  const Dims& source_dims = op.operand(0)->dims();
  Tap tap{index};
  for (size_t d = 0; d < index.size(); ++d) {
    const WindowDim& w = op.get<Window>()[d];
    if (w == WindowDim{}) continue;
    IndexExpr within_window = step[d];
    if (op.Is(kWindowScatter)) {
      // Windows come in ascending order, ending with the last one that starts by this element.
      const IndexExpr padded = index[d] + w.low;
      tap.index[d] = padded / w.stride + step[d] - (CeilDiv(w.size, w.stride) - 1);
      within_window = padded - tap.index[d] * w.stride;
      tap.guard.RequireBelow(within_window, w.size);
      tap.guard.RequireBelow(tap.index[d], source_dims[d]);
    } else {
      tap.index[d] = Unspread(index[d] * w.stride + step[d] * w.dilation - w.low, w.base_dilation,
                              source_dims[d], tap.guard);
    }
    tap.number = tap.number * w.size + within_window;
  }
  return tap;
}

Index FoldedElement(const Dims& dims, const Dims& reduced, const IndexExpr& result,
                    const IndexExpr& position) {
  const int rank = static_cast<int>(dims.size());
  const Dims kept = OtherDimensions(rank, reduced);
  Index element(rank);
  for (const auto& [dimensions, offset] :
       {std::pair(kept, &result), {OtherDimensions(rank, kept), &position}}) {
    const Index part = Delinearize(*offset, Pick(dims, dimensions));
    for (size_t i = 0; i < part.size(); ++i) element[dimensions[i]] = part[i];
  }
  return element;
}

absl::Span<Instruction* const> FoldedOperands(const Instruction& op) {
  return absl::MakeSpan(op.operands).first((op.operands.size() + 1) / 2);
}

void ForEachAccess(const Instruction& op, const Index& index, VariablePool& variables,
                   absl::FunctionRef<void(const Access&, int64_t)> visit) {
  if (op.kind() == OpKind::kWindow) return ForEachTapAccess(op, index, variables, visit);
  if (op.kind() == OpKind::kLookup) {
    Lookup lookup = LookupAt(op, index);
    for (const auto& [access, d, last] : lookup.starts) {
      visit(access, 1);
      lookup.base[d] = lookup.base[d] + variables.New({0, last});
    }
    return visit({op.operand(0), lookup.base}, 1);
  }
  if (op.kind() == OpKind::kSegments) {
    for (const int bound : {1, 2}) visit({op.operand(bound), {index[0]}}, 1);
    const int64_t rows = op.operand(0)->dims()[0];
    const int64_t length = std::min(CeilDiv(rows, op.dims()[0]), kSegmentChunk);
    Index row = index;
    for (int i = 0; i < RowsInFlight(op); ++i) {
      row[0] = variables.NewBelow(rows);
      visit({op.operand(0), row}, CeilDiv(length, RowsInFlight(op)));
    }
    return;
  }
  if (op.kind() == OpKind::kScatter) {
    const size_t keys = op.operands.size() / 2;
    for (size_t i = keys; i < op.operands.size(); ++i)
      visit({op.operand(i), i == keys ? Index{index[0]} : index}, 1);
    return;
  }
  for (const Access& access : OperandAccesses(op, index)) visit(access, 1);
}

}  // namespace fusor
