#include "ir/serialization/attributes_proto.h"

#include "absl/algorithm/container.h"
#include "ir/serialization/shape_proto.h"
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
  const std::string& type = source.comparison_type();
  const std::string& order = source.comparison_order();
  if (!absl::c_linear_search(std::array{"", "FLOAT", "SIGNED", "UNSIGNED", "TOTALORDER"}, type))
    return InvalidArgument("type must be FLOAT, SIGNED, UNSIGNED or TOTALORDER; got '", type, "'");
  if (!absl::c_linear_search(std::array{"", "PARTIAL", "TOTAL"}, order))
    return InvalidArgument("order must be PARTIAL or TOTAL; got '", order, "'");
  // XLA calls the order of integers total too.
  return Comparison{static_cast<Direction>(found - kDirectionNames.begin()),
                    type == "TOTALORDER" || (order == "TOTAL" && !type.ends_with("SIGNED"))};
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

using Repeated = google::protobuf::RepeatedField<int64_t>;

Dims Read(const Repeated& field) { return {field.begin(), field.end()}; }
void Write(absl::Span<const int64_t> dims, Repeated* field) {
  field->Assign(dims.begin(), dims.end());
}

Indexing ReadGather(const proto::HloInstructionProto& source) {
  const proto::GatherDimensionNumbers& numbers = source.gather_dimension_numbers();
  return {Read(numbers.offset_dims()),           Read(numbers.collapsed_slice_dims()),
          Read(numbers.start_index_map()),       numbers.index_vector_dim(),
          Read(numbers.operand_batching_dims()), Read(numbers.start_indices_batching_dims()),
          Read(source.gather_slice_sizes())};
}

Indexing ReadScatter(const proto::HloInstructionProto& source) {
  const proto::ScatterDimensionNumbers& numbers = source.scatter_dimension_numbers();
  return {Read(numbers.update_window_dims()),
          Read(numbers.inserted_window_dims()),
          Read(numbers.scatter_dims_to_operand_dims()),
          numbers.index_vector_dim(),
          Read(numbers.input_batching_dims()),
          Read(numbers.scatter_indices_batching_dims()),
          {},
          source.unique_indices()};
}

// Any request but the default gets the type's full precision, which meets it.
bool ReadFullPrecision(const proto::PrecisionConfig& config) {
  return config.algorithm() != proto::PrecisionConfig::ALG_UNSET ||
         absl::c_any_of(config.operand_precision(),
                        [](int level) { return level != proto::PrecisionConfig::DEFAULT; });
}

Dot ReadDot(const proto::HloInstructionProto& source) {
  const proto::DotDimensionNumbers& numbers = source.dot_dimension_numbers();
  return {{Read(numbers.lhs_batch_dimensions()), Read(numbers.rhs_batch_dimensions())},
          {Read(numbers.lhs_contracting_dimensions()), Read(numbers.rhs_contracting_dimensions())},
          ReadFullPrecision(source.precision_config())};
}

Convolution ReadConvolution(const proto::HloInstructionProto& source) {
  const proto::ConvolutionDimensionNumbers& numbers = source.convolution_dimension_numbers();
  Convolution conv{
      .input = Joined({numbers.input_batch_dimension(), numbers.input_feature_dimension()},
                      Read(numbers.input_spatial_dimensions())),
      .kernel = Joined(
          {numbers.kernel_output_feature_dimension(), numbers.kernel_input_feature_dimension()},
          Read(numbers.kernel_spatial_dimensions())),
      .output = Joined({numbers.output_batch_dimension(), numbers.output_feature_dimension()},
                       Read(numbers.output_spatial_dimensions())),
      .window = ReadWindow(source.window()),
      // Modules from before these fields existed have zeros.
      .feature_groups = source.feature_group_count() == 0 ? 1 : source.feature_group_count(),
      .batch_groups = source.batch_group_count() == 0 ? 1 : source.batch_group_count(),
      .full_precision = ReadFullPrecision(source.precision_config())};
  for (int d = 0; d < source.window().dimensions_size(); ++d) {
    if (source.window().dimensions(d).window_reversal()) conv.reversed.push_back(d);
  }
  return conv;
}

Triangle ReadTriangle(const proto::TriangularSolveOptions& options) {
  return {options.lower(), options.left_side(), options.unit_diagonal(),
          options.transpose_a() >= proto::TriangularSolveOptions::TRANSPOSE,
          options.transpose_a() == proto::TriangularSolveOptions::ADJOINT};
}

absl::StatusOr<Attributes> ReadFft(const proto::HloInstructionProto& source) {
  if (!proto::FftType_IsValid(source.fft_type()))
    return InvalidArgument("fft_type number ", static_cast<int>(source.fft_type()), " is unknown");
  return Fft{static_cast<Fft::Kind>(source.fft_type()), Read(source.fft_length())};
}

struct Writer {
  proto::HloInstructionProto& target;

  bool Is(Opcode opcode) const { return target.opcode() == NameOf(opcode); }
  void WritePrecision(bool full) const {
    for (int i = 0; full && i < 2; ++i)
      target.mutable_precision_config()->add_operand_precision(proto::PrecisionConfig::HIGHEST);
  }

  // For no attributes, and for those that only the compiler's own opcodes have.
  void operator()(const auto&) const {}
  void operator()(const Literal& literal) const { *target.mutable_literal() = ToProto(literal); }
  void operator()(const Dims& dims) const {
    Write(dims,
          Is(kDynamicSlice) ? target.mutable_dynamic_slice_sizes() : target.mutable_dimensions());
    target.set_is_stable(Is(kSort));
  }
  void operator()(const Position& position) const {
    Is(kParameter) ? target.set_parameter_number(position.value)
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
    target.set_epsilon(static_cast<float>(norm.epsilon));
    target.set_feature_index(norm.feature_index);
  }
  void operator()(const FloatFormat& format) const {
    target.set_exponent_bits(format.exponent_bits);
    target.set_mantissa_bits(format.mantissa_bits);
  }
  void operator()(const Indexing& indexing) const {
    if (Is(kGather)) {
      proto::GatherDimensionNumbers& numbers = *target.mutable_gather_dimension_numbers();
      Write(indexing.window, numbers.mutable_offset_dims());
      Write(indexing.collapsed, numbers.mutable_collapsed_slice_dims());
      Write(indexing.indexed, numbers.mutable_start_index_map());
      numbers.set_index_vector_dim(indexing.vector_dimension);
      Write(indexing.operand_batch, numbers.mutable_operand_batching_dims());
      Write(indexing.index_batch, numbers.mutable_start_indices_batching_dims());
      return Write(indexing.sizes, target.mutable_gather_slice_sizes());
    }
    proto::ScatterDimensionNumbers& numbers = *target.mutable_scatter_dimension_numbers();
    Write(indexing.window, numbers.mutable_update_window_dims());
    Write(indexing.collapsed, numbers.mutable_inserted_window_dims());
    Write(indexing.indexed, numbers.mutable_scatter_dims_to_operand_dims());
    numbers.set_index_vector_dim(indexing.vector_dimension);
    Write(indexing.operand_batch, numbers.mutable_input_batching_dims());
    Write(indexing.index_batch, numbers.mutable_scatter_indices_batching_dims());
    target.set_unique_indices(indexing.unique);
  }
  void operator()(const Dot& dot) const {
    proto::DotDimensionNumbers& numbers = *target.mutable_dot_dimension_numbers();
    Write(dot.batch[0], numbers.mutable_lhs_batch_dimensions());
    Write(dot.batch[1], numbers.mutable_rhs_batch_dimensions());
    Write(dot.contracting[0], numbers.mutable_lhs_contracting_dimensions());
    Write(dot.contracting[1], numbers.mutable_rhs_contracting_dimensions());
    WritePrecision(dot.full_precision);
  }
  void operator()(const Convolution& conv) const {
    WriteDimensionNumbers(conv, *target.mutable_convolution_dimension_numbers());
    (*this)(conv.window);
    for (const int64_t d : conv.reversed)
      target.mutable_window()->mutable_dimensions(d)->set_window_reversal(true);
    target.set_feature_group_count(conv.feature_groups);
    target.set_batch_group_count(conv.batch_groups);
    WritePrecision(conv.full_precision);
  }
  void operator()(const NamedOp& op) const {
    target.set_custom_call_target(absl::StrCat(NamedOp::kPrefix, op.name));
    target.set_backend_config(ToJson(op.options));
  }
  void operator()(const Scan& scan) const {
    target.add_dimensions(scan.dimension);
    target.set_num_carries(scan.carries);
    target.set_is_reverse(scan.reversed);
  }
  void operator()(const TopK& top) const {
    target.set_k(top.k);
    target.set_largest(top.largest);
  }
  void operator()(const RandomAlgorithm& algorithm) const {
    target.set_rng_algorithm(static_cast<proto::RandomAlgorithm>(algorithm));
  }
  void operator()(const Triangle& triangle) const {
    if (Is(kCholesky)) return target.mutable_cholesky_options()->set_lower(triangle.lower);
    proto::TriangularSolveOptions& options = *target.mutable_triangular_solve_options();
    options.set_lower(triangle.lower);
    options.set_left_side(triangle.left_side);
    options.set_unit_diagonal(triangle.unit_diagonal);
    using Options = proto::TriangularSolveOptions;
    options.set_transpose_a(triangle.conjugated   ? Options::ADJOINT
                            : triangle.transposed ? Options::TRANSPOSE
                                                  : Options::NO_TRANSPOSE);
  }
  void operator()(const Fft& fft) const {
    target.set_fft_type(static_cast<proto::FftType>(fft.kind));
    Write(fft.lengths, target.mutable_fft_length());
  }
};

}  // namespace

absl::StatusOr<Attributes> ReadAttributes(Opcode opcode, const proto::HloInstructionProto& source) {
  switch (opcode) {
    case kParameter: return Position{source.parameter_number()};
    case kGetTupleElement: return Position{source.tuple_index()};
    case kConstant: return FromProto(source.literal());
    case kSlice: return ReadSlice(source);
    case kPad: return ReadPadding(source.padding_config());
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
    case kSort:
    case kTranspose: return Read(source.dimensions());
    case kDynamicSlice: return Read(source.dynamic_slice_sizes());
    case kGather: return ReadGather(source);
    case kScatter: return ReadScatter(source);
    case kDot: return ReadDot(source);
    case kConvolution: return ReadConvolution(source);
    case kCustomCall: {
      ASSIGN_OR_RETURN(OpOptions options,
                       At("backend_config", ParseOpOptions(source.backend_config())));
      return NamedOp{source.custom_call_target().substr(NamedOp::kPrefix.size()),
                     std::move(options)};
    }
    case kScan:
      if (source.dimensions_size() != 1) return InvalidArgument("scan needs exactly one dimension");
      return Scan{source.dimensions(0), source.num_carries(), source.is_reverse()};
    case kFft: return ReadFft(source);
    case kTopK: return TopK{source.k(), source.largest()};
    case kCholesky: return Triangle{source.cholesky_options().lower()};
    case kTriangularSolve: return ReadTriangle(source.triangular_solve_options());
    case kRngBitGenerator:
      if (!proto::RandomAlgorithm_IsValid(source.rng_algorithm()))
        return InvalidArgument("algorithm number ", static_cast<int>(source.rng_algorithm()),
                               " is unknown");
      return static_cast<RandomAlgorithm>(source.rng_algorithm());
    FUSOR_CASES(ELEMENTWISE)
      if (opcode == kCompare) return ReadComparison(source);
      if (opcode == kReducePrecision)
        return FloatFormat{source.exponent_bits(), source.mantissa_bits()};
      break;
    case kCall:
    case kComplex:
    case kConditional:
    case kCopy:
    case kDynamicUpdateSlice:
    case kImag:
    case kMap:
    case kOptimizationBarrier:
    case kReal:
    case kReshape:
    case kTuple:
    case kWhile:
    // No proto has the rest.
    case kCallback:
    case kConv:
    case kFusion:
    case kMatmul:
    case kMoments:
    case kScatterRuns:
    case kSegmentReduce:
    case kSortPass:
    case kUnfold:
    case kWindowScatter:
    case kWindowSelect: break;
  }
  return std::monostate{};
}

void WriteAttributes(const Attributes& attributes, proto::HloInstructionProto& target) {
  std::visit(Writer{target}, attributes);
}

void WriteDimensionNumbers(const Convolution& conv, proto::ConvolutionDimensionNumbers& numbers) {
  numbers.set_input_batch_dimension(conv.input[0]);
  numbers.set_input_feature_dimension(conv.input[1]);
  Write(absl::MakeSpan(conv.input).subspan(2), numbers.mutable_input_spatial_dimensions());
  numbers.set_kernel_output_feature_dimension(conv.kernel[0]);
  numbers.set_kernel_input_feature_dimension(conv.kernel[1]);
  Write(absl::MakeSpan(conv.kernel).subspan(2), numbers.mutable_kernel_spatial_dimensions());
  numbers.set_output_batch_dimension(conv.output[0]);
  numbers.set_output_feature_dimension(conv.output[1]);
  Write(absl::MakeSpan(conv.output).subspan(2), numbers.mutable_output_spatial_dimensions());
}

}  // namespace fusor
