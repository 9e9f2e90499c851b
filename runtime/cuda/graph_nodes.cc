#include "runtime/cuda/graph_nodes.h"

#include "absl/functional/function_ref.h"
#include "support/status.h"

namespace fusor {
namespace {

// The driver gives only the count when it has no array to fill.
absl::StatusOr<GraphNodes> List(
    absl::FunctionRef<absl::Status(CUgraphNode*, CUgraphEdgeData*, size_t*)> query) {
  size_t count = 0;
  RETURN_IF_ERROR(query(nullptr, nullptr, &count));
  GraphNodes nodes(count);
  std::vector<CUgraphEdgeData> edges(count);
  if (count > 0) RETURN_IF_ERROR(query(nodes.data(), edges.data(), &count));
  return nodes;
}

}  // namespace

absl::StatusOr<GraphNodes> NodesOf(CUgraph graph) {
  return List([&](CUgraphNode* nodes, CUgraphEdgeData*, size_t* count) {
    return CUDA_CALL(cuGraphGetNodes, graph, nodes, count);
  });
}

absl::StatusOr<GraphNodes> DependenciesOf(CUgraphNode node) {
  return List([&](auto... out) { return CUDA_CALL(cuGraphNodeGetDependencies, node, out...); });
}

absl::StatusOr<GraphNodes> DependentsOf(CUgraphNode node) {
  return List([&](auto... out) { return CUDA_CALL(cuGraphNodeGetDependentNodes, node, out...); });
}

}  // namespace fusor
