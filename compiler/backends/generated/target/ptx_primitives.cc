#include "compiler/backends/generated/target/ptx_primitives.h"

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"

namespace fusor {
namespace {

using absl::StrCat;

enum class Effect : uint8_t {
  // A function of its arguments, which LLVM may share or drop.
  kNone,
  // Stays where it is among the other effects.
  kOrdered,
  // Also orders memory accesses, and involves other threads.
  kSynchronizes,
};

struct Ptx {
  std::string text;
  Effect effect = Effect::kNone;
};

char Constraint(llvm::Type* type) {
  if (type->isPointerTy()) return 'l';
  if (type->isFloatTy()) return 'f';
  return type->isIntegerTy(1) ? 'b' : type->isIntegerTy(32) ? 'r' : 'h';
}

// The registers that hold `type`: a vector takes one a lane, and a byte takes 16 bits.
llvm::SmallVector<llvm::Type*> RegistersFor(llvm::Type* type) {
  if (type->isVoidTy()) return {};
  if (type->isIntegerTy(8)) return {llvm::Type::getInt16Ty(type->getContext())};
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return llvm::SmallVector<llvm::Type*>(vector != nullptr ? vector->getNumElements() : 1,
                                        type->getScalarType());
}

// In the text, $0... are the result's registers and then the arguments'.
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
      constraints.emplace_back(1, Constraint(type));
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
  if (results.size() <= 1) return b.CreateTrunc(emitted, call.result);
  llvm::Value* vector = llvm::PoisonValue::get(call.result);
  for (unsigned lane = 0; lane < results.size(); ++lane) {
    vector = b.CreateInsertElement(vector, b.CreateExtractValue(emitted, lane), lane);
  }
  return vector;
}

Ptx AccessPtx(const PrimitiveCall& call, const GlobalAccess& access) {
  const auto [is_load, policy, bytes, is_guarded] = access;
  llvm::Type* type = is_load ? call.result : call.arguments[1]->getType();
  const size_t words = RegistersFor(type).size();
  std::vector<std::string> registers;
  for (size_t i = 0; i < words; ++i) registers.push_back(StrCat("$", is_load ? i : i + 1));
  const std::string data = StrCat("{", absl::StrJoin(registers, ", "), "}");
  const std::string width =
      StrCat(words > 1 ? StrCat(".v", words) : "", ".u", type->getScalarSizeInBits());
  const std::string guard = is_guarded ? StrCat("@$", words + 1, " ") : "";
  const std::string_view streaming = policy == CachePolicy::kStreaming ? ".cs" : "";
  if (!is_load)
    return {StrCat(guard, "st.global", streaming, width, " [$0], ", data, ";"), Effect::kOrdered};

  std::string text;
  for (size_t i = 0; is_guarded && i < words; ++i) {
    absl::StrAppend(&text, "mov.b", std::max(type->getScalarSizeInBits(), 16U), " ", registers[i],
                    ", 0; ");
  }
  // No kernel writes its inputs, so they may go through the read-only path.
  const bool coherent = policy == CachePolicy::kCoherent;
  absl::StrAppend(&text, guard,
                  coherent ? "ld.relaxed.gpu.global" : StrCat("ld.global", streaming, ".nc"), width,
                  " ", data, ", [$", words, "];");
  return {text, coherent ? Effect::kOrdered : Effect::kNone};
}

llvm::Value* SharedMemory(const PrimitiveCall& call) {
  constexpr unsigned kSharedSpace = 3;
  llvm::IRBuilder<>& b = call.builder;
  llvm::Module& module = *b.GetInsertBlock()->getModule();
  auto* memory = new llvm::GlobalVariable(
      module, llvm::ArrayType::get(b.getInt8Ty(), 0), false, llvm::GlobalValue::ExternalLinkage,
      nullptr, "shared_memory", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  memory->setAlignment(llvm::Align(16));
  return b.CreateAddrSpaceCast(memory, call.result);
}

llvm::Value* ExpandThreadOp(const PrimitiveCall& call, ThreadOp op) {
  const auto meet = [&](const char* text) { return EmitPtx(call, {text, Effect::kSynchronizes}); };
  switch (op) {
    case ThreadOp::kThreadId: return EmitPtx(call, {"mov.u32 $0, %tid.x;"});
    case ThreadOp::kBlockId: return EmitPtx(call, {"mov.u32 $0, %ctaid.x;"});
    case ThreadOp::kSharedMemory: return SharedMemory(call);
    case ThreadOp::kClusterShared: return EmitPtx(call, {"mapa.u64 $0, $1, $2;"});
    case ThreadOp::kBlockBarrier: return meet("bar.sync 0;");
    case ThreadOp::kShuffleXor: return meet("shfl.sync.bfly.b32 $0, $1, $2, 31, -1;");
    case ThreadOp::kClusterArrive: return meet("barrier.cluster.arrive.aligned;");
    case ThreadOp::kClusterWait: return meet("barrier.cluster.wait.aligned;");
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

llvm::Value* ExpandToPtx(const PrimitiveCall& call, int capability) {
  const auto portably = [&] { return ExpandPortably(call, "__nv_"); };
  const absl::Overload expand{
      [&](ThreadOp op) { return ExpandThreadOp(call, op); },
      [&](Approximation op) {
        // LLVM folds the portable form of a constant's inverse.
        const bool folds =
            op == Approximation::kNormalInverse && llvm::isa<llvm::Constant>(call.arguments[0]);
        return folds ? portably() : EmitPtx(call, ApproximationPtx(op));
      },
      [&](const GlobalAccess& access) { return EmitPtx(call, AccessPtx(call, access)); },
      [&](PairComparison pairs) {
        return pairs.type == Type::kF16 || capability >= 90 ? EmitPtx(call, ComparisonPtx(pairs))
                                                            : portably();
      },
      [&](const MathFunction&) { return portably(); },
      // The assembler would see through a move, but cannot know that grids have one dimension.
      [&](OptimizationBarrier) {
        return EmitPtx(call, {"{ .reg .b32 zero; mov.u32 zero, %ctaid.z; xor.b32 $0, $1, zero; }",
                              Effect::kOrdered});
      },
  };
  return std::visit(expand, call.primitive);
}

}  // namespace fusor
