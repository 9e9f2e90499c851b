#include "compiler/backends/generated/target/llvm_backend.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "support/status.h"

namespace fusor {
namespace {

bool InitializeTargets() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  return !llvm::InitializeNativeTarget() && !llvm::InitializeNativeTargetAsmPrinter();
}

}  // namespace

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> Retarget(llvm::Module& module,
                                                              const std::string& triple,
                                                              const std::string& cpu,
                                                              const std::string& features) {
  [[maybe_unused]] static const bool kInitialized = InitializeTargets();
  module.setTargetTriple(llvm::Triple(triple));
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(module.getTargetTriple(), error);
  if (target == nullptr) return Internal(error);
  std::unique_ptr<llvm::TargetMachine> machine(
      target->createTargetMachine(module.getTargetTriple(), cpu, features, {}, llvm::Reloc::PIC_,
                                  std::nullopt, llvm::CodeGenOptLevel::Less));
  module.setDataLayout(machine->createDataLayout());
  return machine;
}

// The emitters have already unrolled, vectorized and hoisted, so this only cleans up.
absl::Status Optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);

  const std::string pipeline =
      absl::StrCat(machine.getTargetTriple().isNVPTX() ? "nvvm-reflect," : "",
                   "always-inline,globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>"
                   ",simplifycfg,early-cse,adce)");
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    return Internal(llvm::toString(std::move(error)));
  passes.run(module, modules);
  return absl::OkStatus();
}

std::string PrintLlvm(const llvm::Module& module) {
  std::string text;
  llvm::raw_string_ostream(text) << module;
  return text;
}

absl::StatusOr<std::string> GenerateCode(llvm::Module& module, llvm::TargetMachine& machine,
                                         llvm::CodeGenFileType kind) {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, kind))
    return Internal("LLVM cannot generate code for ", machine.getTargetCPU().str());
  passes.run(module);
  return std::string(code);
}

}  // namespace fusor
