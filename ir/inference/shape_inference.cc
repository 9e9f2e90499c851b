#include "ir/inference/shape_inference.h"

#include <cstdlib>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "ir/inference/shape_rules.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

constexpr std::array kComplexOpcodes = {
    kAbs,      kAcos,   kAcosh, kAdd,    kAsin,   kAsinh,   kAtan2,  kAtanh, kCompare,
    kConvert,  kCos,    kCosh,  kDivide, kExp,    kExpm1,   kLog,    kLog1p, kLogistic,
    kMultiply, kNegate, kPower, kRsqrt,  kSelect, kSign,    kSin,    kSinh,  kSqrt,
    kSubtract, kTan,    kTanh,  kCbrt,   kClamp,  kMaximum, kMinimum};

bool Accepts(Opcode opcode, Type type) {
  if (IsComplex(type)) return absl::c_linear_search(kComplexOpcodes, opcode);
  const OpKind kind = KindOf(opcode);
  return kind == OpKind::kAnyTypeMath ||
         (IsFloat(type) && (kind == OpKind::kFloatMath || kind == OpKind::kArithmetic)) ||
         (IsInteger(type) && kind != OpKind::kFloatMath) ||
         (type == Type::kPred && kind == OpKind::kLogic);
}

// Between types of different widths, the narrow side has one more dimension.
absl::StatusOr<Shape> InferBitcast(const Shape& input, Type type) {
  const int from = BitWidth(input.type());
  const int to = BitWidth(type);
  Dims dims = input.dims();
  if ((type == Type::kPred) != (input.type() == Type::kPred) || IsComplex(type) ||
      IsComplex(input.type()) || (from < to && (dims.empty() || dims.back() != to / from))) {
    return InvalidArgument("cannot bitcast ", input, " to ", NameOf(type));
  }
  if (from < to) dims.pop_back();
  if (from > to) dims.push_back(from / to);
  return Shape(type, dims);
}

absl::StatusOr<Shape> InferElementwise(const Instruction& op) {
  const Shape& shape = OperandShape(op, op.Is(kSelect) || op.Is(kClamp) ? 1 : 0);
  if (!Accepts(op.opcode, shape.type())) {
    return InvalidArgument(NameOf(op.opcode), " is not defined on ", NameOf(shape.type()));
  }
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const bool is_condition = op.Is(kSelect) && i == 0;
    const bool is_scalar = (is_condition || op.Is(kClamp)) && OperandShape(op, i).rank() == 0;
    RETURN_IF_ERROR(ExpectOperand(
        op, i, {is_condition ? Type::kPred : shape.type(), is_scalar ? Dims{} : shape.dims()}));
  }
  if (op.Is(kReducePrecision) &&
      (op.get<FloatFormat>().exponent_bits < 1 || op.get<FloatFormat>().mantissa_bits < 0)) {
    return InvalidArgument("exponent_bits must be at least 1 and mantissa_bits at least 0");
  }
  if (op.Is(kBitcastConvert)) return InferBitcast(shape, op.type());
  if (op.Is(kConvert)) return shape.WithType(op.type());
  if (op.Is(kAbs)) return shape.WithType(PartType(shape.type()));
  return op.Is(kCompare) || op.Is(kIsFinite) ? shape.WithType(Type::kPred) : shape;
}

absl::StatusOr<Shape> InferComplex(const Instruction& op) {
  const Shape& part = OperandShape(op, 0);
  if (PartType(ComplexType(part.type())) != part.type())
    return InvalidArgument("the parts of a complex number are f32 or f64; got ", part);
  RETURN_IF_ERROR(ExpectOperand(op, 1, part));
  return part.WithType(ComplexType(part.type()));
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
  if (op.Is(kUnfold)) {
    ASSIGN_OR_RETURN(const Dims windows, CountWindows(input, op.get<Window>()));
    return Shape(input.type(), Joined(windows, SizesOf(op.get<Window>())));
  }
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
  ASSIGN_OR_RETURN(const std::vector<Shape> scalars, ExpectParallelArrays(op, arrays));
  std::vector<Shape> results;
  for (size_t i = 0; i < arrays; ++i) {
    RETURN_IF_ERROR(ExpectOperand(op, arrays + i, scalars[i]));
    results.emplace_back(scalars[i].type(), dims);
  }
  RETURN_IF_ERROR(
      ExpectSignature(*op.callees[0], Joined(scalars, scalars), TupleUnlessSingle(scalars)));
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
  const bool is_gradient = op.Is(kBatchNormGrad);
  for (size_t i = 1; i < op.operands.size(); ++i) {
    RETURN_IF_ERROR(ExpectOperand(op, i, is_gradient && i == 4 ? data : channels));
  }
  if (op.Is(kBatchNormInference)) return data;
  return Shape::Tuple({data, channels, channels});
}

absl::StatusOr<Shape> InferStructure(const Instruction& op) {
  if (op.Is(kTuple)) return Shape::Tuple(OperandShapes(op));
  if (op.Is(kCopy) || op.Is(kOptimizationBarrier)) return OperandShape(op, 0);
  if (op.Is(kGetTupleElement)) {
    const std::vector<Shape>& elements = OperandShape(op, 0).elements();
    if (op.position() >= 0 && op.position() < std::ssize(elements)) return elements[op.position()];
    return InvalidArgument(OperandShape(op, 0), " has no tuple element ", op.position());
  }
  const Shape& result = op.callees[0]->root()->shape;
  RETURN_IF_ERROR(ExpectSignature(*op.callees[0], OperandShapes(op), result));
  return result;
}

absl::StatusOr<Shape> InferRandomBits(const Instruction& op) {
  const Shape& state = OperandShape(op, 0);
  const bool may_be_long = op.get<RandomAlgorithm>() != RandomAlgorithm::kThreeFry;
  RETURN_IF_ERROR(ExpectOperand(op, 0, {Type::kU64, {may_be_long && state.count() == 3 ? 3 : 2}}));
  const std::vector<Shape>& results = op.shape.elements();
  if (results.size() != 2 || !IsInteger(results[1].type())) {
    return InvalidArgument("the result must be a state and an array of integers; got ", op.shape);
  }
  return Shape::Tuple({state, results[1]});
}

absl::StatusOr<Shape> InferWholeResult(const Instruction& op) {
  switch (op.opcode) {
    FUSOR_CASES(ELEMENTWISE) return InferElementwise(op);
    case kBroadcast:
    case kConcatenate:
    case kPad:
    case kReshape:
    case kReverse:
    case kSlice:
    case kTranspose:
    case kUnfold: return InferMovement(op);
    case kCall:
    case kCopy:
    case kFusion:
    case kGetTupleElement:
    case kOptimizationBarrier:
    case kTuple: return InferStructure(op);
    case kComplex: return InferComplex(op);
    case kImag:
    case kReal: return OperandShape(op, 0).WithType(PartType(op.operand(0)->type()));
    case kFft: return InferFft(op);
    case kCallback:
    case kConv:
    case kCustomCall:
    case kParameter: return op.shape;
    case kCholesky:
    case kTriangularSolve: return InferTriangular(op);
    case kConditional: return InferConditional(op);
    case kConvolution: return InferConvolution(op);
    case kMatmul:
    case kDot: return InferDot(op);
    case kDynamicSlice: return InferDynamicSlice(op);
    case kDynamicUpdateSlice: return InferDynamicUpdateSlice(op);
    case kGather: return InferGather(op);
    case kMap: return InferMap(op);
    case kRngBitGenerator: return InferRandomBits(op);
    case kScan: return InferScan(op);
    case kScatter: return InferScatter(op);
    case kScatterRuns: return OperandShape(op, op.component.value_or(0));
    case kSegmentReduce: {
      Dims dims = op.operand(0)->dims();
      dims[0] = op.operand(1)->shape.count();
      return Shape(AccumulatorType(op.operand(0)->type()), dims);
    }
    case kSort: return InferSort(op);
    case kSortPass: return TupleUnlessSingle(OperandShapes(op));
    case kTopK: return InferTopK(op);
    case kWhile: return InferWhile(op);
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
    case kBatchNormTraining: return InferBatchNorm(op);
  }
  __builtin_unreachable();
}

}  // namespace

absl::StatusOr<Shape> InferShape(const Instruction& instruction) {
  const OpcodeInfo& info = InfoOf(instruction.opcode);
  if (info.operands != kVariadic && info.operands != std::ssize(instruction.operands)) {
    return InvalidArgument(info.spelling, " takes ", info.operands, " operand(s); got ",
                           instruction.operands.size());
  }
  if (info.callees != kVariadic && info.callees != std::ssize(instruction.callees)) {
    return InvalidArgument(info.spelling, " calls ", info.callees, " computation(s); got ",
                           instruction.callees.size());
  }
  for (const Instruction* operand : instruction.operands) {
    if (operand->shape.is_tuple() && info.kind != OpKind::kStructure &&
        info.kind != OpKind::kControlFlow) {
      return InvalidArgument("operand ", operand->name, " must be an array; got ", operand->shape);
    }
  }
  ASSIGN_OR_RETURN(const Shape shape, InferWholeResult(instruction));
  RETURN_IF_ERROR(shape.Validate());
  return instruction.component && shape.is_tuple() ? shape.elements()[*instruction.component]
                                                   : shape;
}

}  // namespace fusor
