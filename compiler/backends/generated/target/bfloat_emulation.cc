#include "compiler/backends/generated/target/bfloat_emulation.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

namespace fusor {
namespace {

using llvm::Value;

bool IsBfloat(const Value* x) { return x->getType()->getScalarType()->isBFloatTy(); }

// With as many lanes as `x`.
llvm::Type* Like(const Value* x, llvm::Type* element) {
  return x->getType()->getWithNewType(element);
}

Value* Widen(llvm::IRBuilder<>& b, Value* bits) {
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, Like(bits, b.getInt32Ty())), 16),
                         Like(bits, b.getFloatTy()));
}

// The bits of an f32. An f64 is rounded to odd, which a second rounding cannot spoil.
Value* SingleBits(llvm::IRBuilder<>& b, Value* x) {
  Value* single = b.CreateFPTrunc(x, Like(x, b.getFloatTy()));
  Value* bits = b.CreateBitCast(single, Like(x, b.getInt32Ty()));
  if (single == x) return bits;
  Value* exact = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  Value* rounded =
      b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, b.CreateFPExt(single, x->getType()));
  Value* truncated =
      b.CreateSub(bits, b.CreateZExt(b.CreateFCmpOGT(rounded, exact), bits->getType()));
  return b.CreateOr(truncated, b.CreateZExt(b.CreateFCmpONE(rounded, exact), bits->getType()));
}

// To nearest, with ties to even.
Value* Round(llvm::IRBuilder<>& b, Value* x) {
  Value* bits = SingleBits(b, x);
  Value* is_odd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
  Value* nearest =
      b.CreateAdd(b.CreateAdd(bits, is_odd), llvm::ConstantInt::get(bits->getType(), 0x7FFF));
  Value* chosen = b.CreateSelect(b.CreateFCmpUNO(x, x), b.CreateOr(bits, 0x400000), nearest);
  return b.CreateTrunc(b.CreateLShr(chosen, 16), Like(x, b.getInt16Ty()));
}

// The operands are i16 by now. Null for an instruction that only moves bits.
Value* Emulate(llvm::Instruction& op) {
  llvm::IRBuilder<> b(&op);
  const auto wide = [&](int i) { return Widen(b, op.getOperand(i)); };
  if (llvm::isa<llvm::FPTruncInst>(op)) return Round(b, op.getOperand(0));
  if (llvm::isa<llvm::FPExtInst>(op)) return b.CreateFPExt(wide(0), op.getType());
  if (op.getOpcode() == llvm::Instruction::FNeg) return b.CreateXor(op.getOperand(0), 0x8000);
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&op);
  if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::fabs)
    return b.CreateAnd(op.getOperand(0), 0x7FFF);
  const auto* compare = llvm::dyn_cast<llvm::FCmpInst>(&op);
  if (call == nullptr && compare == nullptr && !op.isBinaryOp()) return nullptr;

  Value* x = wide(0);
  Value* y = wide(1);
  if (compare != nullptr) return b.CreateFCmp(compare->getPredicate(), x, y);
  return Round(b, call != nullptr ? b.CreateBinaryIntrinsic(call->getIntrinsicID(), x, y)
                                  : b.CreateNAryOp(op.getOpcode(), {x, y}));
}

}  // namespace

void EmulateBfloat(llvm::Function& function) {
  llvm::Type* word = llvm::Type::getInt16Ty(function.getContext());
  std::vector<llvm::Instruction*> affected;
  for (llvm::Instruction& op : llvm::instructions(function)) {
    if (IsBfloat(&op) || llvm::any_of(op.operand_values(), IsBfloat)) affected.push_back(&op);
  }
  for (llvm::Instruction* op : affected) {
    if (IsBfloat(op)) op->mutateType(Like(op, word));
    for (llvm::Use& use : op->operands()) {
      if (auto* constant = llvm::dyn_cast<llvm::Constant>(use);
          constant != nullptr && IsBfloat(use))
        use = llvm::ConstantExpr::getBitCast(constant, Like(use, word));
    }
  }
  for (llvm::Instruction* op : affected) {
    if (Value* emulated = Emulate(*op)) {
      op->replaceAllUsesWith(emulated);
      op->eraseFromParent();
    }
  }
}

}  // namespace fusor
