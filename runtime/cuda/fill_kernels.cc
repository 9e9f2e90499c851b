#include "runtime/cuda/fill_kernels.h"

#include <array>

#include "runtime/cuda/cuda_kernel.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// Past this, the memset's own speed makes up for the gaps.
constexpr size_t kMaxBytes = 8 << 20;
constexpr int kThreads = 256;

// Each thread writes one word.
constexpr const char* kFillKernel = R"(
.version 8.1
.target sm_80
.address_size 64
.visible .entry fill(.param .u64 start, .param .u32 words, .param .u32 word) {
  .reg .b64 %address;
  .reg .b32 %i, %threads, %other;
  .reg .pred %inside;
  mov.u32 %i, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %other, %tid.x;
  mad.lo.u32 %i, %i, %threads, %other;
  ld.param.u32 %other, [words];
  setp.lt.u32 %inside, %i, %other;
  ld.param.u64 %address, [start];
  mad.wide.u32 %address, %i, 4, %address;
  ld.param.u32 %other, [word];
  @%inside st.u32 [%address], %other;
  ret;
})";

bool IsAFewWords(const CUDA_MEMSET_NODE_PARAMS& memset) {
  const size_t bytes = memset.width * memset.elementSize;
  return memset.height == 1 && bytes > 0 && bytes <= kMaxBytes && (bytes | memset.dst) % 4 == 0;
}

uint32_t WordOf(const CUDA_MEMSET_NODE_PARAMS& memset) {
  return memset.elementSize == 1   ? (memset.value & 0xff) * 0x01010101U
         : memset.elementSize == 2 ? (memset.value & 0xffff) * 0x00010001U
                                   : memset.value;
}

// With the same edges as `node`.
absl::StatusOr<CUgraphNode> AddKernelBeside(CUgraph graph, CUgraphNode node,
                                            CUDA_MEMSET_NODE_PARAMS memset, CUcontext context) {
  static const absl::StatusOr<CUkernel> kKernel = LoadPtxKernel(kFillKernel, "fill");
  ASSIGN_OR_RETURN(CUkernel kernel, kKernel);
  auto words = static_cast<uint32_t>(memset.width * memset.elementSize / 4);
  uint32_t word = WordOf(memset);
  std::array<void*, 3> arguments = {&memset.dst, &words, &word};
  const CUDA_KERNEL_NODE_PARAMS launch = {
      .gridDimX = static_cast<unsigned>(CeilDiv(words, kThreads)),
      .gridDimY = 1,
      .gridDimZ = 1,
      .blockDimX = kThreads,
      .blockDimY = 1,
      .blockDimZ = 1,
      .kernelParams = arguments.data(),
      .kern = kernel,
      .ctx = context};
  ASSIGN_OR_RETURN(const GraphNodes before, DependenciesOf(node));
  ASSIGN_OR_RETURN(const GraphNodes after, DependentsOf(node));
  CUgraphNode added = nullptr;
  RETURN_IF_ERROR(
      CUDA_CALL(cuGraphAddKernelNode, &added, graph, before.data(), before.size(), &launch));
  for (CUgraphNode next : after)
    RETURN_IF_ERROR(CUDA_CALL(cuGraphAddDependencies, graph, &added, &next, nullptr, 1));
  return added;
}

}  // namespace

absl::StatusOr<NodeMap> ReplaceMemsetsByKernels(CUgraph graph, CUcontext context) {
  ASSIGN_OR_RETURN(const GraphNodes nodes, NodesOf(graph));
  GraphNodes memsets;
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    RETURN_IF_ERROR(CUDA_CALL(cuGraphNodeGetType, node, &type));
    // No node can be taken out of a graph that allocates.
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE)
      return NodeMap();
    if (type == CU_GRAPH_NODE_TYPE_MEMSET) memsets.push_back(node);
  }
  NodeMap kernels;
  for (CUgraphNode node : memsets) {
    CUDA_MEMSET_NODE_PARAMS memset = {};
    RETURN_IF_ERROR(CUDA_CALL(cuGraphMemsetNodeGetParams, node, &memset));
    if (!IsAFewWords(memset)) continue;
    ASSIGN_OR_RETURN(kernels[node], AddKernelBeside(graph, node, memset, context));
  }
  // Last, or a new node could get the handle of an old one.
  for (const auto& [node, kernel] : kernels) RETURN_IF_ERROR(CUDA_CALL(cuGraphDestroyNode, node));
  return kernels;
}

}  // namespace fusor
