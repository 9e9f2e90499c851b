#include "runtime/cuda/cudnn_convolution.h"

#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/cuda/blend_factor.h"
#include "runtime/cuda/cudnn_graph.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using Config = proto::CudnnConvolutionThunk;

// cuDNN has three operations with the same attributes under different names.
struct Operation {
  cudnnBackendDescriptorType_t type;
  // For x, w and y: the attribute, and the position among the thunk's buffers.
  std::array<cudnnBackendAttributeName_t, 3> tensors;
  std::array<int64_t, 3> positions;
  cudnnBackendAttributeName_t convolution;
  cudnnBackendAttributeName_t alpha;
  cudnnBackendAttributeName_t beta;
};

// By Config::Result.
constexpr std::array<Operation, 3> kOperations = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
     {0, 1, 2},
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
     {2, 1, 0},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
     {0, 2, 1},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

absl::StatusOr<CudnnDescriptor> DescribeTensor(const Cudnn& cudnn, const Config& config,
                                               absl::Span<const int64_t> dims, int64_t id) {
  std::vector<int64_t> strides(dims.size(), 1);
  int64_t stride = config.channels_last() ? dims[1] : 1;
  for (size_t d = dims.size(); d-- > 0;) {
    if (d == 1 && config.channels_last()) continue;
    strides[d] = std::exchange(stride, stride * dims[d]);
  }
  const cudnnDataType_t type = CudnnDataType(config.type());
  return CudnnDescriptor(cudnn, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type)
      .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
      .Set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {kArrayAlignment})
      .Finalize();
}

absl::StatusOr<CudnnDescriptor> DescribeOperation(const Cudnn& cudnn, const Config& config) {
  const bool is_double = config.type() == proto::F64;
  const cudnnDataType_t sums = is_double ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  ASSIGN_OR_RETURN(const CudnnDescriptor convolution,
                   CudnnDescriptor(cudnn, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                       .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &sums)
                       .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode)
                       .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {config.strides_size()})
                       .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, config.padding())
                       .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, config.padding())
                       .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, config.dilations())
                       .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, config.strides())
                       .Finalize());
  const Operation& names = kOperations[config.result()];
  CudnnDescriptor operation(cudnn, names.type);
  const std::array dims = {&config.x(), &config.w(), &config.y()};
  for (size_t i = 0; i < dims.size(); ++i) {
    ASSIGN_OR_RETURN(const CudnnDescriptor tensor,
                     DescribeTensor(cudnn, config, *dims[i], names.positions[i]));
    operation.Set(names.tensors[i], tensor);
  }
  const cudnnBackendAttributeType_t factor = is_double ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
  return operation.Set(names.convolution, convolution)
      .Set(names.alpha, factor, BlendFactor<1>(is_double))
      .Set(names.beta, factor, BlendFactor<0>(is_double))
      .Finalize();
}

// The plans that the configuration allows: one, or several if they are to be timed.
absl::StatusOr<std::vector<CudnnPlan>> FindCandidates(const Cudnn& cudnn, const Config& config) {
  constexpr size_t kMaxTimed = 10;
  ASSIGN_OR_RETURN(const CudnnDescriptor operation, DescribeOperation(cudnn, config));
  std::vector<CudnnPlan> candidates;
  std::set<std::string> others;
  const bool exact_products = config.type() == proto::F32 && config.full_precision();
  RETURN_IF_ERROR(CudnnPlan::ForEach(cudnn, operation, exact_products, [&](CudnnPlan plan) {
    if (plan.workspace_bytes() > config.scratch_limit() ||
        (config.has_engine() && plan.engine() != config.engine())) {
      others.insert(absl::StrCat(plan.engine(), " (", plan.workspace_bytes(), " bytes)"));
    } else {
      candidates.push_back(std::move(plan));
    }
    return candidates.size() < (config.by_timing() ? kMaxTimed : 1);
  }));
  if (!candidates.empty()) return candidates;
  if (others.empty())
    return Unimplemented(
        "cuDNN has no repeatable kernel for this; --dnn=generated runs without it");
  return InvalidArgument("cuDNN has no algorithm ",
                         config.has_engine() ? absl::StrCat(config.engine(), " ") : "",
                         "that fits in ", config.scratch_limit(), " bytes of scratch; it has ",
                         absl::StrJoin(others, ", "));
}

absl::StatusOr<CudnnPlan> Fastest(Device& device, const Config& config,
                                  const std::vector<CudnnPlan>& candidates, std::ostream* log) {
  constexpr int kRuns = 3;
  const int64_t element_bytes = config.type() == proto::F64   ? 8
                                : config.type() == proto::F32 ? 4
                                                              : 2;
  const int64_t array_bytes =
      element_bytes * std::max({Product(config.x()), Product(config.w()), Product(config.y())});
  std::array<DeviceBuffer, 3> arrays;
  ASSIGN_OR_RETURN(
      const DeviceBuffer workspace,
      device.Allocate(
          std::ranges::max(candidates, {}, &CudnnPlan::workspace_bytes).workspace_bytes()));
  ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, device.CreateStream());
  std::vector<void*> buffers;
  for (DeviceBuffer& array : arrays) {
    ASSIGN_OR_RETURN(array, device.Allocate(array_bytes));
    RETURN_IF_ERROR(stream->Zero(buffers.emplace_back(array.get()), array_bytes));
  }
  std::vector<double> times;
  for (const CudnnPlan& plan : candidates) {
    const auto run = [&] { return plan.Enqueue(*stream, buffers, workspace.get()); };
    RETURN_IF_ERROR(run());
    ASSIGN_OR_RETURN(times.emplace_back(), MeanMicroseconds(*stream, kRuns, run));
    if (log != nullptr)
      *log << absl::StrFormat("algorithm %d: %.1f us, %d bytes of scratch\n", plan.engine(),
                              times.back(), plan.workspace_bytes());
  }
  return candidates[std::ranges::min_element(times) - times.begin()];
}

class CudnnConvolutionThunk : public Thunk {
 public:
  CudnnConvolutionThunk(std::shared_ptr<Cudnn> cudnn, CudnnPlan plan, Workspace& workspace)
      : cudnn_(std::move(cudnn)), plan_(std::move(plan)), workspace_(workspace) {
    workspace.bytes = std::max(workspace.bytes, plan_.workspace_bytes());
  }

  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) override {
    return plan_.Enqueue(stream, buffers, workspace_.memory.get());
  }

 private:
  std::shared_ptr<Cudnn> cudnn_;
  CudnnPlan plan_;
  Workspace& workspace_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Thunk>> MakeCudnnConvolutionThunk(Device& device,
                                                                 std::shared_ptr<Cudnn> cudnn,
                                                                 const Config& config,
                                                                 Workspace& workspace,
                                                                 std::ostream* log) {
  ASSIGN_OR_RETURN(const std::vector<CudnnPlan> candidates, FindCandidates(*cudnn, config));
  ASSIGN_OR_RETURN(CudnnPlan plan,
                   config.by_timing() ? Fastest(device, config, candidates, log) : candidates[0]);
  return std::make_unique<CudnnConvolutionThunk>(std::move(cudnn), std::move(plan), workspace);
}

}  // namespace fusor
