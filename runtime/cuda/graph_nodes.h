// Lists of a CUDA graph's nodes.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/cuda/driver.h"

namespace fusor {

using GraphNodes = std::vector<CUgraphNode>;
using NodeMap = absl::flat_hash_map<CUgraphNode, CUgraphNode>;

absl::StatusOr<GraphNodes> NodesOf(CUgraph graph);
absl::StatusOr<GraphNodes> DependenciesOf(CUgraphNode node);
absl::StatusOr<GraphNodes> DependentsOf(CUgraphNode node);

}  // namespace fusor
