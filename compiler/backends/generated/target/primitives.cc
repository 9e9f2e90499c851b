#include "compiler/backends/generated/target/primitives.h"

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/Module.h"

namespace fusor {
namespace {

// A skipped access goes to a spare slot of zeros, which keeps the code free of branches.
llvm::Value* ExpandAccess(const PrimitiveCall& call, const GlobalAccess& access) {
  llvm::IRBuilder<>& b = call.builder;
  const bool is_load = access.is_load;
  llvm::Type* type = is_load ? call.result : call.arguments[1]->getType();
  const llvm::Align alignment(type->getPrimitiveSizeInBits() / 8);
  llvm::Value* address = call.arguments[0];
  if (access.is_guarded) {
    llvm::Type* slot_type = llvm::FixedVectorType::get(b.getInt32Ty(), 4);
    llvm::GlobalVariable* spare = b.GetInsertBlock()->getModule()->getOrInsertGlobal(
        is_load ? "zeros" : "discarded", slot_type);
    spare->setInitializer(llvm::Constant::getNullValue(slot_type));
    spare->setLinkage(llvm::GlobalValue::InternalLinkage);
    spare->setAlignment(llvm::Align(16));
    address = b.CreateSelect(call.arguments.back(), address, spare);
  }
  if (is_load) return b.CreateAlignedLoad(type, address, alignment);
  return b.CreateAlignedStore(call.arguments[1], address, alignment);
}

llvm::Value* ComparePairs(const PrimitiveCall& call, PairComparison pairs) {
  using llvm::CmpInst;
  // By Direction.
  constexpr std::array kPredicates = {CmpInst::FCMP_OEQ, CmpInst::FCMP_UNE, CmpInst::FCMP_OGE,
                                      CmpInst::FCMP_OGT, CmpInst::FCMP_OLE, CmpInst::FCMP_OLT};
  llvm::IRBuilder<>& b = call.builder;
  llvm::Type* pair =
      llvm::FixedVectorType::get(pairs.type == Type::kF16 ? b.getHalfTy() : b.getBFloatTy(), 2);
  llvm::Value* x = b.CreateBitCast(call.arguments[0], pair);
  llvm::Value* holds = b.CreateFCmp(kPredicates[static_cast<int>(pairs.direction)], x,
                                    b.CreateBitCast(call.arguments[1], pair));
  return b.CreateBitCast(b.CreateSExt(holds, llvm::FixedVectorType::get(b.getInt16Ty(), 2)),
                         call.result);
}

// As the GPU does, by a reciprocal of 24 bits, so that 33 / 33 is not 1 here either. In f64, which
// has the range for any reciprocal.
llvm::Value* DivideApproximately(const PrimitiveCall& call) {
  llvm::IRBuilder<>& b = call.builder;
  llvm::Type* wide = b.getDoubleTy();
  llvm::Value* exact =
      b.CreateFDiv(llvm::ConstantFP::get(wide, 1), b.CreateFPExt(call.arguments[1], wide));
  llvm::Value* bits = b.CreateAnd(b.CreateBitCast(exact, b.getInt64Ty()), ~uint64_t{0} << 29);
  return b.CreateFPTrunc(
      b.CreateFMul(b.CreateFPExt(call.arguments[0], wide), b.CreateBitCast(bits, wide)),
      call.result);
}

llvm::Value* CallMath(const PrimitiveCall& call, const std::string& function) {
  const llvm::SmallVector<llvm::Type*> parameters(call.arguments.size(), call.result);
  llvm::Module& module = *call.builder.GetInsertBlock()->getModule();
  return call.builder.CreateCall(
      module.getOrInsertFunction(function, llvm::FunctionType::get(call.result, parameters, false)),
      call.arguments);
}

llvm::Value* ExpandApproximation(const PrimitiveCall& call, Approximation op,
                                 std::string_view math_prefix) {
  llvm::IRBuilder<>& b = call.builder;
  const auto root = [&] {
    return b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, call.arguments[0]);
  };
  const auto inverse = [&](llvm::Value* x) {
    return b.CreateFDiv(llvm::ConstantFP::get(call.result, 1), x);
  };
  switch (op) {
    case Approximation::kDivide: return DivideApproximately(call);
    case Approximation::kExp2: return CallMath(call, absl::StrCat(math_prefix, "exp2f"));
    case Approximation::kSqrt:
    case Approximation::kNormalSqrt: return root();
    case Approximation::kNormalRsqrt: return inverse(root());
    case Approximation::kNormalInverse: return inverse(call.arguments[0]);
  }
  __builtin_unreachable();
}

// The host device has a function for it, which takes an array for the results and their number
// first. The array starts with the sums that they replace.
llvm::Value* CallEmulator(const PrimitiveCall& call, TensorOp op) {
  using enum TensorOp::Kind;
  llvm::IRBuilder<>& b = call.builder;
  llvm::Function& function = *b.GetInsertBlock()->getParent();
  const auto sums =
      llvm::ArrayRef(call.arguments).take_back(op.kind == kLoadMatrices ? 0 : op.results);
  llvm::SmallVector<llvm::Value*> arguments(llvm::ArrayRef(call.arguments).drop_back(sums.size()));
  if (op.results > 0) {
    llvm::Value* results =
        llvm::IRBuilder<>(&*function.getEntryBlock().begin()).CreateAlloca(call.result);
    for (const auto [i, sum] : llvm::enumerate(sums))
      b.CreateStore(sum, b.CreateStructGEP(call.result, results, i));
    arguments.insert(arguments.begin(), {results, b.getInt32(op.results)});
  }
  // The emulated products end at once, and its memory needs no fences.
  if (!llvm::is_contained({kBeginProducts, kCommitProducts, kWaitForProducts, kPublishShared},
                          op.kind)) {
    const auto types = llvm::map_to_vector(arguments, [](llvm::Value* x) { return x->getType(); });
    b.CreateCall(function.getParent()->getOrInsertFunction(
                     "emulated." + NameOf(TensorOp{op.kind}),
                     llvm::FunctionType::get(b.getVoidTy(), types, false)),
                 arguments);
  }
  return op.results > 0 ? static_cast<llvm::Value*>(b.CreateLoad(call.result, arguments[0]))
                        : b.getTrue();
}

}  // namespace

void ExpandPrimitives(llvm::Module& module, const Primitives& primitives,
                      absl::FunctionRef<llvm::Value*(const PrimitiveCall&)> expand) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    const auto known = primitives.find(std::string_view(function.getName()));
    if (known == primitives.end()) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      llvm::IRBuilder<> builder(call);
      llvm::Value* expansion =
          expand({known->second, {call->arg_begin(), call->arg_end()}, call->getType(), builder});
      if (expansion == nullptr) continue;
      if (!call->getType()->isVoidTy()) call->replaceAllUsesWith(expansion);
      call->eraseFromParent();
    }
    if (function.use_empty()) function.eraseFromParent();
  }
}

llvm::Value* ExpandPortably(const PrimitiveCall& call, std::string_view math_prefix) {
  const absl::Overload expand{
      // The mark has no code, and the host device has functions for the others.
      [&](ThreadOp op) -> llvm::Value* {
        return op == ThreadOp::kEndEarlyLoads ? call.builder.getTrue() : nullptr;
      },
      [&](Approximation op) { return ExpandApproximation(call, op, math_prefix); },
      [&](const GlobalAccess& access) { return ExpandAccess(call, access); },
      [&](PairComparison pairs) { return ComparePairs(call, pairs); },
      [&](const MathFunction& function) {
        return CallMath(call, absl::StrCat(math_prefix, function.Symbol()));
      },
      [&](TensorOp op) { return CallEmulator(call, op); },
      [&](OptimizationBarrier) { return call.arguments[0]; },
  };
  return std::visit(expand, call.primitive);
}

}  // namespace fusor
