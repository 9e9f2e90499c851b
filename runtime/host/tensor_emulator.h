// Tensor cores and asynchronous copies on the CPU, with the GPU's layouts in registers and in
// shared memory.

#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "proto/executable.pb.h"

namespace fusor {

// What a kernel gets for a tensor map.
struct EmulatedTensorMap {
  const proto::TensorMap* map;
  const char* array;
};

// By symbol. TensorOp, in the compiler, says what each does.
std::vector<std::pair<std::string_view, void*>> EmulatedTensorOps();

}  // namespace fusor
