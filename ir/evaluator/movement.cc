#include "absl/algorithm/container.h"
#include "ir/evaluator/array_ops.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

// For each point of `source`, `place` edits a copy into the point of `result` that it goes to.
template <typename Place>
void Spread(const Literal& source, Literal& result, Place place) {
  const Dims& dims = result.shape().dims();
  Dims target;
  int64_t next = 0;
  ForEachPoint(source.shape().dims(), [&](Point point) {
    target.assign(point.begin(), point.end());
    place(target);
    const bool inside =
        absl::c_equal(target, dims, [](int64_t i, int64_t n) { return 0 <= i && i < n; });
    if (inside) result.CopyElement(OffsetOf(target, dims), source, next);
    ++next;
  });
}

// Fills `source_point` with the element of the one operand that lands at `point`.
void FindSource(const Instruction& op, Point point, Dims& source_point) {
  for (size_t d = 0; d < source_point.size(); ++d) {
    if (op.Is(Opcode::kBroadcast)) {
      source_point[d] = point[op.dimensions()[d]];
    } else if (op.Is(Opcode::kTranspose)) {
      source_point[op.dimensions()[d]] = point[d];
    } else if (op.Is(Opcode::kSlice)) {
      source_point[d] = op.get<Slice>()[d].start + point[d] * op.get<Slice>()[d].stride;
    } else if (op.Is(Opcode::kUnfold)) {
      const WindowDim& dim = op.get<Window>()[d];
      source_point[d] = point[d] * dim.stride + point[source_point.size() + d] * dim.dilation;
    } else {
      const bool reversed = absl::c_linear_search(op.dimensions(), static_cast<int64_t>(d));
      source_point[d] = reversed ? op.dims()[d] - 1 - point[d] : point[d];
    }
  }
}

}  // namespace

Literal EvaluateMovement(const Instruction& op, Operands operands) {
  const Literal& input = operands[0];
  if (op.Is(Opcode::kReshape)) return input.Reinterpret(op.shape);
  Literal result(op.shape);
  if (op.Is(Opcode::kConcatenate)) {
    const int64_t axis = op.dimensions()[0];
    int64_t start = 0;
    for (const Literal& piece : operands) {
      Spread(piece, result, [&](Dims& point) { point[axis] += start; });
      start += piece.shape().dim(axis);
    }
  } else if (op.Is(Opcode::kPad)) {
    for (int64_t i = op.shape.count(); i-- > 0;) result.CopyElement(i, operands[1], 0);
    Spread(input, result, [&](Dims& point) {
      for (size_t d = 0; d < point.size(); ++d) {
        point[d] = op.get<Padding>()[d].low + point[d] * (op.get<Padding>()[d].interior + 1);
      }
    });
  } else {
    Dims source_point(input.shape().rank());
    int64_t next = 0;
    ForEachPoint(op.dims(), [&](Point point) {
      FindSource(op, point, source_point);
      result.CopyElement(next++, input, OffsetOf(source_point, input.shape().dims()));
    });
  }
  return result;
}

}  // namespace fusor
