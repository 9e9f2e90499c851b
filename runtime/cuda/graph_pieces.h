#pragma once

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "runtime/cuda/graph_nodes.h"

namespace fusor {

// Which nodes of a graph came from which piece of the work. A library's call may be any number of
// nodes, with its addresses anywhere in their parameters. So a piece is patched by recording it
// again, and copying those parameters whole.
class GraphPieces {
 public:
  // The nodes that the stream's capture has gained are the piece of this number.
  absl::Status End(CUstream stream, int number);
  // After the capture, for nodes that have taken the place of others.
  void Replace(const NodeMap& nodes);
  // Gives the nodes of `runnable`, which was made from this graph, the parameters of those in
  // `changed`. False if they do not correspond.
  bool Patch(CUgraphExec runnable, const GraphPieces& changed, CUcontext context) const;

 private:
  // From the last node back. Nothing for a piece that is no plain chain.
  absl::flat_hash_map<int, std::optional<GraphNodes>> chains_;
  absl::flat_hash_set<CUgraphNode> known_;
};

}  // namespace fusor
