#pragma once

#include <string_view>

#include "absl/status/statusor.h"

namespace fusor {

// A shared library that is loaded at run time and stays loaded.
class DynamicLibrary {
 public:
  // `product` is what an error calls the library.
  static absl::StatusOr<DynamicLibrary> Open(std::string_view product, const char* soname);

  template <typename Function>
  absl::Status Bind(const char* symbol, Function*& function) const {
    absl::StatusOr<void*> address = Find(symbol);
    if (address.ok()) function = reinterpret_cast<Function*>(*address);
    return address.status();
  }

  // As dlopen gave it.
  void* handle() const { return handle_; }

 private:
  DynamicLibrary(const char* soname, void* handle) : soname_(soname), handle_(handle) {}
  absl::StatusOr<void*> Find(const char* symbol) const;

  const char* soname_;
  void* handle_;
};

}  // namespace fusor

// For a list of a library's functions: one declares them as members, the other fills the members
// of `api` from `library`. Both follow headers that rename a function to its current version.
#define FUSOR_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;  // NOLINT
#define FUSOR_BIND_FUNCTION(name) RETURN_IF_ERROR(library.Bind(FUSOR_SPELLING(name), api.name));
#define FUSOR_SPELLING(name) #name
