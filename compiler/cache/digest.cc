#include "compiler/cache/digest.h"

#include <dlfcn.h>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/BuildID.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/SHA256.h"

namespace fusor {
namespace {

std::string ReadBuildId() {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&ReadBuildId), &self) == 0) return "";
  auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(self.dli_fname));
  return file ? llvm::toHex(llvm::object::getBuildID(file->getBinary()), /*LowerCase=*/true) : "";
}

}  // namespace

std::string Digest(std::string_view bytes) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

const std::string& BuildId() {
  static const std::string kId = ReadBuildId();
  return kId;
}

}  // namespace fusor
