// The steps from LLVM IR to machine code that every target shares.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace fusor {

// Also makes `module` one for that machine.
absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> Retarget(llvm::Module& module,
                                                              const std::string& triple,
                                                              const std::string& cpu,
                                                              const std::string& features);

absl::Status Optimize(llvm::Module& module, llvm::TargetMachine& machine);

std::string PrintLlvm(const llvm::Module& module);

absl::StatusOr<std::string> GenerateCode(llvm::Module& module, llvm::TargetMachine& machine,
                                         llvm::CodeGenFileType kind);

}  // namespace fusor
