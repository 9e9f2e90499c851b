#pragma once

#include <cstdint>

namespace fusor {

// How far to lower a kernel. Assembly is PTX on a GPU; an image is a cubin or an object file.
enum class Stage : uint8_t { kMlir, kLlvm, kAssembly, kImage };

}  // namespace fusor
