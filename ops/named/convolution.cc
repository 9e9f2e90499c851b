// Convolution and its gradients, each as one HLO convolution. A filter is an image whose batch is
// the output depth: OHWI for NHWC data, and OIHW for NCHW.

#include "ops/op_call.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

// The forward convolution of images like `x`.
absl::StatusOr<Convolution> ReadLayer(OpCall& call, const Image& x, const Dims& filter_size,
                                      int64_t groups) {
  const size_t count = filter_size.size();
  const Dims strides = call.Integers("stride", count, 1, 1);
  const Dims dilations = call.Integers("dilation", count, 1, 1);
  const auto [low, high] = call.Padding(count);
  Convolution layer{
      .input = x.Order(), .kernel = x.Order(), .output = x.Order(), .feature_groups = groups};
  layer.full_precision = call.Flag("full_precision");
  layer.choice = {call.Integer("scratch_limit", layer.choice.scratch_limit, 0, kMaxElements),
                  call.Integer("algorithm", -1, -1), call.Flag("time_algorithms")};
  for (size_t d = 0; d < count; ++d) {
    if (filter_size[d] < 1 || filter_size[d] > INT32_MAX)
      return InvalidArgument("a filter cannot have a size of ", filter_size[d]);
    layer.window.push_back({filter_size[d], strides[d], low[d], high[d], dilations[d]});
  }
  RETURN_IF_ERROR(call.status());
  return layer;
}

absl::StatusOr<Dims> OutputSize(const Convolution& layer, Dims size) {
  for (size_t d = 0; d < size.size(); ++d) {
    const WindowDim& dim = layer.window[d];
    const int64_t room = dim.low + size[d] + dim.high - dim.span();
    if (room < 0)
      return InvalidArgument("a filter that spans ", dim.span(), " does not fit ", size[d],
                             " pixels with their padding");
    size[d] = room / dim.stride + 1;
  }
  return size;
}

// Another operand with the type and rank of `first`.
absl::StatusOr<Image> ImageLike(const OpCall& call, size_t i, const Image& first) {
  RETURN_IF_ERROR(call.Expect(i, call[i]->shape.WithType(first.array->type())));
  return call.ImageAt(i, first.rank() - 2, first.rank() - 2);
}

int64_t ReadGroups(OpCall& call, std::initializer_list<int64_t> depths) {
  const int64_t groups = call.Integer("groups", 1, 1);
  for (const int64_t depth : depths) {
    if (depth % groups != 0) call.Reject("groups", absl::StrCat("a divisor of the depth ", depth));
  }
  return groups;
}

Instruction* Convolve(Builder& b, Instruction* x, Instruction* filter, const Convolution& how) {
  return b.Emit({Opcode::kConvolution, x->shape, {x, filter}, how});
}

absl::StatusOr<Arrays> Forward(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x", "filter"}));
  ASSIGN_OR_RETURN(const Image x, call.ImageAt(0));
  ASSIGN_OR_RETURN(const Image filter, ImageLike(call, 1, x));
  const int64_t groups = ReadGroups(call, {x.depth(), filter.batch()});
  ASSIGN_OR_RETURN(const Convolution layer, ReadLayer(call, x, filter.Size(), groups));
  RETURN_IF_ERROR(call.Expect(1, x.ShapeOf(filter.batch(), x.depth() / groups, filter.Size())));
  RETURN_IF_ERROR(OutputSize(layer, x.Size()).status());
  return Arrays{Convolve(call.builder(), x.array, filter.array, layer)};
}

// dy, spread out by the stride, meets the filter turned around and with its two depths swapped.
absl::StatusOr<Arrays> DataGradient(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"dy", "filter"}));
  ASSIGN_OR_RETURN(const Image dy, call.ImageAt(0));
  ASSIGN_OR_RETURN(const Image filter, ImageLike(call, 1, dy));
  const int64_t groups = ReadGroups(call, {filter.batch()});
  const Dims size = call.Integers("input_size", dy.Size().size(), {}, 1);
  ASSIGN_OR_RETURN(Convolution back, ReadLayer(call, dy, filter.Size(), groups));
  ASSIGN_OR_RETURN(const Dims outputs, OutputSize(back, size));
  RETURN_IF_ERROR(call.Expect(0, dy.ShapeOf(dy.batch(), filter.batch(), outputs)));
  for (size_t d = 0; d < size.size(); ++d) {
    const WindowDim dim = back.window[d];
    back.window[d] = {dim.size,
                      1,
                      dim.span() - 1 - dim.low,
                      size[d] + dim.low - (outputs[d] - 1) * dim.stride - 1,
                      dim.dilation,
                      dim.stride};
  }
  back.reversed = OtherDimensions(dy.rank() - 2, {});
  back.kernel = OtherDimensions(dy.rank(), {});

  Builder& b = call.builder();
  const int64_t each = filter.batch() / groups;
  Instruction* swapped = b.Reshape(b.Transpose(filter.array, filter.Order()),
                                   {groups, each, filter.depth(), Product(filter.Size())});
  swapped = b.Reshape(b.Transpose(swapped, {0, 2, 1, 3}),
                      Joined({groups * filter.depth(), each}, filter.Size()));
  return Arrays{Convolve(b, dy.array, swapped, back)};
}

// x meets dy as its filter, with batch and depth trading places, and stride and dilation too.
absl::StatusOr<Arrays> FilterGradient(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x", "dy"}));
  ASSIGN_OR_RETURN(const Image x, call.ImageAt(0));
  ASSIGN_OR_RETURN(const Image dy, ImageLike(call, 1, x));
  const int64_t groups = ReadGroups(call, {x.depth(), dy.depth()});
  ASSIGN_OR_RETURN(
      Convolution back,
      ReadLayer(call, x, call.Integers("filter_size", x.Size().size(), {}, 1), groups));
  ASSIGN_OR_RETURN(const Dims outputs, OutputSize(back, x.Size()));
  RETURN_IF_ERROR(call.Expect(1, x.ShapeOf(x.batch(), dy.depth(), outputs)));
  for (size_t d = 0; d < outputs.size(); ++d) {
    const WindowDim dim = back.window[d];
    back.window[d] = {outputs[d], dim.dilation, dim.low,
                      (outputs[d] - 1) * dim.stride + dim.span() - dim.low - x.Size()[d],
                      dim.stride};
  }
  for (Dims* order : {&back.input, &back.kernel, &back.output}) std::swap((*order)[0], (*order)[1]);
  std::swap(back.feature_groups, back.batch_groups);
  return Arrays{Convolve(call.builder(), x.array, dy.array, back)};
}

absl::StatusOr<Arrays> Separable(OpCall& call) {
  RETURN_IF_ERROR(call.Takes({"x", "depthwise", "pointwise"}));
  ASSIGN_OR_RETURN(const Image x, call.ImageAt(0));
  ASSIGN_OR_RETURN(const Image depthwise, ImageLike(call, 1, x));
  ASSIGN_OR_RETURN(const Image pointwise, ImageLike(call, 2, x));
  if (x.depth() == 0) return call.Mismatch(0, "of some depth");
  const int64_t multiplier = call.Integer(
      "depth_multiplier", std::max<int64_t>(depthwise.batch() / x.depth(), 1), 1, 1 << 18);
  ASSIGN_OR_RETURN(Convolution layer, ReadLayer(call, x, depthwise.Size(), x.depth()));
  RETURN_IF_ERROR(call.Expect(1, x.ShapeOf(x.depth() * multiplier, 1, depthwise.Size())));
  RETURN_IF_ERROR(call.Expect(
      2, x.ShapeOf(pointwise.batch(), depthwise.batch(), Dims(layer.window.size(), 1))));
  RETURN_IF_ERROR(OutputSize(layer, x.Size()).status());
  Instruction* filtered = Convolve(call.builder(), x.array, depthwise.array, layer);
  layer.feature_groups = 1;
  layer.window.assign(layer.window.size(), {});
  return Arrays{Convolve(call.builder(), filtered, pointwise.array, layer)};
}

const OpRegistration kForward("convolution", Forward);
const OpRegistration kDataGradient("convolution_data_grad", DataGradient);
const OpRegistration kFilterGradient("convolution_filter_grad", FilterGradient);
const OpRegistration kSeparable("separable_convolution", Separable);

}  // namespace
}  // namespace fusor
