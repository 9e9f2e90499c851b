#include "runtime/thunks/replayer.h"

#include <array>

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
    absl::Status Replay(Stream& stream) override {
      ++static_cast<CountingStream&>(stream).replays;
      return absl::OkStatus();
    }
  };

  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      std::function<absl::Status(Stream&)>) override {
    ++recordings;
    return is_spoiled ? nullptr : std::make_unique<Counted>();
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
  int recordings = 0;
  int replays = 0;
  int launches = 0;
};

class ReplayerTest : public testing::Test {
 protected:
  void Append(int count) {
    for (int i = 0; i < count; ++i) thunks_.Append({}, std::make_unique<Idle>());
  }

  // Goes round that many frames, and counts afresh.
  void Run(int frames, int rounds) {
    stream_.recordings = stream_.replays = 0;
    for (int i = 0; i < frames * rounds; ++i)
      ASSERT_OK(replayer_.Enqueue(stream_, {{}, {}, &arenas_[i % frames]}));
  }

  std::array<char, 32> arenas_ = {};
  RunContext context_;
  ThunkSequence thunks_{context_};
  Replayer replayer_{thunks_};
  CountingStream stream_;
};

TEST_F(ReplayerTest, TheFirstFrameToRepeatIsRecordedAtOnce) {
  Append(5000);
  Run(1, 2);
  EXPECT_EQ(stream_.replays, 1);
}

TEST_F(ReplayerTest, ASpoiledRecordingLeavesTheRunWholeAndIsTriedAgain) {
  Append(8);
  stream_.is_spoiled = true;
  Run(1, 3);
  EXPECT_EQ(stream_.launches, 3 * 8);
  stream_.is_spoiled = false;
  Run(1, 1);
  EXPECT_EQ(stream_.replays, 1);
}

TEST_F(ReplayerTest, AShortSequenceRecordsEachFrameThatRepeats) {
  Append(8);
  Run(32, 2);
  EXPECT_EQ(stream_.replays, 32);
}

TEST_F(ReplayerTest, ALongSequenceSpreadsItsRecordingsAndEndsWithAll) {
  Append(200);
  Run(16, 2);
  EXPECT_EQ(stream_.recordings, 4);
  Run(16, 8);
  EXPECT_EQ(stream_.recordings, 12);
  Run(16, 1);
  EXPECT_EQ(stream_.replays, 16);
}

TEST_F(ReplayerTest, WithoutRationingTwoRoundsRecordAll) {
  Append(200);
  replayer_.StopRationing();
  Run(16, 2);
  EXPECT_EQ(stream_.recordings, 16);
}

}  // namespace
}  // namespace fusor
