#include "absl/log/globals.h"
#include "ir/serialization/module_file.h"
#include "tests/fuzz/round_trip.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  if (const auto module = fusor::ParseModule({data, size}); module.ok())
    fusor::LoadAndExpand(fusor::ToProto(*module));
  return 0;
}
