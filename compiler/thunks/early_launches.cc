#include "compiler/thunks/early_launches.h"

#include <map>

#include "compiler/backends/programs.h"

namespace fusor {
namespace {

void Allow(Thunks& thunks, const proto::Executable& executable, double short_us) {
  std::map<int, bool> follows_a_short_step;
  for (proto::Thunk& thunk : thunks) {
    const bool is_short = thunk.estimated_us() > 0 && thunk.estimated_us() < short_us;
    const bool may_overlap =
        std::exchange(follows_a_short_step[thunk.stream()], is_short) && thunk.waits_for().empty();
    if (thunk.has_kernel()) {
      const proto::Kernel& kernel = executable.kernels(thunk.kernel().kernel());
      thunk.mutable_kernel()->set_starts_early(may_overlap && kernel.launch().waits_for_stream());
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
