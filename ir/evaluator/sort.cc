// sort and topk.
#include <list>
#include <ranges>

#include "ir/evaluator/scalar_function.h"
#include "support/status.h"

namespace fusor {
namespace {

// Calls `visit(first offset, offsets in sorted order)` for each row along `dimension`.
template <typename Precedes, typename Visit>
void SortRows(const Shape& shape, int64_t dimension, Precedes precedes, Visit visit) {
  const int64_t length = shape.dim(dimension);
  const int64_t stride = RowMajorStrides(shape.dims())[dimension];
  for (int64_t row = 0; row * length < shape.count(); ++row) {
    const int64_t first = row / stride * stride * length + row % stride;
    // A list's sort is stable, and stays in bounds whatever the comparator answers.
    std::list<int64_t> offsets;
    for (int64_t i = 0; i < length; ++i) offsets.push_back(first + i * stride);
    offsets.sort(precedes);
    visit(first, offsets);
  }
}

}  // namespace

absl::StatusOr<Leaves> EvaluateSort(const Instruction& op, Operands operands) {
  ScalarFunction comparator(*op.callees[0]);
  const auto precedes = [&](int64_t a, int64_t b) {
    Scalars pairs;
    for (const Literal& array : operands) pairs.insert(pairs.end(), {array.Get(a), array.Get(b)});
    return comparator({pairs.begin(), pairs.end() - 1}, {pairs.back()})[0].integer != 0;
  };
  Leaves results;
  for (const Literal& array : operands) results.emplace_back(array.shape());
  const Shape& shape = operands[0].shape();
  const int64_t stride = RowMajorStrides(shape.dims())[op.dimensions()[0]];
  SortRows(shape, op.dimensions()[0], precedes, [&](int64_t target, const auto& sources) {
    for (const int64_t source : sources) {
      for (size_t i = 0; i < results.size(); ++i)
        results[i].CopyElement(target, operands[i], source);
      target += stride;
    }
  });
  RETURN_IF_ERROR(comparator.status());
  return results;
}

Leaves EvaluateTopK(const Instruction& op, const Literal& input) {
  const auto [k, largest] = op.get<TopK>();
  const Comparison order = {largest ? Direction::kGt : Direction::kLt, /*total_order=*/true};
  const auto precedes = [&](int64_t a, int64_t b) {
    return Compare(order, input.type(), input.Get(a), input.Get(b));
  };
  Leaves results = {Literal(op.shape.elements()[0]), Literal(op.shape.elements()[1])};
  int64_t next = 0;
  SortRows(input.shape(), input.shape().rank() - 1, precedes,
           [&](int64_t first, const auto& sources) {
             for (const int64_t source : sources | std::views::take(k)) {
               results[0].CopyElement(next, input, source);
               results[1].Set(next++, Scalar::Integer(source - first));
             }
           });
  return results;
}

}  // namespace fusor
