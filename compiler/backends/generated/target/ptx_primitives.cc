#include "compiler/backends/generated/target/ptx_primitives.h"

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "compiler/backends/generated/target/inline_ptx.h"
#include "compiler/backends/generated/target/ptx_tensor_ops.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"

namespace fusor {
namespace {

using absl::StrCat;

Ptx AccessPtx(const PrimitiveCall& call, const GlobalAccess& access, const PtxTarget& target) {
  const auto [is_load, policy, bytes, is_guarded] = access;
  llvm::Type* type = is_load ? call.result : call.arguments[1]->getType();
  const size_t words = RegistersFor(type).size();
  const std::string data = RegisterList(is_load ? 0 : 1, words);
  const std::string width =
      StrCat(words > 1 ? StrCat(".v", words) : "", ".u", type->getScalarSizeInBits());
  const std::string guard = is_guarded ? StrCat("@$", words + 1, " ") : "";
  const std::string_view streaming = policy == CachePolicy::kStreaming ? ".cs" : "";
  if (!is_load)
    return {StrCat(guard, "st.global", streaming, width, " [$0], ", data, ";"), Effect::kOrdered};

  std::string text;
  for (size_t i = 0; is_guarded && i < words; ++i) {
    absl::StrAppend(&text, "mov.b", std::max(type->getScalarSizeInBits(), 16U), " $", i, ", 0; ");
  }
  // No kernel writes its inputs, so they may go through the read-only path. But the assembler would
  // move such a load above a wait for the stream.
  const bool coherent = policy == CachePolicy::kCoherent;
  absl::StrAppend(&text, guard,
                  coherent ? "ld.relaxed.gpu.global"
                           : StrCat("ld.global", streaming, target.waits_for_stream ? "" : ".nc"),
                  width, " ", data, ", [$", words, "];");
  return {text, coherent ? Effect::kOrdered : Effect::kNone};
}

llvm::Value* SharedMemory(const PrimitiveCall& call, const PtxTarget& target) {
  llvm::IRBuilder<>& b = call.builder;
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  auto* memory = new llvm::GlobalVariable(
      module, llvm::ArrayType::get(b.getInt8Ty(), 0), false, llvm::GlobalValue::ExternalLinkage,
      nullptr, "shared_memory", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  memory->setAlignment(llvm::Align(target.uses_warpgroups ? 1024 : 16));
  return b.CreateAddrSpaceCast(memory, call.result);
}

llvm::Value* ExpandThreadOp(const PrimitiveCall& call, ThreadOp op, const PtxTarget& target) {
  const auto meet = [&](const char* text) { return EmitPtx(call, {text, Effect::kSynchronizes}); };
  switch (op) {
    case ThreadOp::kThreadId: return EmitPtx(call, {"mov.u32 $0, %tid.x;"});
    case ThreadOp::kBlockId: return EmitPtx(call, {"mov.u32 $0, %ctaid.x;"});
    case ThreadOp::kSharedMemory: return SharedMemory(call, target);
    case ThreadOp::kClusterShared: return EmitPtx(call, {"mapa.u64 $0, $1, $2;"});
    case ThreadOp::kBlockBarrier: return meet("bar.sync 0;");
    case ThreadOp::kShuffleXor: return meet("shfl.sync.bfly.b32 $0, $1, $2, 31, -1;");
    case ThreadOp::kClusterArrive: return meet("barrier.cluster.arrive.aligned;");
    case ThreadOp::kClusterWait: return meet("barrier.cluster.wait.aligned;");
    case ThreadOp::kEndEarlyLoads: return ExpandPortably(call, "");
    case ThreadOp::kGridBarrier:
      return meet(
          "{ .reg .b32 before, now; .reg .pred same;\n"
          "atom.add.release.gpu.global.u32 before, [$0], $1;\n"
          "wait: ld.acquire.gpu.global.u32 now, [$0];\n"
          "xor.b32 now, now, before; setp.ge.s32 same, now, 0; @same bra wait; }");
  }
  __builtin_unreachable();
}

Ptx ApproximationPtx(Approximation op) {
  switch (op) {
    case Approximation::kDivide: return {"div.full.f32 $0, $1, $2;"};
    case Approximation::kSqrt: return {"sqrt.approx.f32 $0, $1;"};
    case Approximation::kExp2: return {"ex2.approx.ftz.f32 $0, $1;"};
    case Approximation::kNormalSqrt: return {"sqrt.approx.ftz.f32 $0, $1;"};
    case Approximation::kNormalRsqrt: return {"rsqrt.approx.ftz.f32 $0, $1;"};
    case Approximation::kNormalInverse: return {"rcp.approx.ftz.f32 $0, $1;"};
  }
  __builtin_unreachable();
}

Ptx ComparisonPtx(PairComparison pairs) {
  // By Direction.
  constexpr std::array kTests = {"eq", "neu", "ge", "gt", "le", "lt"};
  return {StrCat("set.", kTests[static_cast<int>(pairs.direction)], ".u32.", NameOf(pairs.type),
                 "x2 $0, $1, $2;")};
}

}  // namespace

llvm::Value* ExpandToPtx(const PrimitiveCall& call, const PtxTarget& target) {
  const auto portably = [&] { return ExpandPortably(call, "__nv_"); };
  const absl::Overload expand{
      [&](ThreadOp op) { return ExpandThreadOp(call, op, target); },
      [&](Approximation op) {
        // LLVM folds the portable form of a constant's inverse.
        const bool folds =
            op == Approximation::kNormalInverse && llvm::isa<llvm::Constant>(call.arguments[0]);
        return folds ? portably() : EmitPtx(call, ApproximationPtx(op));
      },
      [&](const GlobalAccess& access) { return EmitPtx(call, AccessPtx(call, access, target)); },
      [&](PairComparison pairs) {
        return pairs.type == Type::kF16 || target.capability >= 90
                   ? EmitPtx(call, ComparisonPtx(pairs))
                   : portably();
      },
      [&](const MathFunction&) { return portably(); },
      [&](TensorOp op) { return ExpandTensorOp(call, op.kind); },
      // The assembler would see through a move, but cannot know that grids have one dimension.
      [&](OptimizationBarrier) {
        return EmitPtx(call, {"{ .reg .b32 zero; mov.u32 zero, %ctaid.z; xor.b32 $0, $1, zero; }",
                              Effect::kOrdered});
      },
  };
  return std::visit(expand, call.primitive);
}

void WaitForStream(llvm::Function& kernel) {
  llvm::Function* mark = kernel.getParent()->getFunction(NameOf(ThreadOp::kEndEarlyLoads));
  llvm::IRBuilder<> b(mark != nullptr ? llvm::cast<llvm::Instruction>(mark->user_back())
                                      : &kernel.getEntryBlock().front());
  const llvm::DominatorTree order(kernel);
  const Primitive none = OptimizationBarrier{};
  EmitPtx({none, {}, b.getVoidTy(), b},
          {"griddepcontrol.wait; griddepcontrol.launch_dependents;", Effect::kSynchronizes});
  // To LLVM a load is a function of its address, so the address has to come after the wait.
  for (llvm::Argument& argument : kernel.args()) {
    if (argument.hasByValAttr()) continue;
    llvm::Value* later =
        EmitPtx({none, {&argument}, argument.getType(), b}, {"mov.b64 $0, $1;", Effect::kOrdered});
    argument.replaceUsesWithIf(later,
                               [&](const llvm::Use& use) { return order.dominates(later, use); });
  }
}

}  // namespace fusor
