#include "compiler/backends/cublas/scaled_products.h"

#include "compiler/backends/library_plan.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/products/products.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/libraries/cublas/config.pb.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

// Every side must be a multiple of it.
constexpr int64_t kAlignment = 16;

// The array of one element that it repeats, or null.
Instruction* ScalarBehind(Instruction* op) {
  while (op->shape.count() != 1 && (op->Is(kBroadcast) || op->Is(kReshape) || op->Is(kConvert)))
    op = op->operand(0);
  return op->shape.count() == 1 && IsFloat(op->type()) ? op : nullptr;
}

// An operand of a dot, traced back to its 8-bit floats.
struct Quantized {
  static std::optional<Quantized> Of(Instruction* operand) {
    Quantized found = {operand};
    for (Instruction*& op = found.values;
         op->type() != Type::kF8E4M3FN && op->type() != Type::kF8E5M2;) {
      if (op->type() != Type::kF32 && !IsNarrowFloat(op->type())) return std::nullopt;
      size_t next = 0;
      if ((op->Is(kMultiply) || op->Is(kDivide)) && found.scale == nullptr) {
        found.divides = op->Is(kDivide);
        next = found.divides || ScalarBehind(op->operand(1)) != nullptr ? 0 : 1;
        found.scale = ScalarBehind(op->operand(1 - next));
        if (found.scale == nullptr) return std::nullopt;
      } else if (op->Is(kReshape) || op->Is(kTranspose)) {
        found.moves.insert(found.moves.begin(), op);
      } else if (!op->Is(kConvert)) {
        return std::nullopt;
      }
      op = op->operand(next);
    }
    return found;
  }

  // As bytes, [free, contracted], which is the only arrangement that has a kernel.
  Instruction* Bytes(Builder& b, Matrices matrices) const {
    matrices.array = b.Bitcast(values, Type::kU8);
    for (const Instruction* move : moves) {
      matrices.array = move->Is(kReshape) ? b.Reshape(matrices.array, move->dims())
                                          : b.Transpose(matrices.array, move->dimensions());
    }
    Instruction* bytes = matrices.Arrange(b, Type::kU8, /*contracted_last=*/true);
    const auto extra = [&](int d) {
      return PaddingDim{0, RoundUp(bytes->dims()[d], kAlignment) - bytes->dims()[d]};
    };
    return b.Pad(bytes, {{}, extra(1), extra(2)});
  }

  Instruction* Factor(Builder& b) const {
    Instruction* one = b.Splat({Type::kF32, {}}, 1);
    if (scale == nullptr) return one;
    Instruction* factor = b.Reshape(b.Convert(scale, Type::kF32), {});
    return divides ? b.Div(one, factor) : factor;
  }

  Instruction* values;
  Arrays moves;
  Instruction* scale = nullptr;
  bool divides = false;
};

// Gives the dot's result as `type`.
Instruction* Claim(const Instruction& dot, Type type, Builder& b) {
  const std::array sides = {Matrices(dot, 0), Matrices(dot, 1)};
  const std::array found = {Quantized::Of(dot.operand(0)), Quantized::Of(dot.operand(1))};
  if (!found[0] || !found[1] || !sides[0].batch.empty() ||
      (type != Type::kF32 && !IsNarrowFloat(type)) ||
      Multiplications(dot) < kFewestLibraryMultiplications)
    return nullptr;
  const std::array types = {found[0]->values->type(), found[1]->values->type()};
  if (types[0] == Type::kF8E5M2 && types[1] == Type::kF8E5M2) return nullptr;

  const Arrays operands = {found[0]->Bytes(b, sides[0]), found[1]->Bytes(b, sides[1]),
                           found[0]->Factor(b), found[1]->Factor(b)};
  proto::CublasMatmul config;
  config.set_operand_type(ToProto(types[0]));
  config.set_right_type(ToProto(types[1]));
  config.set_result_type(ToProto(type));
  config.set_batch(1);
  config.set_rows(operands[0]->dims()[1]);
  config.set_columns(operands[1]->dims()[1]);
  config.set_depth(operands[0]->dims()[2]);
  config.set_right_transposed(true);
  config.set_full_precision(dot.get<Dot>().full_precision);
  const auto meaning = [&](Builder& body, const Arrays& in) {
    Instruction* sums =
        body.Emit({kDot,
                   {Type::kF32, {}},
                   {body.Bitcast(in[0], types[0]), body.Bitcast(in[1], types[1])},
                   Dot{.batch = {Dims{0}, Dims{0}}, .contracting = {Dims{2}, Dims{2}}}});
    return body.Convert(body.Mul(sums, body.Broadcast(body.Mul(in[2], in[3]), sums->dims(), {})),
                        type);
  };
  Instruction* result =
      EmitLibraryCall(b, {"cublas", config.SerializeAsString(), "cublas matmul of 8-bit floats"},
                      dot.name, operands, meaning);
  for (const int side : {0, 1})
    result = b.SliceAlong(result, 1 + side, {0, sides[side].Size(sides[side].free)});
  return b.Reshape(result, dot.dims());
}

}  // namespace

absl::StatusOr<bool> ClaimScaledProducts(Module& module) {
  // The library rounds a result that is only wanted rounded.
  InstructionSet rounded;
  for (const Computation* computation : module.ScheduledComputations()) {
    for (const auto& [op, users] : UsersOf(*computation)) {
      if (op->Is(kDot) && op->type() == Type::kF32 && op != computation->root() &&
          users.size() == 1 && users[0]->Is(kConvert) && IsNarrowFloat(users[0]->type()))
        rounded.insert(op);
    }
  }
  return RewriteScheduled(module, [&](Instruction& op, Builder& b) -> Instruction* {
    if (op.Is(kConvert) && rounded.contains(op.operand(0)))
      return Claim(*op.operand(0), op.type(), b);
    return op.Is(kDot) && !rounded.contains(&op) ? Claim(op, op.type(), b) : nullptr;
  });
}

}  // namespace fusor
