// The shapes of products, convolutions, factorizations and Fourier transforms.
#include "ir/inference/shape_rules.h"

namespace fusor {
namespace {

// The result's type is the instruction's to choose, within the operands' family.
absl::Status ExpectProductTypes(const Instruction& op) {
  for (const Instruction* operand : op.operands) {
    if (IsComplex(operand->type()) && !IsComplex(op.type()))
      return InvalidArgument("a product of complex numbers cannot be ", NameOf(op.type()));
    if (IsFloat(operand->type()) && !IsInexact(op.type()))
      return InvalidArgument("a product of floats cannot be ", NameOf(op.type()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Shape> InferDot(const Instruction& op) {
  RETURN_IF_ERROR(ExpectProductTypes(op));
  const auto& dot = op.get<Dot>();
  std::array<Dims, 2> batch;
  std::array<Dims, 2> contracted;
  Dims free;
  for (const int side : {0, 1}) {
    const Shape& shape = OperandShape(op, side);
    const Dims paired = Joined(dot.batch[side], dot.contracting[side]);
    RETURN_IF_ERROR(ExpectDimensions(paired, shape));
    batch[side] = Pick(shape.dims(), dot.batch[side]);
    contracted[side] = Pick(shape.dims(), dot.contracting[side]);
    free = Joined(free, Pick(shape.dims(), OtherDimensions(shape.rank(), paired)));
  }
  if (batch[0] != batch[1] || contracted[0] != contracted[1]) {
    return InvalidArgument("the ", batch[0] != batch[1] ? "batch" : "contracting",
                           " dimensions of ", OperandShape(op, 0), " and ", OperandShape(op, 1),
                           " differ");
  }
  return Shape(op.type(), Joined(batch[0], free));
}

absl::StatusOr<Shape> InferConvolution(const Instruction& op) {
  RETURN_IF_ERROR(ExpectProductTypes(op));
  const auto& conv = op.get<Convolution>();
  const Shape& input = OperandShape(op, 0);
  const Shape& kernel = OperandShape(op, 1);
  if (input.rank() != std::ssize(conv.window) + 2 || kernel.rank() != input.rank()) {
    return InvalidArgument("a window of ", conv.window.size(), " dimension(s) does not fit ", input,
                           " and ", kernel);
  }
  for (const Dims* order : {&conv.input, &conv.kernel, &conv.output}) {
    RETURN_IF_ERROR(ExpectOnePerDimension("dim_labels", order->size(), input));
    RETURN_IF_ERROR(ExpectDimensions(*order, input));
  }
  const Dims x = Pick(input.dims(), conv.input);
  const Dims w = Pick(kernel.dims(), conv.kernel);
  const int64_t features = conv.feature_groups;
  const int64_t batches = conv.batch_groups;
  if (std::min(features, batches) != 1 || x[1] % features != 0 || x[1] / features != w[1] ||
      x[0] % batches != 0 || w[0] % (features * batches) != 0) {
    return InvalidArgument("an input with batch ", x[0], " and ", x[1],
                           " features does not fit a kernel from ", w[1], " to ", w[0],
                           " features, with feature_group_count=", features,
                           " and batch_group_count=", batches);
  }
  if (SizesOf(conv.window) != Dims(w.begin() + 2, w.end()))
    return InvalidArgument("the window's size is not that of the kernel, ", kernel);
  ASSIGN_OR_RETURN(const Dims windows,
                   CountWindows({input.type(), {x.begin() + 2, x.end()}}, conv.window));
  const Dims y = Joined({x[0] / batches, w[0]}, windows);
  Dims dims(y.size());
  for (size_t i = 0; i < y.size(); ++i) dims[conv.output[i]] = y[i];
  return Shape(op.type(), dims);
}

absl::StatusOr<Shape> InferTriangular(const Instruction& op) {
  const Shape& matrix = OperandShape(op, 0);
  const int last = matrix.rank() - 1;
  if (!IsInexact(matrix.type()) || last < 1 || matrix.dim(last) != matrix.dim(last - 1)) {
    return InvalidArgument("needs square matrices of floats; got ", matrix);
  }
  if (op.Is(Opcode::kCholesky)) return matrix;
  Dims dims = matrix.dims();
  const int free = op.get<Triangle>().left_side ? last : last - 1;
  if (OperandShape(op, 1).rank() == matrix.rank()) dims[free] = OperandShape(op, 1).dim(free);
  RETURN_IF_ERROR(ExpectOperand(op, 1, {matrix.type(), dims}));
  return OperandShape(op, 1);
}

absl::StatusOr<Shape> InferFft(const Instruction& op) {
  using enum Fft::Kind;
  const auto& [kind, lengths] = op.get<Fft>();
  const Shape& input = OperandShape(op, 0);
  if (lengths.empty() || std::ssize(lengths) > input.rank())
    return InvalidArgument("fft_length needs from 1 to ", input.rank(), " entries for ", input);
  const Type complex = ComplexType(PartType(input.type()));
  Shape signal(kind == kFromReal || kind == kToReal ? PartType(complex) : complex,
               Joined({input.dims().begin(), input.dims().end() - std::ssize(lengths)}, lengths));
  RETURN_IF_ERROR(At("fft_length", signal.Validate()));
  Dims kept = signal.dims();
  if (signal.type() != complex && kept.back() > 0) kept.back() = kept.back() / 2 + 1;
  Shape spectrum(complex, kept);
  if (op.get<Fft>().is_inverse()) std::swap(signal, spectrum);
  RETURN_IF_ERROR(ExpectOperand(op, 0, signal));
  return spectrum;
}

}  // namespace fusor
