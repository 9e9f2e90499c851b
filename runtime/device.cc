#include "runtime/device.h"

#include "support/status.h"

namespace fusor {
namespace {

template <typename T>
absl::StatusOr<T> Fetch(Stream& stream, const void* address) {
  T value = 0;
  RETURN_IF_ERROR(stream.Copy(&value, address, sizeof(value)));
  RETURN_IF_ERROR(stream.Synchronize());
  return value;
}

}  // namespace

absl::Status Stream::While(const void* pred, absl::FunctionRef<absl::Status(Stream&)> body) {
  while (true) {
    ASSIGN_OR_RETURN(const uint8_t holds, Fetch<uint8_t>(*this, pred));
    if (holds == 0) return absl::OkStatus();
    RETURN_IF_ERROR(body(*this));
  }
}

absl::Status Stream::Switch(const void* index, bool is_pred, int branches,
                            absl::FunctionRef<absl::Status(Stream&, int)> branch) {
  if (is_pred) {
    ASSIGN_OR_RETURN(const uint8_t holds, Fetch<uint8_t>(*this, index));
    return branch(*this, holds != 0 ? 0 : 1);
  }
  ASSIGN_OR_RETURN(const uint32_t number, Fetch<uint32_t>(*this, index));
  return branch(*this, static_cast<int>(std::min<uint32_t>(number, branches - 1)));
}

absl::StatusOr<double> MeanMicroseconds(Stream& stream, int repeats,
                                        absl::FunctionRef<absl::Status()> work) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Event> start, stream.Record());
  for (int i = 0; i < repeats; ++i) RETURN_IF_ERROR(work());
  ASSIGN_OR_RETURN(const std::unique_ptr<Event> end, stream.Record());
  ASSIGN_OR_RETURN(const double total, end->MicrosecondsSince(*start));
  return total / repeats;
}

}  // namespace fusor
