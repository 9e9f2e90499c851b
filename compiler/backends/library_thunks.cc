#include "compiler/backends/library_thunks.h"

#include <optional>

#include "ir/serialization/shape_proto.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using BatchNormThunk = proto::CudnnBatchNormThunk;

BatchNormThunk ConfigureBatchNorm(const Instruction& op) {
  const Shape& data = op.operand(0)->shape;
  const auto [epsilon, feature] = op.get<BatchNorm>();
  const int64_t outer = Product(absl::MakeSpan(data.dims()).first(feature));
  const int64_t inner = Product(absl::MakeSpan(data.dims()).subspan(feature + 1));
  BatchNormThunk config;
  config.set_mode(op.Is(Opcode::kCudnnBatchNormInference)  ? BatchNormThunk::INFERENCE
                  : op.Is(Opcode::kCudnnBatchNormTraining) ? BatchNormThunk::TRAINING
                                                           : BatchNormThunk::GRADIENT);
  config.set_type(ToProto(data.type()));
  config.set_epsilon(epsilon);
  config.set_channels(data.dim(feature));
  config.set_channels_last(inner == 1);
  // cuDNN limits the batch, and with channels last all the rest can count as pixels.
  config.set_batch(inner == 1 ? 1 : outer);
  config.set_pixels(inner == 1 ? outer : inner);
  return config;
}

void Configure(const Epilogue& epilogue, proto::EpilogueParts& parts) {
  parts.set_bias(epilogue.bias);
  parts.set_residual(epilogue.residual);
  parts.set_relu(epilogue.relu);
}

proto::CublasMatmulThunk ConfigureMatmul(const Instruction& op) {
  const auto& dot = op.get<Dot>();
  proto::CublasMatmulThunk config;
  config.set_operand_type(ToProto(op.operand(0)->type()));
  config.set_result_type(ToProto(op.type()));
  config.set_batch(op.dims()[0]);
  config.set_rows(op.dims()[1]);
  config.set_columns(op.dims()[2]);
  config.set_depth(op.operand(0)->dims()[dot.contracting[0][0]]);
  config.set_left_transposed(dot.contracting[0][0] == 1);
  config.set_right_transposed(dot.contracting[1][0] == 2);
  config.set_full_precision(dot.full_precision);
  Configure(dot.epilogue, *config.mutable_epilogue());
  return config;
}

// With one tap and no groups, y[pixel, k] is the sum over c of x[pixel, c] * w[k, c].
std::optional<proto::CublasMatmulThunk> ConvolutionAsMatmul(const Instruction& op) {
  using enum CudnnConvolution::Result;
  const auto& conv = op.get<CudnnConvolution>();
  const auto [x, w, y] = conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims());
  if (!conv.is_adaptable || conv.result == kX || x.back() != w.back() ||
      conv.window != Window(conv.window.size()))
    return std::nullopt;
  const int64_t pixels = Product(x) / x.back();
  proto::CublasMatmulThunk config;
  config.set_operand_type(ToProto(op.type()));
  config.set_result_type(ToProto(op.type()));
  config.set_batch(1);
  config.set_rows(conv.result == kY ? pixels : y.back());
  config.set_columns(conv.result == kY ? y.back() : x.back());
  config.set_depth(conv.result == kY ? x.back() : pixels);
  config.set_right_transposed(conv.result == kY);
  config.set_left_transposed(conv.result == kW);
  config.set_right_comes_first(conv.result == kW);
  config.set_full_precision(conv.full_precision);
  Configure(conv.epilogue, *config.mutable_epilogue());
  return config;
}

// cuDNN needs two spatial dimensions or more, so these two add one of size 1.
Window AtLeastPlanar(Window window) {
  if (window.size() == 1) window.insert(window.begin(), WindowDim{});
  return window;
}

void SetImage(Dims dims, bool channels_last, google::protobuf::RepeatedField<int64_t>& field) {
  if (channels_last) std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  if (dims.size() == 3) dims.insert(dims.begin() + 2, 1);
  field.Assign(dims.begin(), dims.end());
}

proto::CudnnConvolutionThunk ConfigureConvolution(const Instruction& op) {
  const auto& conv = op.get<CudnnConvolution>();
  proto::CudnnConvolutionThunk config;
  config.set_result(static_cast<proto::CudnnConvolutionThunk::Result>(conv.result));
  config.set_type(ToProto(op.type()));
  config.set_channels_last(conv.channels_last);
  config.set_full_precision(conv.full_precision);
  config.set_scratch_limit(conv.choice.scratch_limit);
  if (conv.choice.engine >= 0) config.set_engine(conv.choice.engine);
  config.set_by_timing(conv.choice.by_timing);
  Configure(conv.epilogue, *config.mutable_epilogue());
  for (const WindowDim& dim : AtLeastPlanar(conv.window)) {
    config.add_strides(dim.stride);
    config.add_padding(dim.low);
    config.add_dilations(dim.dilation);
  }
  const std::array fields = {config.mutable_x(), config.mutable_w(), config.mutable_y()};
  const auto arrays = conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims());
  for (size_t i = 0; i < fields.size(); ++i) SetImage(arrays[i], conv.channels_last, *fields[i]);
  return config;
}

proto::CudnnPoolThunk ConfigurePool(const Instruction& op) {
  const bool is_gradient = op.Is(Opcode::kCudnnPoolGrad);
  proto::CudnnPoolThunk config;
  config.set_type(ToProto(op.type()));
  config.set_is_max(op.get<CudnnPool>().is_max);
  config.set_is_gradient(is_gradient);
  SetImage(is_gradient ? op.dims() : op.operand(0)->dims(), true, *config.mutable_x());
  SetImage(is_gradient ? op.operands.back()->dims() : op.dims(), true, *config.mutable_y());
  for (const WindowDim& dim : AtLeastPlanar(op.get<CudnnPool>().window)) {
    config.add_window(dim.size);
    config.add_strides(dim.stride);
    config.add_padding(dim.low);
  }
  return config;
}

proto::CudnnLrnThunk ConfigureLrn(const Instruction& op) {
  const auto& lrn = op.get<Lrn>();
  proto::CudnnLrnThunk config;
  config.set_type(ToProto(op.type()));
  config.set_is_gradient(op.Is(Opcode::kCudnnLrnGrad));
  config.mutable_dims()->Assign(op.dims().begin(), op.dims().end());
  config.set_range(lrn.range);
  config.set_bias(lrn.bias);
  config.set_alpha(lrn.alpha);
  config.set_beta(lrn.beta);
  return config;
}

}  // namespace

std::vector<proto::Thunk> LibraryCallsFor(const Instruction& op) {
  std::vector<proto::Thunk> calls;
  proto::Thunk thunk;
  thunk.set_name(op.name);
  for (const Instruction* operand : op.operands)
    thunk.add_inputs()->set_size(operand->shape.bytes());
  for (const Shape& leaf : op.shape.Leaves()) thunk.add_outputs()->set_size(leaf.bytes());
  if (op.Is(Opcode::kCublasMatmul)) {
    *thunk.mutable_cublas_matmul() = ConfigureMatmul(op);
  } else if (op.Is(Opcode::kCudnnConvolution)) {
    if (const auto matmul = ConvolutionAsMatmul(op))
      *calls.emplace_back(thunk).mutable_cublas_matmul() = *matmul;
    *thunk.mutable_cudnn_convolution() = ConfigureConvolution(op);
  } else if (std::holds_alternative<CudnnPool>(op.attributes)) {
    *thunk.mutable_cudnn_pool() = ConfigurePool(op);
  } else if (std::holds_alternative<Lrn>(op.attributes)) {
    *thunk.mutable_cudnn_lrn() = ConfigureLrn(op);
  } else {
    *thunk.mutable_cudnn_batch_norm() = ConfigureBatchNorm(op);
  }
  calls.push_back(thunk);
  return calls;
}

}  // namespace fusor
