#include "ir/text/parser.h"
#include "tests/fuzz/round_trip.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (const auto source = fusor::ParseHloText({data, size}); source.ok())
    fusor::LoadAndExpand(*source);
  return 0;
}
