#include "compiler/index/index.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace fusor {

Index NewIndex(const Dims& dims, VariablePool& variables) {
  Index index;
  for (const int64_t dim : dims) index.push_back(variables.NewBelow(dim));
  return index;
}

IndexExpr Linearize(const Index& index, const Dims& dims) {
  IndexExpr offset;
  for (size_t d = 0; d < dims.size(); ++d) offset = std::move(offset) * dims[d] + index[d];
  return offset;
}

Index Delinearize(const IndexExpr& offset, const Dims& dims) {
  Index index;
  IndexExpr outer;
  int64_t stride = Product(dims);
  for (const int64_t dim : dims) {
    stride /= dim;
    IndexExpr quotient = dim == 1 ? outer : offset / stride;
    index.push_back(quotient - outer * dim);
    outer = std::move(quotient);
  }
  return index;
}

Index Reshape(const Index& index, const Dims& from, const Dims& to) {
  if (from == to) return index;
  // Runs of dimensions with equal products map to each other, apart from all the others. That
  // keeps an index that strays into padding from tangling the dimensions around it.
  Index result;
  size_t next = 0;
  while (result.size() < to.size()) {
    Dims run = {to[result.size()]};
    IndexExpr offset;
    for (int64_t covered = 1; covered != Product(run);) {
      if (covered > Product(run)) {
        run.push_back(to[result.size() + run.size()]);
        continue;
      }
      if (from[next] != 1) offset = offset * from[next] + index[next];
      covered *= from[next++];
    }
    std::ranges::move(Delinearize(offset, run), std::back_inserter(result));
  }
  return result;
}

Guard InBounds(const Index& index, const Dims& dims) {
  Guard guard;
  for (size_t d = 0; d < dims.size(); ++d) guard.RequireBelow(index[d], dims[d]);
  return guard;
}

bool UsesLane(const Index& index) {
  return std::ranges::any_of(index,
                             [](const IndexExpr& expr) { return expr.Uses(VariablePool::kLane); });
}

Index AtLane(const Index& index, int lane) {
  Index result;
  for (const IndexExpr& expr : index) result.push_back(expr.Substitute(VariablePool::kLane, lane));
  return result;
}

}  // namespace fusor
