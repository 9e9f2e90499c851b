#include "runtime/timing/stopwatch.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// How many times the size of L2 passes through it between two uses of the same input.
constexpr int kCacheTurnovers = 6;

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

absl::StatusOr<Stopwatch> Stopwatch::Create(Device& device, absl::Span<const Shape> arguments,
                                            absl::Span<const Shape> results, Cache cache) {
  const int64_t turnover =
      cache == Cache::kCold ? kCacheTurnovers * device.description().l2_bytes : 0;
  const int64_t moved = std::max<int64_t>(TotalBytes(arguments) + TotalBytes(results), 1);
  Stopwatch watch;
  watch.cache_ = cache;
  watch.batch_size_ = static_cast<int>(std::clamp<int64_t>(4 * turnover / moved, 3, 24));
  watch.copy_bytes_ = turnover;
  ASSIGN_OR_RETURN(watch.copy_buffer_, device.Allocate(2 * watch.copy_bytes_));
  ASSIGN_OR_RETURN(watch.stream_, device.CreateStream());
  RETURN_IF_ERROR(
      FillRandom(*watch.stream_, watch.copy_buffer_.get(), {Type::kF32, {turnover / 4}}, 0));
  // Each batch starts with a large copy, so it never needs more sets than it has runs.
  const int64_t sets = std::clamp<int64_t>(CeilDiv(turnover, moved), 1, watch.batch_size_);
  for (int64_t set = 0; set < sets; ++set) {
    ASSIGN_OR_RETURN(DeviceArrays inputs, DeviceArrays::Allocate(device, arguments));
    for (size_t i = 0; i < arguments.size(); ++i) {
      RETURN_IF_ERROR(
          set == 0 ? FillRandom(*watch.stream_, inputs.buffers[i].get(), arguments[i], i)
                   : watch.stream_->Copy(inputs.addresses[i], watch.argument_sets_[0].addresses[i],
                                         arguments[i].bytes()));
    }
    watch.argument_sets_.push_back(std::move(inputs));
    ASSIGN_OR_RETURN(watch.result_sets_.emplace_back(), DeviceArrays::Allocate(device, results));
  }
  return watch;
}

absl::Status Stopwatch::EnqueueLargeCopy() {
  return stream_->Copy(copy_buffer_.get() + copy_bytes_, copy_buffer_.get(), copy_bytes_);
}

absl::Status Stopwatch::EnqueueRun(Executable& executable) {
  const size_t set = runs_++ % argument_sets_.size();
  return executable.Enqueue(*stream_, argument_sets_[set].addresses, result_sets_[set].addresses);
}

absl::StatusOr<double> Stopwatch::WarmMicroseconds(Executable& executable, double time_to_beat) {
  constexpr double kLongUs = 2000;
  constexpr double kLaunchingUs = 100;
  constexpr int kRuns = 4;
  const auto run = [&] { return EnqueueRun(executable); };
  ASSIGN_OR_RETURN(const double once, MeanMicroseconds(*stream_, 1, run));
  if (once > std::min(kLongUs, 1.5 * time_to_beat + kLaunchingUs)) return once;
  ASSIGN_OR_RETURN(const auto recording, executable.Record(*stream_, argument_sets_[0].addresses,
                                                           result_sets_[0].addresses, kRuns));
  if (recording == nullptr) return MeanMicroseconds(*stream_, kRuns, run);
  const auto replay = [&] { return recording->Replay(*stream_); };
  RETURN_IF_ERROR(replay());
  ASSIGN_OR_RETURN(const double time, MeanMicroseconds(*stream_, 2, replay));
  return time / kRuns;
}

// There may be more sets than an executable keeps recordings for.
absl::StatusOr<std::vector<std::unique_ptr<Recording>>> Stopwatch::RecordEachSet(
    Executable& executable) {
  std::vector<std::unique_ptr<Recording>> recordings;
  for (size_t set = 0; executable.is_worth_recording() && set < argument_sets_.size(); ++set) {
    absl::StatusOr<std::unique_ptr<Recording>> recording =
        executable.Record(*stream_, argument_sets_[set].addresses, result_sets_[set].addresses, 1);
    if (!recording.ok() || *recording == nullptr) return std::vector<std::unique_ptr<Recording>>();
    RETURN_IF_ERROR(recordings.emplace_back(*std::move(recording))->Replay(*stream_));
  }
  return recordings;
}

absl::StatusOr<double> Stopwatch::Microseconds(Executable& executable, int batches,
                                               double time_to_beat) {
  RETURN_IF_ERROR(EnqueueRun(executable));
  if (cache_ == Cache::kWarm) return WarmMicroseconds(executable, time_to_beat);
  ASSIGN_OR_RETURN(const auto recordings, RecordEachSet(executable));
  const auto run = [&] {
    return recordings.empty() ? EnqueueRun(executable)
                              : recordings[runs_++ % recordings.size()]->Replay(*stream_);
  };
  std::vector<double> times(batches);
  for (double& time : times) {
    // The copy empties L2, and keeps the device busy while the host enqueues the batch.
    RETURN_IF_ERROR(EnqueueLargeCopy());
    ASSIGN_OR_RETURN(time, MeanMicroseconds(*stream_, batch_size_, run));
  }
  return Median(std::move(times));
}

absl::StatusOr<bool> Stopwatch::KeepsNan(Executable& executable) {
  const std::vector<Shape>& shapes = executable.argument_shapes();
  const std::vector<void*>& arguments = argument_sets_[0].addresses;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Literal nans =
        Literal::OfNumbers({shapes[i].type(), {1024}}, std::vector<double>(1024, NAN));
    RETURN_IF_ERROR(Fill(*stream_, arguments[i], shapes[i].bytes(), nans));
  }
  RETURN_IF_ERROR(executable.Enqueue(*stream_, arguments, result_sets_[0].addresses));
  Literal first({executable.result_shapes()[0].type(), {}});
  RETURN_IF_ERROR(stream_->Copy(first.data(), result_sets_[0].addresses[0], first.shape().bytes()));
  for (size_t i = 0; i < shapes.size(); ++i)
    RETURN_IF_ERROR(FillRandom(*stream_, arguments[i], shapes[i], i));
  return std::isnan(first.GetNumber(0));
}

absl::StatusOr<std::vector<double>> Stopwatch::MicrosecondsOfThunks(Executable& executable,
                                                                    int runs) {
  // The host takes about as long to launch this many thunks as the device does to copy.
  constexpr size_t kThunksPerCopy = 8;
  std::vector<std::vector<double>> times(executable.thunks().size());
  for (int run = 0; run < runs; ++run) {
    for (size_t i = 0; i <= times.size(); i += kThunksPerCopy) RETURN_IF_ERROR(EnqueueLargeCopy());
    ASSIGN_OR_RETURN(
        const std::vector<double> once,
        executable.TimeThunks(*stream_, argument_sets_[0].addresses, result_sets_[0].addresses));
    for (size_t i = 0; i < times.size(); ++i) times[i].push_back(once[i]);
  }
  std::vector<double> medians;
  std::ranges::transform(times, std::back_inserter(medians), Median);
  return medians;
}

absl::StatusOr<double> Stopwatch::CopyBytesPerMicrosecond() {
  RETURN_IF_ERROR(EnqueueLargeCopy());
  ASSIGN_OR_RETURN(const double time,
                   MeanMicroseconds(*stream_, 10, [&] { return EnqueueLargeCopy(); }));
  return 2.0 * static_cast<double>(copy_bytes_) / time;
}

}  // namespace fusor
