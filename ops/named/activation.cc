// Activations and bias add, which always fuse.

#include "ops/op_call.h"

namespace fusor {
namespace {

using enum Opcode;

absl::StatusOr<Arrays> Activation(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x"}));
  RETURN_IF_ERROR(call.ExpectFloats(0));
  const std::string_view mode =
      call.Choice("mode", {"sigmoid", "tanh", "relu", "relu6", "relu_x", "band_pass"});
  Builder& b = call.builder();
  Instruction* x = call[0];
  if (mode == "sigmoid" || mode == "tanh")
    return Arrays{b.Unary(mode == "tanh" ? kTanh : kLogistic, x)};
  if (mode == "relu") return Arrays{b.Binary(kMaximum, x, b.Splat(x->shape, 0))};
  const double cap = mode == "relu6" ? 6 : call.Number("value");
  if (cap < 0) call.Reject("value", "at least 0");
  return Arrays{
      b.Emit({kClamp,
              {},
              {b.Splat(x->shape, mode == "band_pass" ? -cap : 0), x, b.Splat(x->shape, cap)}})};
}

absl::StatusOr<Arrays> BiasAdd(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x", "bias"}));
  ASSIGN_OR_RETURN(const Image x, call.ImageAt(0, 0));
  RETURN_IF_ERROR(call.Expect(1, {x.array->type(), {x.depth()}}));
  Builder& b = call.builder();
  return Arrays{b.Add(x.array, b.Broadcast(call[1], x.array->dims(), {x.depth_dimension()}))};
}

absl::StatusOr<Arrays> BiasGradient(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"dy"}));
  ASSIGN_OR_RETURN(const Image dy, call.ImageAt(0, 0));
  return Arrays{call.builder().Sum(dy.array, Joined({0}, dy.SpatialDimensions()))};
}

const OpRegistration kActivation("activation", Activation);
const OpRegistration kBiasAdd("bias_add", BiasAdd);
const OpRegistration kBiasGradient("bias_add_grad", BiasGradient);
const OpRegistration kConvolutionBiasGradient("convolution_bias_grad", BiasGradient);

}  // namespace
}  // namespace fusor
