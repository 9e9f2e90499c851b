#include "compiler/thunks/early_launches.h"

#include <map>

#include "absl/algorithm/container.h"
#include "compiler/backends/programs.h"

namespace fusor {
namespace {

bool Overlap(const proto::BufferSlice& a, const proto::BufferSlice& b) {
  return a.space() == b.space() && a.index() == b.index() && a.offset() < b.offset() + b.size() &&
         b.offset() < a.offset() + a.size();
}

// Our kernels let the next one start only once their own wait is over, so nothing older is still
// running. A library's make no such promise.
bool MayWriteEarlyInput(const proto::Thunk& before, const proto::Thunk& thunk,
                        const proto::LaunchShape& launch) {
  return absl::c_any_of(launch.early_inputs(), [&](int input) {
    return !before.has_kernel() ||
           absl::c_any_of(before.outputs(), [&](const proto::BufferSlice& output) {
             return Overlap(output, thunk.inputs(input));
           });
  });
}

void Allow(Thunks& thunks, const proto::Executable& executable, double short_us) {
  std::map<int, const proto::Thunk*> last_of_stream;
  for (proto::Thunk& thunk : thunks) {
    const proto::Thunk* before = std::exchange(last_of_stream[thunk.stream()], &thunk);
    if (thunk.has_kernel()) {
      const proto::LaunchShape& launch = executable.kernels(thunk.kernel().kernel()).launch();
      thunk.mutable_kernel()->set_starts_early(
          launch.waits_for_stream() && thunk.waits_for().empty() && before != nullptr &&
          before->estimated_us() > 0 && before->estimated_us() < short_us &&
          !MayWriteEarlyInput(*before, thunk, launch));
    } else if (thunk.has_loop()) {
      Allow(*thunk.mutable_loop()->mutable_body(), executable, short_us);
    }
  }
}

}  // namespace

void AllowEarlyLaunches(proto::Executable& executable, double short_us) {
  Allow(*executable.mutable_thunks(), executable, short_us);
}

}  // namespace fusor
