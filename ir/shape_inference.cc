#include "ir/shape_inference.h"

#include <cstdlib>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

const Shape& OperandShape(const Instruction& op, size_t i) { return op.operand(i)->shape; }

absl::Status ExpectOperand(const Instruction& op, size_t i, const Shape& expected) {
  if (OperandShape(op, i) == expected) return absl::OkStatus();
  return InvalidArgument("operand ", i, " (", op.operand(i)->name, ") must be ", expected, "; got ",
                         OperandShape(op, i));
}

absl::Status ExpectDimensions(const Dims& dimensions, const Shape& shape) {
  if (OtherDimensions(shape.rank(), dimensions).size() + dimensions.size() == shape.dims().size()) {
    return absl::OkStatus();
  }
  return InvalidArgument("{", absl::StrJoin(dimensions, ","), "} must be distinct dimensions of ",
                         shape);
}

absl::Status ExpectOnePerDimension(std::string_view what, size_t count, const Shape& shape) {
  if (count == shape.dims().size()) return absl::OkStatus();
  return InvalidArgument(what, " must have one entry for each dimension of ", shape, "; got ",
                         count);
}

absl::Status ExpectSignature(const Computation& callee, const std::vector<Shape>& parameters,
                             const Shape& result) {
  std::vector<Shape> actual;
  for (const Instruction* parameter : callee.Parameters()) actual.push_back(parameter->shape);
  if (actual == parameters && callee.root()->shape == result) return absl::OkStatus();
  return InvalidArgument("computation ", callee.name(), " must be ", Shape::Tuple(parameters),
                         " -> ", result, "; got ", Shape::Tuple(actual), " -> ",
                         callee.root()->shape);
}

Shape TupleUnlessSingle(std::vector<Shape> shapes) {
  return shapes.size() == 1 ? shapes[0] : Shape::Tuple(std::move(shapes));
}

std::vector<Shape> OperandShapes(const Instruction& op) {
  std::vector<Shape> shapes;
  shapes.reserve(op.operands.size());
  for (const Instruction* operand : op.operands) shapes.push_back(operand->shape);
  return shapes;
}

bool Accepts(OpKind kind, Type type) {
  return kind == OpKind::kAnyTypeMath ||
         (IsFloat(type) && (kind == OpKind::kFloatMath || kind == OpKind::kArithmetic)) ||
         (IsInteger(type) && kind != OpKind::kFloatMath) ||
         (type == Type::kPred && kind == OpKind::kLogic);
}

absl::StatusOr<Shape> InferElementwise(const Instruction& op) {
  const Shape& shape = OperandShape(op, op.Is(kSelect) || op.Is(kClamp) ? 1 : 0);
  if (!Accepts(op.kind(), shape.type())) {
    return InvalidArgument(NameOf(op.opcode), " is not defined on ", NameOf(shape.type()));
  }
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const bool is_condition = op.Is(kSelect) && i == 0;
    const bool is_scalar = (is_condition || op.Is(kClamp)) && OperandShape(op, i).rank() == 0;
    RETURN_IF_ERROR(ExpectOperand(
        op, i, {is_condition ? Type::kPred : shape.type(), is_scalar ? Dims{} : shape.dims()}));
  }
  if (op.Is(kBitcastConvert) && (ByteWidth(op.type()) != ByteWidth(shape.type()) ||
                                 op.type() == Type::kPred || shape.type() == Type::kPred)) {
    return Unimplemented("bitcast-convert from ", shape, " to ", op.shape, " is not supported");
  }
  if (op.Is(kReducePrecision) &&
      (op.get<FloatFormat>().exponent_bits < 1 || op.get<FloatFormat>().mantissa_bits < 0)) {
    return InvalidArgument("exponent_bits must be at least 1 and mantissa_bits at least 0");
  }
  if (op.Is(kConvert) || op.Is(kBitcastConvert)) return shape.WithType(op.type());
  return op.Is(kCompare) || op.Is(kIsFinite) ? shape.WithType(Type::kPred) : shape;
}

// The size of a dimension after padding, or -1 if that is out of range.
int64_t PaddedSize(int64_t size, int64_t low, int64_t high, int64_t spacing) {
  const __int128 spread = size == 0 ? 0 : static_cast<__int128>(size - 1) * spacing + 1;
  for (const __int128 part : {spread, __int128{low}, __int128{high}, __int128{spacing}}) {
    if (part > kMaxElements || part < -kMaxElements) return -1;
  }
  return static_cast<int64_t>(spread) + low + high;
}

absl::StatusOr<Shape> InferPad(const Instruction& op) {
  const Shape& input = OperandShape(op, 0);
  const auto& padding = op.get<Padding>();
  RETURN_IF_ERROR(ExpectOperand(op, 1, {input.type(), {}}));
  RETURN_IF_ERROR(ExpectOnePerDimension("padding", padding.size(), input));
  Dims dims;
  for (int d = 0; d < input.rank(); ++d) {
    const auto [low, high, interior] = padding[d];
    const bool valid = interior >= 0 && interior < kMaxElements;
    dims.push_back(valid ? PaddedSize(input.dim(d), low, high, interior + 1) : -1);
    if (dims[d] < 0) {
      return InvalidArgument("padding ", low, "_", high, "_", interior, " does not fit dimension ",
                             d, " of ", input);
    }
  }
  return Shape(input.type(), dims);
}

absl::StatusOr<Shape> InferSlice(const Instruction& op) {
  const Shape& input = OperandShape(op, 0);
  RETURN_IF_ERROR(ExpectOnePerDimension("slice", op.get<Slice>().size(), input));
  Dims dims;
  for (int d = 0; d < input.rank(); ++d) {
    const auto [start, limit, stride] = op.get<Slice>()[d];
    if (start < 0 || start > limit || limit > input.dim(d) || stride < 1 || stride > kMaxElements) {
      return InvalidArgument("slice [", start, ":", limit, ":", stride, "] does not fit dimension ",
                             d, " of ", input);
    }
    dims.push_back(CeilDiv(limit - start, stride));
  }
  return Shape(input.type(), dims);
}

absl::StatusOr<Shape> InferConcatenate(const Instruction& op) {
  if (op.operands.empty() || op.dimensions().size() != 1) {
    return InvalidArgument("concatenate needs an operand and exactly one dimension");
  }
  const Shape& first = OperandShape(op, 0);
  RETURN_IF_ERROR(ExpectDimensions(op.dimensions(), first));
  const int64_t axis = op.dimensions()[0];
  Dims dims = first.dims();
  int64_t total = 0;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (OperandShape(op, i).rank() == first.rank()) dims[axis] = OperandShape(op, i).dim(axis);
    RETURN_IF_ERROR(ExpectOperand(op, i, {first.type(), dims}));
    total = std::min(total + dims[axis], 2 * kMaxElements);
  }
  dims[axis] = total;
  return Shape(first.type(), dims);
}

absl::StatusOr<Shape> InferMovement(const Instruction& op) {
  if (op.Is(kConcatenate)) return InferConcatenate(op);
  if (op.Is(kPad)) return InferPad(op);
  if (op.Is(kSlice)) return InferSlice(op);
  const Shape& input = OperandShape(op, 0);
  if (op.Is(kReshape)) {
    if (input.count() == op.shape.count()) return Shape(input.type(), op.dims());
    return InvalidArgument("cannot reshape ", input, " to ", op.shape);
  }
  RETURN_IF_ERROR(ExpectDimensions(op.dimensions(), op.Is(kBroadcast) ? op.shape : input));
  if (op.Is(kReverse)) return input;
  RETURN_IF_ERROR(ExpectOnePerDimension("dimensions", op.dimensions().size(), input));
  if (op.Is(kTranspose)) return Shape(input.type(), Pick(input.dims(), op.dimensions()));
  RETURN_IF_ERROR(ExpectOperand(op, 0, {input.type(), Pick(op.dims(), op.dimensions())}));
  return Shape(input.type(), op.dims());
}

// How many windows fit along each dimension.
absl::StatusOr<Dims> CountWindows(const Shape& input, const Window& window) {
  RETURN_IF_ERROR(ExpectOnePerDimension("window", window.size(), input));
  RETURN_IF_ERROR(At("window", Shape(input.type(), SizesOf(window)).Validate()));
  Dims counts;
  for (int d = 0; d < input.rank(); ++d) {
    const WindowDim& w = window[d];
    const bool positive = std::min({w.size, w.stride, w.dilation, w.base_dilation}) >= 1;
    const int64_t padded = PaddedSize(input.dim(d), w.low, w.high, w.base_dilation);
    const int64_t span = PaddedSize(w.size, 0, 0, w.dilation);
    if (!positive || padded < 0 || span < 0 || w.stride > kMaxElements) {
      return InvalidArgument("the window's size, stride and dilations must be positive and its ",
                             "padding must fit, in dimension ", d, " of ", input);
    }
    counts.push_back(padded < span ? 0 : (padded - span) / w.stride + 1);
  }
  return counts;
}

// For reduce and reduce-window, whose operands are n arrays and then their n initial values.
absl::StatusOr<Shape> InferFold(const Instruction& op) {
  const size_t arrays = op.operands.size() / 2;
  if (arrays == 0 || op.operands.size() % 2 != 0) {
    return InvalidArgument("needs arrays and as many initial values; got ", op.operands.size(),
                           " operands");
  }
  const Shape& input = OperandShape(op, 0);
  Dims dims;
  if (op.Is(kReduce)) {
    RETURN_IF_ERROR(ExpectDimensions(op.dimensions(), input));
    dims = Pick(input.dims(), OtherDimensions(input.rank(), op.dimensions()));
  } else {
    ASSIGN_OR_RETURN(dims, CountWindows(input, op.get<Window>()));
  }
  std::vector<Shape> scalars;
  std::vector<Shape> results;
  for (size_t i = 0; i < arrays; ++i) {
    const Type type = op.operand(i)->type();
    RETURN_IF_ERROR(ExpectOperand(op, i, input.WithType(type)));
    RETURN_IF_ERROR(ExpectOperand(op, arrays + i, scalars.emplace_back(type, Dims{})));
    results.emplace_back(type, dims);
  }
  std::vector<Shape> parameters = scalars;
  absl::c_copy(scalars, std::back_inserter(parameters));
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], parameters, TupleUnlessSingle(scalars)));
  return TupleUnlessSingle(results);
}

absl::StatusOr<Shape> InferSelectAndScatter(const Instruction& op) {
  const Shape& input = OperandShape(op, 0);
  const Shape scalar(input.type(), {});
  ASSIGN_OR_RETURN(const Dims windows, CountWindows(input, op.get<Window>()));
  for (const WindowDim& dim : op.get<Window>()) {
    if (dim.dilation != 1 || dim.base_dilation != 1) {
      return InvalidArgument("the window of select-and-scatter cannot be dilated");
    }
  }
  RETURN_IF_ERROR(ExpectOperand(op, 1, {input.type(), windows}));
  RETURN_IF_ERROR(ExpectOperand(op, 2, scalar));
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], {scalar, scalar}, {Type::kPred, {}}));
  RETURN_IF_ERROR(ExpectSignature(*op.callees[1], {scalar, scalar}, scalar));
  return input;
}

absl::StatusOr<Shape> InferBatchNorm(const Instruction& op) {
  const Shape& data = OperandShape(op, 0);
  const int64_t feature = op.get<BatchNorm>().feature_index;
  if (!IsFloat(data.type())) return InvalidArgument("batch norm needs floats; got ", data);
  if (feature < 0 || feature >= data.rank()) {
    return InvalidArgument("feature_index ", feature, " is not a dimension of ", data);
  }
  // Per-channel values have the data's type, or f32 beside 16-bit data.
  const bool widened = op.operand(1)->type() == AccumulatorType(data.type());
  const Shape channels(widened ? op.operand(1)->type() : data.type(), {data.dim(feature)});
  const bool is_gradient = op.Is(kBatchNormGrad) || op.Is(kCudnnBatchNormGrad);
  for (size_t i = 1; i < op.operands.size(); ++i) {
    RETURN_IF_ERROR(ExpectOperand(op, i, is_gradient && i == 4 ? data : channels));
  }
  if (op.Is(kBatchNormInference) || op.Is(kCudnnBatchNormInference)) return data;
  if (op.Is(kCudnnBatchNormTraining)) return Shape::Tuple({data, channels, channels, channels});
  return Shape::Tuple({data, channels, channels});
}

absl::StatusOr<Shape> InferStructure(const Instruction& op) {
  if (op.Is(kTuple)) return Shape::Tuple(OperandShapes(op));
  if (op.Is(kCopy)) return OperandShape(op, 0);
  if (op.Is(kGetTupleElement)) {
    const std::vector<Shape>& elements = OperandShape(op, 0).elements();
    if (op.position() >= 0 && op.position() < std::ssize(elements)) return elements[op.position()];
    return InvalidArgument(OperandShape(op, 0), " has no tuple element ", op.position());
  }
  const Shape& result = op.callees[0]->root()->shape;
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], OperandShapes(op), result));
  return result;
}

absl::StatusOr<Shape> InferWholeResult(const Instruction& op) {
  if (IsElementwise(op.opcode)) return InferElementwise(op);
  if (op.kind() == OpKind::kMovement) return InferMovement(op);
  if (op.kind() == OpKind::kStructure) return InferStructure(op);
  switch (op.opcode) {
    case kParameter: return op.shape;
    case kConstant: return op.get<Literal>().shape();
    case kIota:
      if (op.dimensions().size() != 1) return InvalidArgument("iota needs an iota_dimension");
      RETURN_IF_ERROR(ExpectDimensions(op.dimensions(), op.shape));
      return op.shape;
    case kReduce:
    case kReduceWindow: return InferFold(op);
    case kMoments: {
      const Shape& input = OperandShape(op, 0);
      const Shape sums(input.type(),
                       Pick(input.dims(), OtherDimensions(input.rank(), op.dimensions())));
      return Shape::Tuple({sums, sums});
    }
    case kSelectAndScatter: return InferSelectAndScatter(op);
    case kWindowSelect: {
      ASSIGN_OR_RETURN(const Dims windows, CountWindows(OperandShape(op, 0), op.get<Window>()));
      return Shape(op.type(), windows);
    }
    case kWindowScatter: return op.shape.WithType(op.operand(1)->type());
    case kBatchNormGrad:
    case kBatchNormInference:
    case kBatchNormTraining:
    case kCudnnBatchNormGrad:
    case kCudnnBatchNormInference:
    case kCudnnBatchNormTraining: return InferBatchNorm(op);
    default: return Internal("no shape rule for ", NameOf(op.opcode));
  }
}

}  // namespace

absl::StatusOr<Shape> InferShape(const Instruction& instruction) {
  const OpcodeInfo& info = InfoOf(instruction.opcode);
  if (info.operands != kVariadic && info.operands != std::ssize(instruction.operands)) {
    return InvalidArgument(info.spelling, " takes ", info.operands, " operand(s); got ",
                           instruction.operands.size());
  }
  if (info.callees != std::ssize(instruction.callees)) {
    return InvalidArgument(info.spelling, " calls ", info.callees, " computation(s); got ",
                           instruction.callees.size());
  }
  for (const Instruction* operand : instruction.operands) {
    if (operand->shape.is_tuple() && info.kind != OpKind::kStructure) {
      return InvalidArgument("operand ", operand->name, " must be an array; got ", operand->shape);
    }
  }
  ASSIGN_OR_RETURN(const Shape shape, InferWholeResult(instruction));
  RETURN_IF_ERROR(shape.Validate());
  return instruction.component ? shape.elements()[*instruction.component] : shape;
}

}  // namespace fusor
