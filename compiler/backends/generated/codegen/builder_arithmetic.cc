// KernelBuilder: constants, arithmetic, conversions and lanes.

#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "compiler/backends/generated/codegen/builder_state.h"

namespace fusor {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using enum Opcode;

int WidestLanes(const Values& values) {
  int lanes = 1;
  for (const Value& value : values) lanes = std::max(lanes, value.lanes);
  return lanes;
}

template <typename Op>
constexpr llvm::StringRef kName = Op::getOperationName();

// The operation for floats, signed integers, and unsigned integers.
std::array<llvm::StringRef, 3> OperationsFor(Opcode opcode) {
  using namespace arith;  // NOLINT(google-build-using-namespace)
  static const auto* const kOperations = new std::map<Opcode, std::array<llvm::StringRef, 3>>{
      {kAdd, {kName<AddFOp>, kName<AddIOp>, kName<AddIOp>}},
      {kSubtract, {kName<SubFOp>, kName<SubIOp>, kName<SubIOp>}},
      {kMultiply, {kName<MulFOp>, kName<MulIOp>, kName<MulIOp>}},
      {kDivide, {kName<DivFOp>, kName<DivSIOp>, kName<DivUIOp>}},
      {kRemainder, {kName<RemFOp>, kName<RemSIOp>, kName<RemUIOp>}},
      {kMaximum, {kName<MaximumFOp>, kName<MaxSIOp>, kName<MaxUIOp>}},
      {kMinimum, {kName<MinimumFOp>, kName<MinSIOp>, kName<MinUIOp>}},
      {kAnd, {"", kName<AndIOp>, kName<AndIOp>}},
      {kOr, {"", kName<OrIOp>, kName<OrIOp>}},
      {kXor, {"", kName<XOrIOp>, kName<XOrIOp>}},
      {kShiftLeft, {"", kName<ShLIOp>, kName<ShLIOp>}},
      {kShiftRightArithmetic, {"", kName<ShRSIOp>, kName<ShRSIOp>}},
      {kShiftRightLogical, {"", kName<ShRUIOp>, kName<ShRUIOp>}},
  };
  return kOperations->at(opcode);
}

}  // namespace

Value KernelBuilder::Constant(Type type, Scalar value) {
  const mlir::Type ir_type = state_->TypeOf(type);
  mlir::TypedAttr attribute;
  if (IsFloat(type)) {
    attribute = state_->builder.getFloatAttr(ir_type, value.real);
  } else {
    const llvm::APInt bits = llvm::APInt(64, value.integer).trunc(ir_type.getIntOrFloatBitWidth());
    attribute = state_->builder.getIntegerAttr(ir_type, bits);
  }
  return {state_->Create<arith::ConstantOp>(attribute), type};
}

Value KernelBuilder::Number(Type type, double value) {
  return IsFloat(type) ? Constant(type, Scalar::Real(value))
                       : Integer(type, static_cast<int64_t>(value));
}

Value KernelBuilder::Binary(Opcode opcode, Value a, Value b) {
  a = Splat(a, b.lanes);
  b = Splat(b, a.lanes);
  const mlir::OperationState operation(a.ir.getLoc(),
                                       OperationsFor(opcode)[IsFloat(a.type)    ? 0
                                                             : IsSigned(a.type) ? 1
                                                                                : 2],
                                       {a.ir, b.ir}, a.ir.getType());
  return {state_->builder.create(operation)->getResult(0), a.type, a.lanes};
}

Value KernelBuilder::Accumulate(Value sum, Value term) {
  auto product = term.ir.getDefiningOp<arith::MulFOp>();
  if (!product) return Add(sum, term);
  return MultiplyAdd({product.getLhs(), term.type, term.lanes},
                     {product.getRhs(), term.type, term.lanes}, sum);
}

Value KernelBuilder::MultiplyHigh(Value a, Value b) {
  a = Splat(a, b.lanes);
  b = Splat(b, a.lanes);
  return {IsSigned(a.type) ? state_->Create<arith::MulSIExtendedOp>(a.ir, b.ir).getHigh()
                           : state_->Create<arith::MulUIExtendedOp>(a.ir, b.ir).getHigh(),
          a.type, a.lanes};
}

Value KernelBuilder::Negate(Value x) {
  if (!IsFloat(x.type)) return Sub(Integer(x.type, 0), x);
  return {state_->Create<arith::NegFOp>(x.ir), x.type, x.lanes};
}

Value KernelBuilder::Compare(Direction direction, Value a, Value b) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  constexpr std::array kFloat = {F::OEQ, F::UNE, F::OGE, F::OGT, F::OLE, F::OLT};
  constexpr std::array kSigned = {I::eq, I::ne, I::sge, I::sgt, I::sle, I::slt};
  constexpr std::array kUnsigned = {I::eq, I::ne, I::uge, I::ugt, I::ule, I::ult};
  a = Splat(a, b.lanes);
  b = Splat(b, a.lanes);
  const int row = static_cast<int>(direction);
  if (IsFloat(a.type))
    return {state_->Create<arith::CmpFOp>(kFloat[row], a.ir, b.ir), Type::kPred, a.lanes};
  return {state_->Create<arith::CmpIOp>((IsSigned(a.type) ? kSigned : kUnsigned)[row], a.ir, b.ir),
          Type::kPred, a.lanes};
}

Value KernelBuilder::Select(Value condition, Value a, Value b) {
  const int lanes = WidestLanes({condition, a, b});
  return {state_->Create<arith::SelectOp>(condition.ir, Splat(a, lanes).ir, Splat(b, lanes).ir),
          a.type, lanes};
}

Value KernelBuilder::Convert(Value x, Type type) {
  if (x.type == type) return x;
  if (type == Type::kPred) return Compare(Direction::kNe, x, Number(x.type, 0));
  const bool needs_f32_between =
      (IsNarrowFloat(x.type) && type != Type::kF32) || (IsNarrowFloat(type) && !IsFloat(x.type));
  if (needs_f32_between) return Convert(Convert(x, Type::kF32), type);
  if (IsFloat(x.type) && !IsFloat(type)) {
    return Intrinsic(IsSigned(type) ? "llvm.fptosi.sat" : "llvm.fptoui.sat", type, {x});
  }
  const mlir::Type target = state_->TypeOf(type, x.lanes);
  const auto cast = [&](llvm::StringRef name) -> Value {
    return {state_->builder.create(mlir::OperationState(x.ir.getLoc(), name, x.ir, target))
                ->getResult(0),
            type, x.lanes};
  };
  const bool narrows = ByteWidth(type) < ByteWidth(x.type);
  if (target == x.ir.getType()) return {x.ir, type, x.lanes};
  if (IsFloat(x.type)) return cast(narrows ? kName<arith::TruncFOp> : kName<arith::ExtFOp>);
  if (IsFloat(type))
    return cast(IsSigned(x.type) ? kName<arith::SIToFPOp> : kName<arith::UIToFPOp>);
  return cast(narrows            ? kName<arith::TruncIOp>
              : IsSigned(x.type) ? kName<arith::ExtSIOp>
                                 : kName<arith::ExtUIOp>);
}

Value KernelBuilder::Bitcast(Value x, Type type) {
  const int lanes = x.lanes * ByteWidth(x.type) / ByteWidth(type);
  const mlir::Type target = state_->TypeOf(type, lanes);
  if (target == x.ir.getType()) return {x.ir, type, lanes};
  return {state_->Create<LLVM::BitcastOp>(target, x.ir), type, lanes};
}

Value KernelBuilder::Intrinsic(std::string_view name, Type result, const Values& arguments) {
  const int lanes = WidestLanes(arguments);
  const auto operands = llvm::map_to_vector(arguments, [&](const Value& x) {
    return x.type == Type::kPred ? x.ir : Splat(x, lanes).ir;  // A pred is a flag.
  });
  auto call = state_->Create<LLVM::CallIntrinsicOp>(state_->TypeOf(result, lanes),
                                                    state_->builder.getStringAttr(name), operands);
  return {call.getResult(0), result, lanes};
}

Value KernelBuilder::ForEachLane(const Primitive& primitive, const Values& arguments) {
  Values results;
  for (int lane = 0; lane < WidestLanes(arguments); ++lane) {
    const auto operands = llvm::map_to_vector(
        arguments, [&](const Value& x) { return Lanes(x, lane % x.lanes, 1).ir; });
    results.push_back(
        {state_->Call(primitive, operands[0].getType(), operands), arguments[0].type});
  }
  return Concatenate(results);
}

Value KernelBuilder::Splat(Value x, int lanes) {
  if (x.lanes >= lanes) return x;
  const mlir::Value empty = state_->Create<LLVM::PoisonOp>(state_->TypeOf(x.type, lanes));
  const mlir::Value first =
      state_->Create<LLVM::InsertElementOp>(empty, x.ir, Integer(Type::kS32, 0).ir);
  return {state_->Create<LLVM::ShuffleVectorOp>(first, empty, std::vector<int32_t>(lanes, 0)),
          x.type, lanes};
}

Value KernelBuilder::Lanes(Value x, int first, int count) {
  if (count == x.lanes) return x;
  if (count == 1)
    return {state_->Create<LLVM::ExtractElementOp>(x.ir, Integer(Type::kS32, first).ir), x.type};
  std::vector<int32_t> picked(count);
  std::iota(picked.begin(), picked.end(), first);
  return {state_->Create<LLVM::ShuffleVectorOp>(x.ir, x.ir, picked), x.type, count};
}

Value KernelBuilder::Concatenate(const Values& parts) {
  if (parts.size() == 1) return parts[0];
  Value whole{{}, parts[0].type, 0};
  for (const Value& part : parts) whole.lanes += part.lanes;
  whole.ir = state_->Create<LLVM::PoisonOp>(state_->TypeOf(whole.type, whole.lanes));
  int next = 0;
  for (const Value& part : parts) {
    for (int lane = 0; lane < part.lanes; ++lane) {
      const Value element = Lanes(part, lane, 1);
      whole.ir = state_->Create<LLVM::InsertElementOp>(whole.ir, element.ir,
                                                       Integer(Type::kS32, next++).ir);
    }
  }
  return whole;
}

}  // namespace fusor
