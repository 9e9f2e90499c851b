#include "support/host_memory.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "support/arithmetic.h"

namespace fusor {

void FreeHostMemory::operator()(char* memory) const { std::free(memory); }

HostMemory TryAllocateHost(int64_t bytes, int64_t alignment) {
  static const uint64_t kInstalled = [] {
    struct sysinfo system = {};
    return sysinfo(&system) == 0 ? (system.totalram + system.totalswap) * system.mem_unit
                                 : UINT64_MAX;
  }();
  if (static_cast<uint64_t>(bytes) > kInstalled) return nullptr;
  return HostMemory(static_cast<char*>(
      std::aligned_alloc(alignment, RoundUp(std::max<int64_t>(bytes, 1), alignment))));
}

OutOfHostMemory::OutOfHostMemory(int64_t bytes)
    : message_(absl::StrCat("out of host memory: ", bytes, " more bytes are needed")) {}

}  // namespace fusor
