#include "ir/attributes_proto.h"

#include "absl/algorithm/container.h"
#include "ir/shape_proto.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

absl::StatusOr<Attributes> ReadComparison(const proto::HloInstructionProto& source) {
  const auto* found = absl::c_find(kDirectionNames, source.comparison_direction());
  if (found == kDirectionNames.end()) {
    return InvalidArgument("direction must be EQ, NE, GE, GT, LE or LT; got '",
                           source.comparison_direction(), "'");
  }
  return Comparison{static_cast<Direction>(found - kDirectionNames.begin()),
                    source.comparison_type() == "TOTALORDER"};
}

Window ReadWindow(const proto::Window& source) {
  Window window;
  for (const proto::WindowDimension& dim : source.dimensions()) {
    window.push_back({dim.size(), dim.stride(), dim.padding_low(), dim.padding_high(),
                      dim.window_dilation(), dim.base_dilation()});
  }
  return window;
}

Padding ReadPadding(const proto::PaddingConfig& source) {
  Padding padding;
  for (const auto& dim : source.dimensions()) {
    padding.push_back({dim.edge_padding_low(), dim.edge_padding_high(), dim.interior_padding()});
  }
  return padding;
}

Slice ReadSlice(const proto::HloInstructionProto& source) {
  Slice slice;
  for (const auto& dim : source.slice_dimensions()) {
    slice.push_back({dim.start(), dim.limit(), dim.stride()});
  }
  return slice;
}

struct Writer {
  proto::HloInstructionProto& target;

  void operator()(std::monostate) const {}
  void operator()(const Literal& literal) const { *target.mutable_literal() = ToProto(literal); }
  void operator()(const Dims& dims) const {
    target.mutable_dimensions()->Assign(dims.begin(), dims.end());
  }
  void operator()(const Position& position) const {
    target.opcode() == NameOf(kParameter) ? target.set_parameter_number(position.value)
                                          : target.set_tuple_index(position.value);
  }
  void operator()(const Comparison& comparison) const {
    target.set_comparison_direction(kDirectionNames[static_cast<int>(comparison.direction)]);
    if (comparison.total_order) target.set_comparison_type("TOTALORDER");
  }
  void operator()(const Slice& slice) const {
    for (const SliceDim& dim : slice) {
      auto& out = *target.add_slice_dimensions();
      out.set_start(dim.start);
      out.set_limit(dim.limit);
      out.set_stride(dim.stride);
    }
  }
  void operator()(const Padding& padding) const {
    for (const PaddingDim& dim : padding) {
      auto& out = *target.mutable_padding_config()->add_dimensions();
      out.set_edge_padding_low(dim.low);
      out.set_edge_padding_high(dim.high);
      out.set_interior_padding(dim.interior);
    }
  }
  void operator()(const Window& window) const {
    for (const WindowDim& dim : window) {
      proto::WindowDimension& out = *target.mutable_window()->add_dimensions();
      out.set_size(dim.size);
      out.set_stride(dim.stride);
      out.set_padding_low(dim.low);
      out.set_padding_high(dim.high);
      out.set_window_dilation(dim.dilation);
      out.set_base_dilation(dim.base_dilation);
    }
  }
  void operator()(const BatchNorm& norm) const {
    target.set_epsilon(norm.epsilon);
    target.set_feature_index(norm.feature_index);
  }
  void operator()(const FloatFormat& format) const {
    target.set_exponent_bits(format.exponent_bits);
    target.set_mantissa_bits(format.mantissa_bits);
  }
};

}  // namespace

absl::StatusOr<Attributes> ReadAttributes(Opcode opcode, const proto::HloInstructionProto& source) {
  switch (opcode) {
    case kParameter: return Position{source.parameter_number()};
    case kGetTupleElement: return Position{source.tuple_index()};
    case kConstant: return FromProto(source.literal());
    case kCompare: return ReadComparison(source);
    case kSlice: return ReadSlice(source);
    case kPad: return ReadPadding(source.padding_config());
    case kReducePrecision: return FloatFormat{source.exponent_bits(), source.mantissa_bits()};
    case kReduceWindow:
    case kSelectAndScatter: return ReadWindow(source.window());
    case kBatchNormGrad:
    case kBatchNormInference:
    case kBatchNormTraining: return BatchNorm{source.epsilon(), source.feature_index()};
    case kBroadcast:
    case kConcatenate:
    case kIota:
    case kReduce:
    case kReverse:
    case kTranspose: return Dims(source.dimensions().begin(), source.dimensions().end());
    default: return std::monostate{};
  }
}

void WriteAttributes(const Attributes& attributes, proto::HloInstructionProto& target) {
  std::visit(Writer{target}, attributes);
}

}  // namespace fusor
