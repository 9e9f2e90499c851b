#include "runtime/timing/library_race.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "ir/serialization/shape_proto.h"
#include "runtime/device_arrays.h"
#include "support/status.h"

namespace fusor {
namespace {

// The buffers of one product, and a stream to try kernels on.
class Track {
 public:
  absl::Status Prepare(Device& device, const proto::Thunk& thunk, int64_t scratch_bytes) {
    const bool is_matmul = thunk.has_cublas_matmul();
    const auto& matmul = thunk.cublas_matmul();
    const auto& convolution = thunk.cudnn_convolution();
    ASSIGN_OR_RETURN(const Type operands,
                     FromProto(is_matmul ? matmul.operand_type() : convolution.type()));
    ASSIGN_OR_RETURN(const Type result,
                     FromProto(is_matmul ? matmul.result_type() : convolution.type()));
    for (const proto::BufferSlice& input : thunk.inputs())
      shapes_.push_back({operands, {1, input.size() / ByteWidth(operands)}});
    shapes_.push_back({result, {1, thunk.outputs(0).size() / ByteWidth(result)}});
    ASSIGN_OR_RETURN(arrays_, DeviceArrays::Allocate(device, shapes_));
    ASSIGN_OR_RETURN(scratch_, device.Allocate(scratch_bytes));
    ASSIGN_OR_RETURN(stream_, device.CreateStream());
    for (size_t i = 0; i + 1 < shapes_.size(); ++i)
      RETURN_IF_ERROR(FillRandom(*stream_, arrays_.addresses[i], shapes_[i], i));
    return absl::OkStatus();
  }

  // One run tells enough of a kernel that is long, or far behind `best`.
  absl::StatusOr<double> Microseconds(const LibraryKernel& kernel, double best) {
    constexpr double kLongUs = 2000;
    constexpr double kLaunchingUs = 100;
    const auto run = [&] { return Run(kernel, *stream_); };
    RETURN_IF_ERROR(run());
    ASSIGN_OR_RETURN(const double once, MeanMicroseconds(*stream_, 1, run));
    if (once > std::min(kLongUs, 1.5 * best + kLaunchingUs)) return once;

    // From a recording, because a small kernel takes less time to run than to launch.
    constexpr int kRuns = 4;
    ASSIGN_OR_RETURN(const auto recording, stream_->Capture([&](Stream& recorder) {
      for (int i = 0; i < kRuns; ++i) RETURN_IF_ERROR(Run(kernel, recorder));
      return absl::OkStatus();
    }));
    if (recording == nullptr) return MeanMicroseconds(*stream_, kRuns, run);
    const auto replay = [&] { return recording->Replay(*stream_); };
    RETURN_IF_ERROR(replay());
    ASSIGN_OR_RETURN(const double time, MeanMicroseconds(*stream_, 2, replay));
    return time / kRuns;
  }

  // Spoils the first operand.
  absl::StatusOr<bool> KeepsNan(const LibraryKernel& kernel) {
    const Literal nan = Literal::OfScalar(shapes_[0].type(), Scalar::Real(NAN));
    RETURN_IF_ERROR(Fill(*stream_, arrays_.addresses[0], shapes_[0].bytes(), nan));
    RETURN_IF_ERROR(Run(kernel, *stream_));
    Literal first({shapes_.back().type(), {}});
    RETURN_IF_ERROR(stream_->Copy(first.data(), arrays_.addresses.back(), first.shape().bytes()));
    RETURN_IF_ERROR(stream_->Synchronize());
    return std::isnan(first.GetNumber(0));
  }

 private:
  absl::Status Run(const LibraryKernel& kernel, Stream& stream) const {
    return kernel.enqueue(stream, arrays_.addresses, scratch_.get());
  }

  std::vector<Shape> shapes_;
  DeviceArrays arrays_;
  DeviceBuffer scratch_;
  // Last, because its destructor waits for the work that uses the rest.
  std::unique_ptr<Stream> stream_;
};

}  // namespace

absl::StatusOr<RaceWinner> RaceKernels(Device& device, const proto::Thunk& thunk,
                                       absl::Span<const LibraryKernel> kernels, std::ostream* log) {
  Track track;
  RETURN_IF_ERROR(track.Prepare(
      device, thunk, std::ranges::max(kernels, {}, &LibraryKernel::scratch_bytes).scratch_bytes));
  std::vector<RaceWinner> finishers;
  double best = INFINITY;
  absl::Status failure = Unimplemented("the library's ReLU loses NaNs");
  for (size_t i = 0; i < kernels.size(); ++i) {
    const absl::StatusOr<double> time = track.Microseconds(kernels[i], best);
    if (!time.ok()) {
      failure = time.status();
      continue;
    }
    finishers.push_back({i, *time});
    best = std::min(best, *time);
    if (log == nullptr) continue;
    *log << absl::StrFormat("%s: algorithm %d: %.1f us, %d bytes of scratch\n", thunk.name(),
                            kernels[i].algorithm, *time, kernels[i].scratch_bytes);
  }
  std::ranges::stable_sort(finishers, {}, &RaceWinner::microseconds);
  if (!thunk.cublas_matmul().epilogue().relu() && !thunk.cudnn_convolution().epilogue().relu() &&
      !finishers.empty())
    return finishers[0];
  for (const RaceWinner& finisher : finishers) {
    ASSIGN_OR_RETURN(const bool keeps_nan, track.KeepsNan(kernels[finisher.index]));
    if (keeps_nan) return finisher;
  }
  return failure;
}

}  // namespace fusor
