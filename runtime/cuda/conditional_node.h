#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/cuda/driver.h"

namespace fusor {

// A loop or a switch in a graph that is being recorded. A value in device memory steers it.
class ConditionalNode {
 public:
  // Each appends the node to the stream's capture, with its bodies still empty.
  static absl::StatusOr<ConditionalNode> AppendLoop(CUstream stream, const void* pred);
  static absl::StatusOr<ConditionalNode> AppendSwitch(CUstream stream, const void* index,
                                                      bool is_pred, int branches);

  // Records a body, from what `work` enqueues on the stream that it is given.
  absl::Status Fill(int body, absl::FunctionRef<absl::Status(CUstream)> work) const;

 private:
  absl::Status Append(int bodies);
  // Enqueues the kernel that hands the value to the node.
  absl::Status Steer(CUstream stream) const;

  CUstream stream_ = nullptr;
  CUgraphConditionalNodeType type_ = CU_GRAPH_COND_TYPE_WHILE;
  const void* value_ = nullptr;
  bool is_pred_ = true;
  CUgraphConditionalHandle handle_ = 0;
  std::vector<CUgraph> bodies_;
};

}  // namespace fusor
