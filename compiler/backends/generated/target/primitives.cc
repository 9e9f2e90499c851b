#include "compiler/backends/generated/target/primitives.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "llvm/IR/Module.h"

namespace fusor {
namespace {

// A skipped access goes to a spare slot of zeros, which keeps the code free of branches.
llvm::Value* ExpandAccess(const PrimitiveCall& call) {
  llvm::IRBuilder<>& b = call.builder;
  const bool is_load = call.name[0] == "load";
  llvm::Type* type = is_load ? call.result : call.arguments[1]->getType();
  const llvm::Align alignment(type->getPrimitiveSizeInBits() / 8);
  llvm::Value* address = call.arguments[0];
  if (call.name.back() == "if") {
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

llvm::Value* ExpandMask(const PrimitiveCall& call) {
  using llvm::CmpInst;
  static const absl::flat_hash_map<std::string_view, CmpInst::Predicate> kPredicates = {
      {"eq", CmpInst::FCMP_OEQ}, {"ne", CmpInst::FCMP_UNE}, {"ge", CmpInst::FCMP_OGE},
      {"gt", CmpInst::FCMP_OGT}, {"le", CmpInst::FCMP_OLE}, {"lt", CmpInst::FCMP_OLT}};
  llvm::IRBuilder<>& b = call.builder;
  llvm::Type* pair =
      llvm::FixedVectorType::get(call.name[2] == "f16" ? b.getHalfTy() : b.getBFloatTy(), 2);
  llvm::Value* x = b.CreateBitCast(call.arguments[0], pair);
  llvm::Value* holds =
      b.CreateFCmp(kPredicates.at(call.name[1]), x, b.CreateBitCast(call.arguments[1], pair));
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

}  // namespace

void ExpandPrimitives(llvm::Module& module,
                      absl::FunctionRef<llvm::Value*(const PrimitiveCall&)> expand) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    llvm::StringRef name = function.getName();
    if (!function.isDeclaration() || !name.consume_front("fusor.")) continue;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::cast<llvm::CallInst>(user);
      llvm::IRBuilder<> builder(call);
      llvm::Value* expansion = expand({absl::StrSplit(std::string_view(name), '.'),
                                       {call->arg_begin(), call->arg_end()},
                                       call->getType(),
                                       builder});
      if (expansion == nullptr) continue;
      if (!call->getType()->isVoidTy()) call->replaceAllUsesWith(expansion);
      call->eraseFromParent();
    }
    if (function.use_empty()) function.eraseFromParent();
  }
}

llvm::Value* ExpandPortably(const PrimitiveCall& call, std::string_view math_prefix) {
  llvm::IRBuilder<>& b = call.builder;
  const std::string_view name = call.name[0];
  const auto root = [&] {
    return b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, call.arguments[0]);
  };
  const auto inverse = [&](llvm::Value* x) {
    return b.CreateFDiv(llvm::ConstantFP::get(call.result, 1), x);
  };
  if (name == "load" || name == "store") return ExpandAccess(call);
  if (name == "mask") return ExpandMask(call);
  if (name == "opaque") return call.arguments[0];
  if (name == "divide") return DivideApproximately(call);
  if (name == "sqrt" || name == "normal_sqrt") return root();
  if (name == "normal_rsqrt") return inverse(root());
  if (name == "normal_inverse") return inverse(call.arguments[0]);
  if (name == "exp2") return CallMath(call, absl::StrCat(math_prefix, "exp2f"));
  if (name == "math") return CallMath(call, absl::StrCat(math_prefix, call.name[1]));
  return nullptr;
}

}  // namespace fusor
