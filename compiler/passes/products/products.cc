#include "compiler/passes/products/products.h"

#include "absl/algorithm/container.h"
#include "support/arithmetic.h"

namespace fusor {

namespace {

int64_t LastLongDimension(const Dims& dims) {
  auto last = std::ssize(dims) - 1;
  while (last > 0 && dims[last] == 1) --last;
  return last;
}

// The one array whose elements it reads where they are, or null.
const Instruction* OnlySource(const Instruction& op) {
  if (op.Is(Opcode::kSlice) || op.Is(Opcode::kPad)) return op.operand(0);
  const auto is_array = [](const Instruction* operand) {
    return !operand->Is(Opcode::kBroadcast) && operand->shape.rank() > 0;
  };
  if (!IsElementwise(op.opcode) || absl::c_count_if(op.operands, is_array) != 1) return nullptr;
  return *absl::c_find_if(op.operands, is_array);
}

// The dimension along which neighbours lie side by side in the array that `op` comes from.
int64_t MinorDimension(const Instruction& op, int steps_left = 8) {
  const int64_t last = LastLongDimension(op.dims());
  const bool moves = op.Is(Opcode::kTranspose) || op.Is(Opcode::kReshape);
  const Instruction* source = moves ? op.operand(0) : OnlySource(op);
  if (source == nullptr || source->shape.count() <= 1 || steps_left == 0) return last;
  int64_t minor = MinorDimension(*source, steps_left - 1);
  if (op.Is(Opcode::kTranspose)) minor = InverseOrder(op.dimensions())[minor];
  if (!op.Is(Opcode::kReshape)) return op.dims()[minor] > 1 ? minor : last;
  const Dims strides = RowMajorStrides(op.dims());
  const auto same = absl::c_find(strides, RowMajorStrides(source->dims())[minor]);
  return same != strides.end() ? same - strides.begin() : last;
}

}  // namespace

Type SumType(const Instruction& op) {
  if (!IsFloat(op.type())) return op.type();
  const bool has_f64 = absl::c_linear_search(
      std::array{op.type(), op.operand(0)->type(), op.operand(1)->type()}, Type::kF64);
  return has_f64 ? Type::kF64 : Type::kF32;
}

Type LibraryType(const Instruction& op) {
  return op.operand(0)->type() == op.type() && op.operand(1)->type() == op.type() ? op.type()
                                                                                  : SumType(op);
}

bool NeedsFullPrecision(bool is_requested, double multiplications, const CompileOptions& options) {
  // With fewer, TF32 would lose accuracy and gain nothing.
  constexpr double kWorthTf32 = 1 << 21;
  return is_requested || !options.allow_tf32 || multiplications < kWorthTf32;
}

double Multiplications(const Instruction& op) {
  const auto count = [](const Dims& dims) { return static_cast<double>(Product(dims)); };
  const Dims& right = op.operand(1)->dims();
  if (const auto* dot = std::get_if<Dot>(&op.attributes))
    return count(op.dims()) * count(Pick(right, dot->contracting[1]));
  if (const auto* conv = std::get_if<Convolution>(&op.attributes))
    return count(op.dims()) * count(Pick(right, absl::MakeSpan(conv->kernel).subspan(1)));
  const auto [x, w, y] = op.get<Conv>().InOrder(op.operand(0)->dims(), right, op.dims());
  return count(y) * count({w.begin() + 1, w.end()});
}

bool UsesTf32(const Instruction& product) {
  return product.operand(0)->type() == Type::kF32 &&
         !(product.Is(Opcode::kConv) ? product.get<Conv>().full_precision
                                     : product.get<Dot>().full_precision);
}

bool TakesEpilogue(const Instruction& op) {
  if (op.Is(Opcode::kMatmul)) return op.type() != Type::kF64;
  return op.Is(Opcode::kConv) && op.get<Conv>().result == Conv::Result::kY &&
         op.get<Conv>().is_adaptable;
}

bool IsAlongLastDimension(const Instruction& broadcast) {
  return absl::c_all_of(broadcast.dimensions(), [&](int64_t d) {
    return d == broadcast.shape.rank() - 1 || broadcast.dims()[d] == 1;
  });
}

bool Spreads(const Instruction* op) {
  return op->Is(Opcode::kBroadcast) && op->operand(0)->shape.count() < op->shape.count();
}

bool MultipliesAVector(const Instruction& op) {
  if (!op.Is(Opcode::kReduce) || !op.operand(0)->Is(Opcode::kMultiply)) return false;
  const Arrays& factors = op.operand(0)->operands;
  return absl::c_all_of(factors, [](const Instruction* x) { return x->Is(Opcode::kBroadcast); }) &&
         absl::c_count_if(factors, Spreads) == 1;
}

Instruction* Unwidened(Instruction* op) {
  Instruction* source = op;
  while (source->Is(Opcode::kReshape)) source = source->operand(0);
  const bool widens = source->Is(Opcode::kConvert) && source->type() == Type::kF32 &&
                      IsNarrowFloat(source->operand(0)->type());
  return widens ? source->operand(0) : op;
}

bool IsStoredWhole(const Instruction* op, const Computation& computation,
                   const InstructionMap<std::vector<Instruction*>>& users) {
  return op == computation.root() || absl::c_any_of(users.at(op), [&](const Instruction* user) {
           return user->kind() == OpKind::kProduct || user->Is(Opcode::kFusion) ||
                  user->Is(Opcode::kTuple) ||
                  (user->Is(Opcode::kReshape) && IsStoredWhole(user, computation, users));
         });
}

Matrices::Matrices(const Instruction& dot, int side)
    : array(dot.operand(side)),
      batch(dot.get<Dot>().batch[side]),
      contracted(dot.get<Dot>().contracting[side]),
      free(OtherDimensions(array->shape.rank(), Joined(batch, contracted))) {}

Instruction* Matrices::Arrange(Builder& b, Type type, bool contracted_last) const {
  const Dims& rows = contracted_last ? free : contracted;
  const Dims& columns = contracted_last ? contracted : free;
  return b.Reshape(b.Transpose(b.Convert(array, type), Joined(Joined(batch, rows), columns)),
                   {Size(batch), Size(rows), Size(columns)});
}

bool Matrices::MinorIsContracted() const {
  const int64_t minor = MinorDimension(*array);
  return absl::c_linear_search(
      contracted, absl::c_linear_search(batch, minor) ? LastLongDimension(array->dims()) : minor);
}

int64_t Matrices::Size(const Dims& dimensions) const {
  return Product(Pick(array->dims(), dimensions));
}

}  // namespace fusor
