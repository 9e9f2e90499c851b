#include "compiler/thunks/hazards.h"

#include <map>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "runtime/device.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using proto::BufferSlice;

// The latest thunk of each stream, for some stretch of memory.
using Latest = std::map<int, int>;

void Merge(const Latest& from, Latest& into) {
  for (const auto& [stream, thunk] : from) into[stream] = std::max(into[stream], thunk);
}

class AccessHistory {
 public:
  explicit AccessHistory(const proto::Executable& executable) {
    for (const auto& donation : executable.donations())
      donor_of_[donation.result()] = donation.argument();
  }

  // Records the access, and adds to `earlier` the thunks that must come before it.
  void Touch(const BufferSlice& slice, bool writes, int stream, int thunk, Latest& earlier) {
    if (slice.size() == 0) return;
    const auto first = SplitAt(slice, 0);
    const auto last = SplitAt(slice, slice.size());
    for (auto stretch = first; stretch != last; ++stretch) {
      Merge(writes ? stretch->second.uses : stretch->second.write, earlier);
      stretch->second.uses[stream] = thunk;
    }
    if (!writes) return;
    stretches_.erase(std::next(first), last);
    first->second.write = first->second.uses = {{stream, thunk}};
  }

 private:
  using Address = std::tuple<BufferSlice::Space, int, int64_t>;
  struct Stretch {
    Latest write;
    Latest uses;
  };

  std::map<Address, Stretch>::iterator SplitAt(const BufferSlice& slice, int64_t offset) {
    const bool is_donated =
        slice.space() == BufferSlice::RESULT && donor_of_.contains(slice.index());
    const Address address = {is_donated ? BufferSlice::ARGUMENT : slice.space(),
                             is_donated ? donor_of_[slice.index()] : slice.index(),
                             slice.offset() + offset};
    const auto next = stretches_.upper_bound(address);
    return stretches_.try_emplace(next, address, std::prev(next)->second);
  }

  std::map<int, int> donor_of_;
  // Each runs from its address to the next one's.
  std::map<Address, Stretch> stretches_ = {{{BufferSlice::ARGUMENT, -1, 0}, {}}};
};

}  // namespace

void ProtectDonatedArguments(proto::Executable& executable, MayOverwrite may_overwrite) {
  struct Use {
    int thunk;
    int position;
  };
  std::map<int, std::vector<Use>> argument_reads;
  std::map<int, Use> first_result_write;
  std::map<int, std::vector<BufferSlice*>> result_slices;
  for (int t = 0; t < executable.thunks_size(); ++t) {
    proto::Thunk& thunk = *executable.mutable_thunks(t);
    for (int i = 0; i < thunk.inputs_size(); ++i) {
      BufferSlice& slice = *thunk.mutable_inputs(i);
      if (slice.space() == BufferSlice::ARGUMENT) argument_reads[slice.index()].push_back({t, i});
      if (slice.space() == BufferSlice::RESULT) result_slices[slice.index()].push_back(&slice);
    }
    for (int i = 0; i < thunk.outputs_size(); ++i) {
      BufferSlice& slice = *thunk.mutable_outputs(i);
      if (slice.space() != BufferSlice::RESULT) continue;
      first_result_write.try_emplace(slice.index(), t, i);
      result_slices[slice.index()].push_back(&slice);
    }
  }
  for (const auto& donation : executable.donations()) {
    if (!first_result_write.contains(donation.result())) continue;
    const Use write = first_result_write[donation.result()];
    const proto::Thunk& writer = executable.thunks(write.thunk);
    if (std::ranges::all_of(argument_reads[donation.argument()], [&](const Use& read) {
          return read.thunk < write.thunk ||
                 (read.thunk == write.thunk && may_overwrite(writer, donation));
        })) {
      continue;
    }
    const BufferSlice result = writer.outputs(write.position);
    BufferSlice spare;
    spare.set_space(BufferSlice::ARENA);
    spare.set_offset(executable.arena_bytes());
    spare.set_size(result.size());
    executable.set_arena_bytes(spare.offset() + RoundUp(spare.size(), kBufferAlignment));
    for (BufferSlice* slice : result_slices[donation.result()]) *slice = spare;
    proto::Thunk& copy = *executable.add_thunks();
    copy.set_name(absl::StrCat("out", donation.result()));
    copy.mutable_copy();
    *copy.add_inputs() = spare;
    *copy.add_outputs() = result;
  }
}

void OrderAcrossStreams(proto::Executable& executable) {
  AccessHistory history(executable);
  // By the stream that waited.
  std::map<int, Latest> awaited;
  for (int number = 0; number < executable.thunks_size(); ++number) {
    proto::Thunk& thunk = *executable.mutable_thunks(number);
    Latest earlier;
    for (const auto* slices : {&thunk.inputs(), &thunk.outputs(), &thunk.scratch()}) {
      for (const BufferSlice& slice : *slices)
        history.Touch(slice, slices != &thunk.inputs(), thunk.stream(), number, earlier);
    }
    earlier.erase(thunk.stream());
    Latest& known = awaited[thunk.stream()];
    for (const auto& [stream, other] : earlier) {
      if (!known.contains(stream) || known[stream] < other) thunk.add_waits_for(other);
    }
    Merge(earlier, known);
  }
}

}  // namespace fusor
