#include "support/dynamic_library.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"

namespace fusor {

absl::StatusOr<DynamicLibrary> DynamicLibrary::Open(std::string_view product, const char* soname) {
  void* handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat("cannot load ", product, ": ", dlerror()));
  }
  return DynamicLibrary(soname, handle);
}

absl::StatusOr<void*> DynamicLibrary::Find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat(soname_, " is too old: it has no ", symbol));
  }
  return address;
}

}  // namespace fusor
