#include "runtime/device.h"

#include "support/status.h"

namespace fusor {

absl::StatusOr<double> MeanMicroseconds(Stream& stream, int repeats,
                                        absl::FunctionRef<absl::Status()> work) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Event> start, stream.Record());
  for (int i = 0; i < repeats; ++i) RETURN_IF_ERROR(work());
  ASSIGN_OR_RETURN(const std::unique_ptr<Event> end, stream.Record());
  ASSIGN_OR_RETURN(const double total, end->MicrosecondsSince(*start));
  return total / repeats;
}

}  // namespace fusor
