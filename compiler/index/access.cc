#include "compiler/index/access.h"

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
  if (inside.guard.always()) return {inside};
  if (inside.guard.never()) return {{op.operand(1)}};
  return {inside, {op.operand(1)}};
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

}  // namespace

std::vector<Access> OperandAccesses(const Instruction& op, const Index& index) {
  if (op.Is(kPad)) return PadAccesses(op, index);
  if (op.Is(kConcatenate)) return ConcatenateAccesses(op, index);
  if (op.kind() == OpKind::kMovement) return {{op.operand(0), SourceIndex(op, index)}};
  std::vector<Access> accesses;
  accesses.reserve(op.operands.size());
  for (const Instruction* operand : op.operands) {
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

absl::Span<Instruction* const> FoldedOperands(const Instruction& op) {
  return absl::MakeSpan(op.operands).first((op.operands.size() + 1) / 2);
}

void ForEachAccess(const Instruction& op, const Index& index, VariablePool& variables,
                   absl::FunctionRef<void(const Access&, int64_t)> visit) {
  if (op.kind() != OpKind::kWindow) {
    for (const Access& access : OperandAccesses(op, index)) visit(access, 1);
    return;
  }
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

}  // namespace fusor
