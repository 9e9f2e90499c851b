// Positions in arrays.
#pragma once

#include <vector>

#include "compiler/index/guard.h"
#include "compiler/index/index_expr.h"
#include "ir/shape.h"

namespace fusor {

// One expression for each dimension. It may lie outside the array; see InBounds.
using Index = std::vector<IndexExpr>;

// An index that ranges over the whole of an array.
Index NewIndex(const Dims& dims, VariablePool& variables);

IndexExpr Linearize(const Index& index, const Dims& dims);
// An offset past the end gives an index past the end.
Index Delinearize(const IndexExpr& offset, const Dims& dims);
// The index of the same row-major position under other dimensions.
Index Reshape(const Index& index, const Dims& from, const Dims& to);

Guard InBounds(const Index& index, const Dims& dims);

bool UsesLane(const Index& index);
Index AtLane(const Index& index, int lane);

}  // namespace fusor
