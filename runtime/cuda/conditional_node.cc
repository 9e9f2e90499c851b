#include "runtime/cuda/conditional_node.h"

#include <array>

#include "runtime/cuda/cuda_kernel.h"
#include "runtime/cuda/recording_streams.h"
#include "support/status.h"

namespace fusor {
namespace {

// Only a kernel can set a node's condition. This one sets min(value ^ flip, last), and the driver
// supplies the function that it calls.
constexpr const char* kSteeringKernel = R"(
.version 8.3
.target sm_80
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry steer(.param .u64 node, .param .u64 address, .param .u32 is_pred,
                      .param .u32 flip, .param .u32 last) {
  .reg .b64 %handle, %address;
  .reg .b32 %value, %other;
  .reg .pred %narrow;
  ld.param.u64 %handle, [node];
  ld.param.u64 %address, [address];
  ld.param.u32 %other, [is_pred];
  setp.ne.u32 %narrow, %other, 0;
  @%narrow ld.u8 %value, [%address];
  @%narrow min.u32 %value, %value, 1;
  @!%narrow ld.u32 %value, [%address];
  ld.param.u32 %other, [flip];
  xor.b32 %value, %value, %other;
  ld.param.u32 %other, [last];
  min.u32 %value, %value, %other;
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %handle;
    st.param.b32 [second], %value;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
})";

}  // namespace

absl::StatusOr<ConditionalNode> ConditionalNode::AppendLoop(CUstream stream, const void* pred) {
  ConditionalNode node;
  node.stream_ = stream;
  node.value_ = pred;
  RETURN_IF_ERROR(node.Append(1));
  return node;
}

absl::StatusOr<ConditionalNode> ConditionalNode::AppendSwitch(CUstream stream, const void* index,
                                                              bool is_pred, int branches) {
  ConditionalNode node;
  node.stream_ = stream;
  node.type_ = CU_GRAPH_COND_TYPE_SWITCH;
  node.value_ = index;
  node.is_pred_ = is_pred;
  RETURN_IF_ERROR(node.Append(branches));
  return node;
}

absl::Status ConditionalNode::Append(int bodies) {
  bodies_.resize(bodies);
  ASSIGN_OR_RETURN(CUcontext context, ContextOf(stream_));
  ASSIGN_OR_RETURN(CapturePoint point, CapturePoint::Of(stream_));
  RETURN_IF_ERROR(CUDA_CALL(cuGraphConditionalHandleCreate, &handle_, point.graph, context, 0, 0));
  RETURN_IF_ERROR(Steer(stream_));

  ASSIGN_OR_RETURN(point, CapturePoint::Of(stream_));
  CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
  parameters.conditional = {handle_, type_, static_cast<unsigned>(bodies), nullptr, context};
  CUgraphNode node = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuGraphAddNode, &node, point.graph, point.nodes, point.edges,
                            point.count, &parameters));
  std::copy_n(parameters.conditional.phGraph_out, bodies, bodies_.begin());
  return CUDA_CALL(cuStreamUpdateCaptureDependencies, stream_, &node, nullptr, 1,
                   CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

absl::Status ConditionalNode::Steer(CUstream stream) const {
  static const absl::StatusOr<CUkernel> kKernel = LoadPtxKernel(kSteeringKernel, "steer");
  ASSIGN_OR_RETURN(CUkernel kernel, kKernel);
  const bool is_loop = type_ == CU_GRAPH_COND_TYPE_WHILE;
  CUgraphConditionalHandle handle = handle_;
  CUdeviceptr address = AsDevicePointer(value_);
  uint32_t is_pred = is_pred_ ? 1 : 0;
  uint32_t flip = is_pred_ && !is_loop ? 1 : 0;
  uint32_t last = is_loop ? 1 : bodies_.size() - 1;
  std::array<void*, 5> parameters = {&handle, &address, &is_pred, &flip, &last};
  return CUDA_CALL(cuLaunchKernel, reinterpret_cast<CUfunction>(kernel), 1, 1, 1, 1, 1, 1, 0,
                   stream, parameters.data(), nullptr);
}

absl::Status ConditionalNode::Fill(int body, absl::FunctionRef<absl::Status(CUstream)> work) const {
  ASSIGN_OR_RETURN(CUstream inner, CreateStreamBeside(stream_));
  const Owned<CUstream, &CudaDriver::cuStreamDestroy> owner(inner);
  RETURN_IF_ERROR(CUDA_CALL(cuStreamBeginCaptureToGraph, inner, bodies_[body], nullptr, nullptr, 0,
                            CU_STREAM_CAPTURE_MODE_RELAXED));
  absl::Status status = work(inner);
  if (status.ok() && type_ == CU_GRAPH_COND_TYPE_WHILE) status = Steer(inner);
  CUgraph same = nullptr;
  status.Update(CUDA_CALL(cuStreamEndCapture, inner, &same));
  return status;
}

}  // namespace fusor
