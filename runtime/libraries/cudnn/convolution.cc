#include "runtime/libraries/cudnn/convolution.h"

#include <set>

#include "absl/strings/str_join.h"
#include "runtime/libraries/blend_factor.h"
#include "runtime/libraries/cudnn/graph.h"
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

// Describes a convolution and its epilogue. A tensor's id is its position among the buffers.
class GraphWriter {
 public:
  GraphWriter(const Cudnn& cudnn, const Config& config)
      : cudnn_(cudnn),
        config_(config),
        positions_(config.epilogue()),
        type_(CudnnDataType(config.type())),
        sums_(is_double() ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT),
        steps_left_(positions_.result - 2 + (config.epilogue().relu() ? 1 : 0)) {}

  absl::StatusOr<std::vector<CudnnDescriptor>> Write() && {
    ASSIGN_OR_RETURN(CudnnDescriptor y, AddConvolution());
    std::vector<int64_t> channels(config_.y_size(), 1);
    channels[1] = config_.y(1);
    // cuDNN's precompiled kernels add the residual before the bias.
    for (const auto& [position, dims] :
         {std::pair(positions_.residual, Dims(config_.y())), {positions_.bias, channels}}) {
      if (position < 0) continue;
      ASSIGN_OR_RETURN(const CudnnDescriptor other, Tensor(dims, type_, position));
      ASSIGN_OR_RETURN(y, AddPointwise(CUDNN_POINTWISE_ADD, y, &other));
    }
    if (config_.epilogue().relu())
      RETURN_IF_ERROR(AddPointwise(CUDNN_POINTWISE_RELU_FWD, y, nullptr).status());
    return std::move(operations_);
  }

 private:
  using Dims = absl::Span<const int64_t>;

  bool is_double() const { return config_.type() == proto::F64; }

  absl::StatusOr<CudnnDescriptor> Tensor(Dims dims, cudnnDataType_t type, int64_t id) const {
    std::vector<int64_t> strides(dims.size(), 1);
    int64_t stride = config_.channels_last() ? dims[1] : 1;
    for (size_t d = dims.size(); d-- > 0;) {
      if (d == 1 && config_.channels_last()) continue;
      strides[d] = std::exchange(stride, stride * dims[d]);
    }
    const bool is_virtual = id > positions_.result;
    return CudnnDescriptor(cudnn_, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type)
        .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
        .Set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {kArrayAlignment})
        .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &is_virtual)
        .Finalize();
  }

  // The result of the next operation, which is stored only if that is the last.
  absl::StatusOr<CudnnDescriptor> NextResult(Dims dims) {
    const int left = steps_left_--;
    return Tensor(dims, left == 0 ? type_ : sums_, positions_.result + left);
  }

  // Returns its result.
  absl::StatusOr<CudnnDescriptor> AddConvolution() {
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    ASSIGN_OR_RETURN(const CudnnDescriptor convolution,
                     CudnnDescriptor(cudnn_, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                         .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &sums_)
                         .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode)
                         .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {config_.strides_size()})
                         .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, config_.padding())
                         .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, config_.padding())
                         .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, config_.dilations())
                         .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, config_.strides())
                         .Finalize());
    const Operation& names = kOperations[config_.result()];
    CudnnDescriptor operation(cudnn_, names.type);
    const std::array dims = {&config_.x(), &config_.w(), &config_.y()};
    absl::StatusOr<CudnnDescriptor> result;
    for (size_t i = 0; i < dims.size(); ++i) {
      const int64_t position = names.positions[i];
      if (position == 2) result = NextResult(*dims[i]);
      ASSIGN_OR_RETURN(const CudnnDescriptor tensor,
                       position == 2 ? result : Tensor(*dims[i], type_, position));
      operation.Set(names.tensors[i], tensor);
    }
    const cudnnBackendAttributeType_t factor = is_double() ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    RETURN_IF_ERROR(Add(operation.Set(names.convolution, convolution)
                            .Set(names.alpha, factor, BlendFactor<1>(is_double()))
                            .Set(names.beta, factor, BlendFactor<0>(is_double()))));
    return result;
  }

  absl::StatusOr<CudnnDescriptor> AddPointwise(cudnnPointwiseMode_t mode, const CudnnDescriptor& x,
                                               const CudnnDescriptor* other) {
    CudnnDescriptor function(cudnn_, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.Set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode)
        .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, &sums_);
    const cudnnNanPropagation_t nans = CUDNN_PROPAGATE_NAN;
    if (other == nullptr)
      function.Set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, &nans);
    RETURN_IF_ERROR(function.Finalize().status());
    ASSIGN_OR_RETURN(CudnnDescriptor y, NextResult(config_.y()));
    CudnnDescriptor operation(cudnn_, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
        .Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    if (other != nullptr) operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *other);
    RETURN_IF_ERROR(Add(operation));
    return y;
  }

  absl::Status Add(CudnnDescriptor& operation) {
    return operations_.emplace_back(operation).Finalize().status();
  }

  const Cudnn& cudnn_;
  const Config& config_;
  EpilogueBuffers positions_;
  cudnnDataType_t type_;
  cudnnDataType_t sums_;
  int steps_left_;
  std::vector<CudnnDescriptor> operations_;
};

}  // namespace

absl::StatusOr<std::vector<LibraryKernel>> FindConvolutionKernels(std::shared_ptr<Cudnn> cudnn,
                                                                  const Config& config,
                                                                  KernelSearch search) {
  ASSIGN_OR_RETURN(const auto operations, GraphWriter(*cudnn, config).Write());
  std::vector<LibraryKernel> kernels;
  std::set<std::string> others;
  const auto consider = [&](const CudnnPlan& plan) {
    if (plan.workspace_bytes() > config.scratch_limit() ||
        (config.has_engine() && plan.engine() != config.engine())) {
      others.insert(absl::StrCat(plan.engine(), " (", plan.workspace_bytes(), " bytes)"));
      return true;
    }
    // The plan needs the library's handle to outlive it.
    kernels.push_back(
        {plan.rank(), plan.engine(), plan.workspace_bytes(),
         [owned = std::pair(cudnn, plan)](Stream& stream, auto buffers, void* scratch) {
           return owned.second.Enqueue(stream, buffers, scratch);
         }});
    return std::ssize(kernels) < search.most;
  };
  // An engine that compiles takes long to set up, but for groups the others can be very slow.
  const bool has_epilogue = operations.size() > 1;
  EngineFilter filter = {.first_rank = search.first_rank,
                         .exact_products = config.type() == proto::F32 && config.full_precision(),
                         .precompiled = has_epilogue || config.x(1) == config.w(1)};
  RETURN_IF_ERROR(CudnnPlan::ForEach(*cudnn, operations, filter, consider));
  // An epilogue is not worth a compilation, but the convolution itself has to run somehow.
  if (kernels.empty() && filter.precompiled && !has_epilogue) {
    filter.precompiled = false;
    RETURN_IF_ERROR(CudnnPlan::ForEach(*cudnn, operations, filter, consider));
  }
  if (!kernels.empty()) return kernels;
  if (others.empty())
    return Unimplemented(
        "cuDNN has no repeatable kernel for this; --dnn=generated runs without it");
  return InvalidArgument("cuDNN has no algorithm ",
                         config.has_engine() ? absl::StrCat(config.engine(), " ") : "",
                         "that fits in ", config.scratch_limit(), " bytes of scratch; it has ",
                         absl::StrJoin(others, ", "));
}

}  // namespace fusor
