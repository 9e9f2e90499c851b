#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/btree_set.h"
#include "runtime/thunks/thunk.h"

namespace fusor {

// What the thunks of every computation share. The executable fills it in before each run.
struct RunContext {
  char* constants = nullptr;
  char* barriers = nullptr;
  // By stream.
  std::map<int, Workspace> workspaces;
  absl::Span<const std::unique_ptr<Stream>> side_streams;
};

// The thunks of one computation.
class ThunkSequence {
 public:
  // What a sequence's slices are relative to, apart from the context.
  struct Frame {
    absl::Span<void* const> arguments;
    absl::Span<void* const> results;
    void* arena;
  };

  explicit ThunkSequence(const RunContext& context) : context_(&context) {}

  void Append(const proto::Thunk& description, std::shared_ptr<Thunk> thunk);
  // The same thunks, from `first` up to `end`.
  ThunkSequence Stretch(int first, int end) const;
  // Side streams start after the work that `stream` already has, and end before what it gets next.
  absl::Status Enqueue(Stream& stream, const Frame& frame);
  // The same, with each thunk as a piece of the recording.
  absl::Status Record(Stream& recorder, const Frame& frame);
  // Only the pieces whose addresses differ between the two frames.
  absl::Status RecordMoved(Stream& recorder, const Frame& before, const Frame& frame);
  // All of a frame that matters to these thunks.
  std::vector<void*> AddressesIn(const Frame& frame) const;
  // Runs every thunk on `stream`, waits, and returns the microseconds that each took.
  absl::StatusOr<std::vector<double>> Time(Stream& stream, const Frame& frame);

  size_t size() const { return steps_.size(); }
  const Thunk& operator[](size_t i) const { return *steps_[i].thunk; }
  const std::string& name(size_t i) const { return steps_[i].name; }
  // The user's ops that a thunk computes, for people to read.
  const std::string& sources(size_t i) const { return steps_[i].sources; }
  // Of the last Enqueue.
  int64_t launches() const { return launches_; }
  int side_streams() const { return side_streams_; }
  double recorded_launches() const { return recorded_launches_; }
  bool branches() const { return branches_; }

 private:
  struct Step {
    std::string name;
    std::string sources;
    std::shared_ptr<Thunk> thunk;
    int stream;
    std::vector<int> waits_for;
    bool is_awaited = false;
    std::vector<proto::BufferSlice> slices;
    // Refilled on each run.
    std::vector<void*> addresses;
    std::shared_ptr<Event> done;
  };

  void Append(Step step);
  void* BaseOf(const proto::BufferSlice& slice, const Frame& frame) const;
  absl::Status EnqueueStep(Step& step, Stream& stream, const Frame& frame);
  absl::Status EnqueueSteps(absl::Span<Stream* const> streams, const Frame& frame,
                            bool ends_pieces);
  absl::Status EnqueueOnAllStreams(Stream& stream, const Frame& frame, bool ends_pieces);

  const RunContext* context_;
  std::vector<Step> steps_;
  int side_streams_ = 0;
  int64_t launches_ = 0;
  double recorded_launches_ = 0;
  bool branches_ = false;
  absl::btree_set<int> arguments_used_;
  absl::btree_set<int> results_used_;
};

}  // namespace fusor
