#include "compiler/backends/generated/target/early_loads.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/IntrinsicInst.h"

namespace fusor {
namespace {

using llvm::Instruction;

bool Branches(const Instruction& op) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&op);
  return op.getOpcode() == Instruction::FDiv ||
         (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::sqrt);
}

bool LoadsAnInput(const Instruction& op) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&op);
  const llvm::StringRef name = call != nullptr ? call->getCalledFunction()->getName() : "";
  return name.starts_with("fusor.load.") && !name.starts_with("fusor.load.coherent");
}

// A global store or a barrier. The emitters put those where a batch of loads ends.
bool EndsABatch(const Instruction& op) {
  return op.isTerminator() || (llvm::isa<llvm::CallInst>(op) && op.getType()->isVoidTy());
}

// `stretch` starts with a division.
void Hoist(llvm::ArrayRef<Instruction*> stretch) {
  llvm::DenseSet<const llvm::Value*> pinned;
  for (const Instruction* op : stretch) {
    const bool is_free = !Branches(*op) && (LoadsAnInput(*op) || !op->mayReadOrWriteMemory());
    if (!is_free || llvm::any_of(op->operand_values(), [&](auto* x) { return pinned.contains(x); }))
      pinned.insert(op);
  }
  llvm::DenseSet<const llvm::Value*> needed;
  for (const Instruction* op : llvm::reverse(stretch)) {
    if (LoadsAnInput(*op) && !pinned.contains(op)) needed.insert(op);
    if (needed.contains(op)) needed.insert(op->value_op_begin(), op->value_op_end());
  }
  for (Instruction* op : stretch) {
    if (needed.contains(op)) op->moveBefore(stretch.front()->getIterator());
  }
}

}  // namespace

void HoistLoadsOverDivisions(llvm::Function& function) {
  std::vector<Instruction*> stretch;
  for (llvm::BasicBlock& block : function) {
    for (Instruction& op : block) {
      if (EndsABatch(op)) {
        Hoist(std::exchange(stretch, {}));
      } else if (!stretch.empty() || Branches(op)) {
        stretch.push_back(&op);
      }
    }
  }
}

}  // namespace fusor
