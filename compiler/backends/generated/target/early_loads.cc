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

bool LoadsAnInput(const Instruction& op, const Primitives& primitives) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&op);
  if (call == nullptr) return false;
  const auto known = primitives.find(std::string_view(call->getCalledFunction()->getName()));
  const auto* access =
      known != primitives.end() ? std::get_if<GlobalAccess>(&known->second) : nullptr;
  return access != nullptr && access->is_load && access->policy != CachePolicy::kCoherent;
}

// A global store or a barrier. The emitters put those where a batch of loads ends.
bool EndsABatch(const Instruction& op) {
  return op.isTerminator() || (llvm::isa<llvm::CallInst>(op) && op.getType()->isVoidTy());
}

// `stretch` starts with a division.
void Hoist(llvm::ArrayRef<Instruction*> stretch, const Primitives& primitives) {
  llvm::DenseSet<const llvm::Value*> pinned;
  for (const Instruction* op : stretch) {
    const bool is_free =
        !Branches(*op) && (LoadsAnInput(*op, primitives) || !op->mayReadOrWriteMemory());
    if (!is_free || llvm::any_of(op->operand_values(), [&](auto* x) { return pinned.contains(x); }))
      pinned.insert(op);
  }
  llvm::DenseSet<const llvm::Value*> needed;
  for (const Instruction* op : llvm::reverse(stretch)) {
    if (LoadsAnInput(*op, primitives) && !pinned.contains(op)) needed.insert(op);
    if (needed.contains(op)) needed.insert(op->value_op_begin(), op->value_op_end());
  }
  for (Instruction* op : stretch) {
    if (needed.contains(op)) op->moveBefore(stretch.front()->getIterator());
  }
}

}  // namespace

void HoistLoadsOverDivisions(llvm::Function& function, const Primitives& primitives) {
  std::vector<Instruction*> stretch;
  for (llvm::BasicBlock& block : function) {
    for (Instruction& op : block) {
      if (EndsABatch(op)) {
        Hoist(std::exchange(stretch, {}), primitives);
      } else if (!stretch.empty() || Branches(op)) {
        stretch.push_back(&op);
      }
    }
  }
}

}  // namespace fusor
