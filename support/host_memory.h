#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <string>

namespace fusor {

struct FreeHostMemory {
  void operator()(char* memory) const;
};
using HostMemory = std::unique_ptr<char[], FreeHostMemory>;

// Null if the system refuses, or has less in all: it might promise that much, and later kill the
// process that touches it. `alignment` is a power of two.
HostMemory TryAllocateHost(int64_t bytes, int64_t alignment);

// A bad_alloc that says how much was asked for.
class OutOfHostMemory : public std::bad_alloc {
 public:
  explicit OutOfHostMemory(int64_t bytes);
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

}  // namespace fusor
