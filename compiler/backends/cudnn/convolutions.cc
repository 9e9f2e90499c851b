#include "compiler/backends/cudnn/convolutions.h"

#include "compiler/backends/cudnn/calls.h"
#include "compiler/backends/epilogue.h"
#include "compiler/listener.h"
#include "compiler/passes/products/canonical_convolutions.h"
#include "support/status.h"

namespace fusor {
namespace {

// Empty if cuDNN should take it.
std::string_view WhyNotCudnn(const Instruction& op, DnnRoute route) {
  const auto& conv = op.get<Convolution>();
  if (!IsFloat(op.type())) return "the result is not of floats";
  if (conv.window.empty() || conv.window.size() > 3) return "it takes 1 to 3 spatial dimensions";
  if (!FitsCudnn(op.shape) || !FitsCudnn(op.operand(0)->shape) || !FitsCudnn(op.operand(1)->shape))
    return "an array is empty or too large";
  return IsLibraryRequested(op, route) || Multiplications(op) >= kFewestLibraryMultiplications
             ? ""
             : "so small a convolution is faster fused";
}

void Describe(const Epilogue& epilogue, proto::CudnnConvolution& config) {
  const Instruction& op = *epilogue.product;
  const auto& conv = op.get<Conv>();
  config.set_result(static_cast<proto::CudnnConvolution::Result>(conv.result));
  config.set_type(ToProto(op.type()));
  config.set_channels_last(conv.channels_last);
  config.set_full_precision(conv.full_precision);
  config.set_scratch_limit(conv.choice.scratch_limit);
  if (conv.choice.engine >= 0) config.set_engine(conv.choice.engine);
  config.set_bias(epilogue.bias != nullptr);
  config.set_residual(epilogue.residual != nullptr);
  config.set_relu(epilogue.relu);
  for (const WindowDim& dim : AtLeastPlanar(conv.window)) {
    config.add_strides(dim.stride);
    config.add_padding(dim.low);
    config.add_dilations(dim.dilation);
  }
  const std::array fields = {config.mutable_x(), config.mutable_w(), config.mutable_y()};
  const auto arrays = conv.InOrder(op.operand(0)->dims(), op.operand(1)->dims(), op.dims());
  for (size_t i = 0; i < fields.size(); ++i) SetImage(arrays[i], conv.channels_last, *fields[i]);
}

LibrarySearch SearchFor(const EngineChoice& choice) {
  if (choice.by_timing) return LibrarySearch::kRequested;
  return choice == EngineChoice{} ? LibrarySearch::kTuned : LibrarySearch::kFirst;
}

}  // namespace

bool TakesConvolution(Module& module, const Instruction& op, const CompileOptions& options) {
  if (options.dnn == DnnRoute::kGenerated) {
    ExplainRoute(options, op, "generated: --dnn=generated asks for that");
    return false;
  }
  if (DeclinesCudnn(module, op, WhyNotCudnn(op, options.dnn))) return false;
  ExplainRoute(options, op,
               "cuDNN, which can express it, unless cuBLASLt or a generated product is faster");
  return true;
}

absl::StatusOr<Candidate> OfferConvolution(const FusionView& view,
                                           const DeviceDescription& device) {
  constexpr std::array kNames = {"convolution", "convolution-input-gradient",
                                 "convolution-weight-gradient"};
  ASSIGN_OR_RETURN(const Epilogue epilogue, Epilogue::Match(view));
  if (!epilogue.product->Is(Opcode::kConv)) return Unimplemented("it is not a convolution");
  const auto& conv = epilogue.product->get<Conv>();
  proto::CudnnCall call;
  Describe(epilogue, *call.mutable_convolution());
  Candidate offer = OfferCall(
      view, device, CallToCudnn(call, kNames[static_cast<int>(conv.result)] + epilogue.ToString()),
      epilogue.Inputs(), SearchFor(conv.choice));
  offer.needs_trial = !epilogue.IsEmpty();
  return offer;
}

}  // namespace fusor
