#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace mlir {
class Operation;
}

namespace fusor {

std::string PrintMlir(mlir::Operation* module);

// Verifies a kernel's MLIR and lowers it, in place, to LLVM IR that no target has touched yet.
absl::StatusOr<std::unique_ptr<llvm::Module>> LowerToLlvm(mlir::Operation* module,
                                                          llvm::LLVMContext& context);

}  // namespace fusor
