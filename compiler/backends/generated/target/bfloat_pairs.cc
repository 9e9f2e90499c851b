#include "compiler/backends/generated/target/bfloat_pairs.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

namespace fusor {
namespace {

// Lanes that were put together from scalars are better widened as those.
bool HasWords(const llvm::Value* vector) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(vector->getType());
  return type != nullptr && type->getNumElements() % 2 == 0 &&
         !llvm::isa<llvm::InsertElementInst>(vector) && !llvm::isSplatValue(vector);
}

unsigned LanesOf(const llvm::Value* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}

llvm::Value* WidenLane(llvm::IRBuilder<>& b, llvm::Value* vector, uint64_t lane) {
  llvm::Value* words =
      b.CreateBitCast(vector, llvm::FixedVectorType::get(b.getInt32Ty(), LanesOf(vector) / 2));
  llvm::Value* word = b.CreateExtractElement(words, lane / 2);
  return b.CreateBitCast(lane % 2 == 0 ? b.CreateShl(word, 16) : b.CreateAnd(word, 0xffff0000),
                         b.getFloatTy());
}

// Null if it is no part of a pair.
llvm::Value* Widen(llvm::Instruction& conversion) {
  llvm::IRBuilder<> b(&conversion);
  llvm::Value* source = conversion.getOperand(0);
  if (auto* element = llvm::dyn_cast<llvm::ExtractElementInst>(source)) {
    const auto* lane = llvm::dyn_cast<llvm::ConstantInt>(element->getIndexOperand());
    return lane != nullptr && HasWords(element->getVectorOperand())
               ? WidenLane(b, element->getVectorOperand(), lane->getZExtValue())
               : nullptr;
  }
  if (!HasWords(source)) return nullptr;
  llvm::Value* wide = llvm::PoisonValue::get(conversion.getType());
  for (unsigned lane = 0; lane < LanesOf(source); ++lane)
    wide = b.CreateInsertElement(wide, WidenLane(b, source, lane), lane);
  return wide;
}

}  // namespace

void WidenBfloatPairs(llvm::Function& function) {
  for (llvm::Instruction& op : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!llvm::isa<llvm::FPExtInst>(op) || !op.getType()->getScalarType()->isFloatTy() ||
        !op.getOperand(0)->getType()->getScalarType()->isBFloatTy())
      continue;
    if (llvm::Value* wide = Widen(op)) {
      op.replaceAllUsesWith(wide);
      op.eraseFromParent();
    }
  }
}

}  // namespace fusor
