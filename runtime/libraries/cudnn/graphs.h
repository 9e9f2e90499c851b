// What the users of cuDNN's graph API share. The frontend is slow to compile, so few include this.
#pragma once

#include "runtime/libraries/cudnn/cudnn.h"
#include "support/status.h"

#define NV_CUDNN_FRONTEND_USE_DYNAMIC_LOADING
#define CUDNN_FRONTEND_SKIP_JSON_LIB
#include <cudnn_frontend.h>

namespace fusor::graphs {

namespace frontend = cudnn_frontend;
using frontend::DataType_t;
using frontend::graph::Graph;
using Tensor = std::shared_ptr<frontend::graph::Tensor_attributes>;

inline absl::Status ToStatus(frontend::error_t result) {
  if (result.is_good()) return absl::OkStatus();
  return Internal("cuDNN failed: ", result.get_message());
}

inline DataType_t DataType(proto::PrimitiveType type) {
  static const auto* const kTypes =
      new std::map<proto::PrimitiveType, DataType_t>{{proto::F16, DataType_t::HALF},
                                                     {proto::BF16, DataType_t::BFLOAT16},
                                                     {proto::F32, DataType_t::FLOAT},
                                                     {proto::F64, DataType_t::DOUBLE}};
  return kTypes->at(type);
}

inline std::shared_ptr<Graph> NewGraph(const Cudnn& cudnn, proto::PrimitiveType type) {
  auto graph = std::make_shared<Graph>();
  // Without these two, the frontend would load the CUDA runtime, which Fusor does not depend on.
  graph->set_sm_version(cudnn.compute_capability());
  graph->set_cuda_graph_retention(frontend::CudaGraphRetention_t::NONE);
  const DataType_t sums = type == proto::F64 ? DataType_t::DOUBLE : DataType_t::FLOAT;
  graph->set_io_data_type(DataType(type))
      .set_intermediate_data_type(sums)
      .set_compute_data_type(sums);
  return graph;
}

// For a plan that has been built. The stored tensors are numbered in their buffers' order.
inline LibraryKernel KernelAt(const Cudnn& cudnn, const std::shared_ptr<Graph>& graph, int rank) {
  LibraryKernel kernel = {.rank = rank,
                          .scratch_bytes = graph->get_workspace_size_plan_at_index(rank)};
  // The engine is known even if the frontend has no name for one of its knobs.
  std::unordered_map<frontend::KnobType_t, int64_t> knobs;
  std::ignore = graph->get_engine_and_knobs_at_index(rank, kernel.algorithm, knobs);
  kernel.enqueue = [&cudnn, graph, rank](Stream& stream, absl::Span<void* const> buffers,
                                         void* scratch) {
    RETURN_IF_ERROR(cudnn.UseStream(stream));
    try {
      return ToStatus(
          graph->execute_plan_at_index(cudnn.handle(), const_cast<void**>(buffers.data()),
                                       static_cast<int>(buffers.size()), scratch, rank));
    } catch (const std::runtime_error& error) {
      return Internal("cuDNN failed: ", error.what());
    }
  };
  return kernel;
}

}  // namespace fusor::graphs
