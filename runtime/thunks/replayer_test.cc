#include "runtime/thunks/replayer.h"

#include <array>

#include "support/status.h"
#include "support/testing.h"

namespace fusor {
namespace {

struct Idle : Thunk {
  absl::Status Enqueue(Stream& stream, absl::Span<void* const>) override {
    return stream.Zero(nullptr, 0);
  }
};

struct CountingStream : Stream {
  struct Counted : Recording {
    explicit Counted(CountingStream& maker) : maker_(maker) {}
    absl::Status Replay(Stream&) override {
      ++maker_.replays;
      return absl::OkStatus();
    }
    absl::StatusOr<bool> Patch(absl::FunctionRef<absl::Status(Stream&)> work) override {
      CountingStream recorder;
      RETURN_IF_ERROR(work(recorder));
      maker_.patched += recorder.launches;
      return maker_.can_patch;
    }
    CountingStream& maker_;
  };

  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      std::function<absl::Status(Stream&)>) override {
    ++recordings;
    return is_spoiled ? nullptr : std::make_unique<Counted>(*this);
  }
  absl::Status Copy(void*, const void*, int64_t) override { return absl::OkStatus(); }
  absl::Status Zero(void*, int64_t) override {
    ++launches;
    return absl::OkStatus();
  }
  absl::StatusOr<std::unique_ptr<Event>> Record() override { return nullptr; }
  absl::Status RecordAgain(Event&) override { return absl::OkStatus(); }
  absl::Status WaitFor(const Event&) override { return absl::OkStatus(); }
  absl::Status Synchronize() override { return absl::OkStatus(); }
  void* native_handle() const override { return nullptr; }
  absl::StatusOr<uint64_t> Id() const override { return 0; }

  bool is_spoiled = false;
  bool can_patch = true;
  int recordings = 0;
  int patched = 0;
  int replays = 0;
  int launches = 0;
};

// Of its 8 thunks, the first two read the argument.
class ReplayerTest : public testing::Test {
 protected:
  ThunkSequence Sequence() const {
    ThunkSequence thunks(context_);
    for (int i = 0; i < 8; ++i) {
      proto::Thunk description;
      if (i < 2) description.add_inputs();
      thunks.Append(description, std::make_unique<Idle>());
    }
    return thunks;
  }

  // Goes round that many addresses for the argument, and counts afresh.
  void Run(int frames, int rounds, void* arena = nullptr) {
    stream_.recordings = stream_.replays = stream_.patched = 0;
    for (int i = 0; i < frames * rounds; ++i) {
      void* argument = &memory_[i % frames];
      ASSERT_OK(replayer_.Enqueue(stream_, {{&argument, 1}, {}, arena}));
    }
  }

  std::array<char, 100> memory_ = {};
  RunContext context_;
  Replayer replayer_{Sequence()};
  CountingStream stream_;
};

TEST_F(ReplayerTest, AddressesThatNeverRepeatPatchOneRecording) {
  Run(100, 1);
  EXPECT_EQ(stream_.launches, 8);
  EXPECT_EQ(stream_.recordings, 1);
  EXPECT_EQ(stream_.replays, 99);
  EXPECT_EQ(stream_.patched, 98 * 2);
}

TEST_F(ReplayerTest, AFewSetsOfAddressesEndWithNothingToPatch) {
  Run(5, 3);
  Run(5, 2);
  EXPECT_EQ(stream_.recordings + stream_.patched, 0);
  EXPECT_EQ(stream_.replays, 10);
}

TEST_F(ReplayerTest, EveryThunkMovesWithTheArena) {
  Run(1, 2);
  Run(1, 1, memory_.data());
  EXPECT_EQ(stream_.patched, 8);
}

TEST_F(ReplayerTest, WhatCannotBePatchedIsRecordedAgain) {
  stream_.can_patch = false;
  Run(5, 1);
  EXPECT_EQ(stream_.recordings, 4);
}

TEST_F(ReplayerTest, ASpoiledRecordingLeavesTheRunWholeAndIsTriedAgain) {
  stream_.is_spoiled = true;
  Run(1, 3);
  EXPECT_EQ(stream_.launches, 3 * 8);
  stream_.is_spoiled = false;
  Run(1, 1);
  EXPECT_EQ(stream_.replays, 1);
}

}  // namespace
}  // namespace fusor
