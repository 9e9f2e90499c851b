#include "runtime/cuda/graph_pieces.h"

#include "absl/cleanup/cleanup.h"
#include "runtime/cuda/recording_streams.h"
#include "support/status.h"

namespace fusor {
namespace {

bool CopyParameters(CUgraphNode source, CUgraphExec runnable, CUgraphNode target,
                    CUcontext context) {
  const CudaDriver& api = Cuda();
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  if (api.cuGraphNodeGetType(source, &type) != CUDA_SUCCESS) return false;
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    // Another kernel could need other launch attributes, which a patch would not bring.
    CUDA_KERNEL_NODE_PARAMS before = {};
    CUDA_KERNEL_NODE_PARAMS after = {};
    return api.cuGraphKernelNodeGetParams(target, &before) == CUDA_SUCCESS &&
           api.cuGraphKernelNodeGetParams(source, &after) == CUDA_SUCCESS &&
           before.func == after.func &&
           api.cuGraphExecKernelNodeSetParams(runnable, target, &after) == CUDA_SUCCESS;
  }
  if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CUDA_MEMCPY3D copy = {};
    return api.cuGraphMemcpyNodeGetParams(source, &copy) == CUDA_SUCCESS &&
           api.cuGraphExecMemcpyNodeSetParams(runnable, target, &copy, context) == CUDA_SUCCESS;
  }
  CUDA_MEMSET_NODE_PARAMS fill = {};
  return type == CU_GRAPH_NODE_TYPE_MEMSET &&
         api.cuGraphMemsetNodeGetParams(source, &fill) == CUDA_SUCCESS &&
         api.cuGraphExecMemsetNodeSetParams(runnable, target, &fill, context) == CUDA_SUCCESS;
}

}  // namespace

absl::Status GraphPieces::End(CUstream stream, int number) {
  ASSIGN_OR_RETURN(const CapturePoint point, CapturePoint::Of(stream));
  GraphNodes pending(point.nodes, point.nodes + point.count);
  GraphNodes chain;
  bool forks = false;
  while (true) {
    std::erase_if(pending, [&](CUgraphNode node) { return known_.contains(node); });
    if (pending.empty()) break;
    forks |= pending.size() > 1;
    known_.insert(chain.emplace_back(pending.back()));
    ASSIGN_OR_RETURN(const GraphNodes earlier, DependenciesOf(chain.back()));
    pending.insert(pending.end(), earlier.begin(), earlier.end());
  }
  chains_[number] = forks ? std::nullopt : std::optional(std::move(chain));
  return absl::OkStatus();
}

void GraphPieces::Replace(const NodeMap& nodes) {
  for (auto& [number, chain] : chains_) {
    if (!chain) continue;
    for (CUgraphNode& node : *chain) {
      if (const auto found = nodes.find(node); found != nodes.end()) node = found->second;
    }
  }
}

bool GraphPieces::Patch(CUgraphExec runnable, const GraphPieces& changed, CUcontext context) const {
  // The driver patches a kernel only from within its node's context.
  CUcontext callers = nullptr;
  if (Cuda().cuCtxGetCurrent(&callers) != CUDA_SUCCESS ||
      Cuda().cuCtxSetCurrent(context) != CUDA_SUCCESS)
    return false;
  const absl::Cleanup put_back = [&] { Cuda().cuCtxSetCurrent(callers); };
  for (const auto& [number, sources] : changed.chains_) {
    const auto& targets = chains_.at(number);
    if (!sources || !targets || sources->size() != targets->size()) return false;
    for (size_t i = 0; i < sources->size(); ++i) {
      if (!CopyParameters((*sources)[i], runnable, (*targets)[i], context)) return false;
    }
  }
  return true;
}

}  // namespace fusor
