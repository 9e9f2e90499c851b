#include "compiler/backends/generated/target/mlir_lowering.h"

#include "llvm/IR/Module.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/Passes.h"
#include "support/status.h"

namespace fusor {

std::string PrintMlir(mlir::Operation* module) {
  std::string text;
  llvm::raw_string_ostream(text) << *module << "\n";
  return text;
}

absl::StatusOr<std::unique_ptr<llvm::Module>> LowerToLlvm(mlir::Operation* module,
                                                          llvm::LLVMContext& context) {
  mlir::MLIRContext& mlir_context = *module->getContext();
  std::string errors;
  const mlir::ScopedDiagnosticHandler handler(&mlir_context, [&](mlir::Diagnostic& diagnostic) {
    absl::StrAppend(&errors, "\n", diagnostic.str());
  });
  mlir::registerBuiltinDialectTranslation(mlir_context);
  mlir::registerLLVMDialectTranslation(mlir_context);

  mlir::PassManager passes(&mlir_context);
  passes.enableVerifier(false);
  passes.addPass(mlir::createCSEPass());
  passes.addPass(mlir::createSCFToControlFlowPass());
  passes.addPass(mlir::createArithToLLVMConversionPass());
  passes.addPass(mlir::createConvertControlFlowToLLVMPass());
  std::unique_ptr<llvm::Module> lowered;
  if (mlir::succeeded(mlir::verify(module)) && mlir::succeeded(passes.run(module))) {
    lowered = mlir::translateModuleToLLVMIR(module, context);
  }
  if (lowered == nullptr) return Internal("the generated MLIR is not valid:", errors);
  return lowered;
}

}  // namespace fusor
