#include "runtime/host/object_loader.h"

#include <cmath>

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/TargetSelect.h"
#include "support/status.h"

// LLVM calls these where the CPU has no instruction. They are linked statically from the
// compiler's runtime, so a search of the process would miss them.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
float __extendhfsf2(_Float16);
double __extendhfdf2(_Float16);
_Float16 __truncsfhf2(float);
_Float16 __truncdfhf2(double);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace fusor {
namespace {

template <typename T>
T ReciprocalSquareRoot(T x) {
  return 1 / std::sqrt(x);
}

llvm::orc::SymbolMap RuntimeSymbols(llvm::orc::LLJIT& jit) {
  llvm::orc::SymbolMap symbols;
  const auto add = [&](std::string_view name, auto* function) {
    symbols[jit.mangleAndIntern(name)] = llvm::orc::ExecutorSymbolDef::fromPtr(function);
  };
  for (const auto& [name, function] : EmulatedPrimitives()) add(name, function);
  add("rsqrtf", ReciprocalSquareRoot<float>);
  add("rsqrt", ReciprocalSquareRoot<double>);
  add("__extendhfsf2", __extendhfsf2);
  add("__extendhfdf2", __extendhfdf2);
  add("__truncsfhf2", __truncsfhf2);
  add("__truncdfhf2", __truncdfhf2);
  return symbols;
}

absl::Status ToStatus(llvm::Error error) {
  return error ? Internal(llvm::toString(std::move(error))) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<LoadedObject> LoadObject(const std::string& object, const std::string& entry) {
  [[maybe_unused]] static const bool kInitialized = llvm::InitializeNativeTarget();
  auto created =
      llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create();
  RETURN_IF_ERROR(ToStatus(created.takeError()));
  const std::shared_ptr<llvm::orc::LLJIT> jit = std::move(*created);
  llvm::orc::JITDylib& library = jit->getMainJITDylib();
  library.addToLinkOrder(*jit->getProcessSymbolsJITDylib());
  RETURN_IF_ERROR(ToStatus(library.define(llvm::orc::absoluteSymbols(RuntimeSymbols(*jit)))));
  RETURN_IF_ERROR(ToStatus(jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object))));
  auto address = jit->lookup(entry);
  RETURN_IF_ERROR(ToStatus(address.takeError()));
  return LoadedObject{address->toPtr<HostKernel>(), jit};
}

}  // namespace fusor
