#include "compiler/backends/generated/target/inline_ptx.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "llvm/IR/InlineAsm.h"

namespace fusor {
namespace {

char Constraint(llvm::Type* type) {
  if (type->isPointerTy() || type->isIntegerTy(64)) return 'l';
  if (type->isFloatTy()) return 'f';
  return type->isIntegerTy(1) ? 'b' : type->isIntegerTy(32) ? 'r' : 'h';
}

}  // namespace

llvm::SmallVector<llvm::Type*> RegistersFor(llvm::Type* type) {
  if (type->isVoidTy()) return {};
  if (type->isStructTy()) return llvm::to_vector(type->subtypes());
  if (type->isIntegerTy(8)) return {llvm::Type::getInt16Ty(type->getContext())};
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return llvm::SmallVector<llvm::Type*>(vector != nullptr ? vector->getNumElements() : 1,
                                        type->getScalarType());
}

std::string RegisterList(size_t first, size_t count) {
  std::vector<std::string> registers;
  for (size_t i = first; i < first + count; ++i) registers.push_back(absl::StrCat("$", i));
  return absl::StrCat("{", absl::StrJoin(registers, ", "), "}");
}

llvm::Value* EmitPtx(const PrimitiveCall& call, const Ptx& ptx) {
  llvm::IRBuilder<>& b = call.builder;
  const llvm::SmallVector<llvm::Type*> results = RegistersFor(call.result);
  std::vector<std::string> constraints;
  for (llvm::Type* type : results) constraints.push_back({'=', Constraint(type)});
  llvm::SmallVector<llvm::Value*> operands;
  llvm::SmallVector<llvm::Type*> operand_types;
  for (llvm::Value* argument : call.arguments) {
    for (const auto [lane, type] : llvm::enumerate(RegistersFor(argument->getType()))) {
      operands.push_back(argument->getType()->isVectorTy() ? b.CreateExtractElement(argument, lane)
                                                           : b.CreateZExt(argument, type));
      operand_types.push_back(type);
      const bool is_tied = ptx.is_in_place && operands.size() <= results.size();
      constraints.push_back(is_tied ? absl::StrCat(operands.size() - 1)
                                    : std::string(1, Constraint(type)));
    }
  }
  if (ptx.effect == Effect::kSynchronizes) constraints.emplace_back("~{memory}");

  llvm::Type* result = results.empty()       ? call.result
                       : results.size() == 1 ? results[0]
                                             : llvm::StructType::get(b.getContext(), results);
  llvm::CallInst* emitted = b.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(result, operand_types, false), ptx.text,
                           absl::StrJoin(constraints, ","), ptx.effect != Effect::kNone),
      operands);
  emitted->setDoesNotThrow();
  if (ptx.effect == Effect::kSynchronizes) emitted->setConvergent();
  if (ptx.effect == Effect::kNone) {
    emitted->setDoesNotAccessMemory();
    emitted->addFnAttr(llvm::Attribute::WillReturn);
  }
  if (results.size() <= 1 || call.result->isStructTy()) return b.CreateTrunc(emitted, call.result);
  llvm::Value* vector = llvm::PoisonValue::get(call.result);
  for (unsigned lane = 0; lane < results.size(); ++lane) {
    vector = b.CreateInsertElement(vector, b.CreateExtractValue(emitted, lane), lane);
  }
  return vector;
}

}  // namespace fusor
