#include <cstdlib>

#include "tools/array_file.h"

// What was read comes back the same once it is written.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto arrays = fusor::DecodeArrays({data, size});
  for (const auto& [name, array] : arrays.value_or(fusor::NamedArrays())) {
    const fusor::NamedArrays one = {{"x", array}};
    const auto again = fusor::DecodeArrays(fusor::EncodeNpz(one).value_or(""));
    if (!again.ok() || *again != one) std::abort();
  }
  return 0;
}
