#include "runtime/cuda/cuda_stream.h"

#include "runtime/cuda/conditional_node.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/fill_kernels.h"
#include "runtime/cuda/graph_pieces.h"
#include "runtime/cuda/graph_resources.h"
#include "runtime/cuda/recording_streams.h"
#include "support/status.h"

namespace fusor {
namespace {

class CudaEvent : public Event {
 public:
  explicit CudaEvent(CUevent event) : event_(event) {}
  CUevent get() const { return event_.get(); }

  absl::Status Synchronize() const override { return CUDA_CALL(cuEventSynchronize, get()); }
  absl::StatusOr<double> MicrosecondsSince(const Event& start) const override {
    float milliseconds = 0;
    RETURN_IF_ERROR(Synchronize());
    RETURN_IF_ERROR(CUDA_CALL(cuEventElapsedTime, &milliseconds,
                              static_cast<const CudaEvent&>(start).get(), get()));
    return 1e3 * milliseconds;
  }

 private:
  Owned<CUevent, &CudaDriver::cuEventDestroy> event_;
};

class CudaStream : public Stream {
 public:
  CudaStream(CUstream stream, bool owned) : stream_(stream), owner_(owned ? stream : nullptr) {}
  ~CudaStream() override {
    if (owner_) Cuda().cuStreamSynchronize(stream_);
  }

  absl::Status Copy(void* target, const void* source, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    return CUDA_CALL(cuMemcpyAsync, AsDevicePointer(target), AsDevicePointer(source), bytes,
                     stream_);
  }

  absl::Status Zero(void* target, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    return CUDA_CALL(cuMemsetD8Async, AsDevicePointer(target), 0, bytes, stream_);
  }

  absl::StatusOr<std::unique_ptr<Event>> Record() override { return Mark(CU_EVENT_DEFAULT); }
  absl::StatusOr<std::unique_ptr<Event>> RecordUntimed() override {
    return Mark(CU_EVENT_DISABLE_TIMING);
  }
  absl::Status RecordAgain(Event& event) override {
    return CUDA_CALL(cuEventRecord, static_cast<CudaEvent&>(event).get(), stream_);
  }

  absl::Status WaitFor(const Event& event) override {
    return CUDA_CALL(cuStreamWaitEvent, stream_, static_cast<const CudaEvent&>(event).get(), 0);
  }

  absl::Status Synchronize() override { return CUDA_CALL(cuStreamSynchronize, stream_); }

  absl::Status While(const void* pred, absl::FunctionRef<absl::Status(Stream&)> body) override {
    if (!IsCapturing()) return Stream::While(pred, body);
    ASSIGN_OR_RETURN(const ConditionalNode loop, ConditionalNode::AppendLoop(stream_, pred));
    return loop.Fill(0, [&](CUstream inner) { return body(*BorrowCudaStream(inner)); });
  }

  absl::Status Switch(const void* index, bool is_pred, int branches,
                      absl::FunctionRef<absl::Status(Stream&, int)> branch) override {
    if (!IsCapturing()) return Stream::Switch(index, is_pred, branches, branch);
    ASSIGN_OR_RETURN(const ConditionalNode choice,
                     ConditionalNode::AppendSwitch(stream_, index, is_pred, branches));
    for (int i = 0; i < branches; ++i) {
      RETURN_IF_ERROR(
          choice.Fill(i, [&](CUstream inner) { return branch(*BorrowCudaStream(inner), i); }));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      std::function<absl::Status(Stream&)> work) override;

  std::optional<uint64_t> CaptureId() const override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    Cuda().cuStreamGetCaptureInfo(stream_, &status, &id, nullptr, nullptr, nullptr, nullptr);
    return status != CU_STREAM_CAPTURE_STATUS_NONE ? std::optional(id) : std::nullopt;
  }

  absl::Status HoldForCapture(const std::shared_ptr<void>& resource) override {
    ASSIGN_OR_RETURN(const CapturePoint point, CapturePoint::Of(stream_));
    return HoldInGraph(point.graph, resource);
  }

  void* native_handle() const override { return stream_; }

  absl::StatusOr<uint64_t> Id() const override {
    unsigned long long id = 0;
    RETURN_IF_ERROR(CUDA_CALL(cuStreamGetId, stream_, &id));
    return id;
  }

 private:
  absl::StatusOr<std::unique_ptr<Event>> Mark(unsigned flags) {
    CUevent handle = nullptr;
    RETURN_IF_ERROR(CUDA_CALL(cuEventCreate, &handle, flags));
    auto event = std::make_unique<CudaEvent>(handle);
    RETURN_IF_ERROR(CUDA_CALL(cuEventRecord, handle, stream_));
    return event;
  }

  CUstream stream_;
  Owned<CUstream, &CudaDriver::cuStreamDestroy> owner_;
};

struct Captured {
  Owned<CUgraph, &CudaDriver::cuGraphDestroy> graph;
  GraphPieces pieces;
};

// Every stream that a recording passes through has to be a recording stream.
class Recorder : public CudaStream {
 public:
  explicit Recorder(CUstream stream) : CudaStream(stream, /*owned=*/true) {}

  CUstream handle() const { return static_cast<CUstream>(native_handle()); }

  // With no graph, if another thread has spoilt the capture.
  absl::StatusOr<Captured> CaptureGraph(absl::FunctionRef<absl::Status(Stream&)> work) {
    Captured captured;
    pieces_ = &captured.pieces;
    RETURN_IF_ERROR(CUDA_CALL(cuStreamBeginCapture, handle(), CU_STREAM_CAPTURE_MODE_RELAXED));
    absl::Status status = work(*this);
    CUgraph graph = nullptr;
    const CUresult ending = Cuda().cuStreamEndCapture(handle(), &graph);
    pieces_ = nullptr;
    sides_.clear();
    if (ending == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) return Captured();
    captured.graph.reset(graph);
    status.Update(ToStatus(ending, "cuStreamEndCapture"));
    RETURN_IF_ERROR(status);
    ASSIGN_OR_RETURN(CUcontext context, ContextOf(handle()));
    ASSIGN_OR_RETURN(const NodeMap fills, ReplaceMemsetsByKernels(graph, context));
    captured.pieces.Replace(fills);
    return captured;
  }

  absl::Status EndPiece(int number) override { return pieces_->End(handle(), number); }

  absl::StatusOr<Stream*> SideStream(int number, Stream&) override {
    while (std::ssize(sides_) <= number) {
      ASSIGN_OR_RETURN(CUstream side, CreateRecordingStream());
      sides_.emplace_back(std::make_unique<Recorder>(side))->pieces_ = pieces_;
    }
    return sides_[number].get();
  }

 private:
  // During a capture.
  GraphPieces* pieces_ = nullptr;
  std::vector<std::unique_ptr<Recorder>> sides_;
};

class CudaGraph : public Recording {
 public:
  CudaGraph(std::unique_ptr<Recorder> recorder, Captured captured, CUgraphExec runnable)
      : recorder_(std::move(recorder)), captured_(std::move(captured)), runnable_(runnable) {}

  absl::Status Replay(Stream& stream) override {
    return CUDA_CALL(cuGraphLaunch, runnable_.get(), static_cast<CUstream>(stream.native_handle()));
  }

  absl::StatusOr<bool> Patch(absl::FunctionRef<absl::Status(Stream&)> work) override {
    ASSIGN_OR_RETURN(CUcontext context, ContextOf(recorder_->handle()));
    ASSIGN_OR_RETURN(const Captured changed, recorder_->CaptureGraph(work));
    return changed.graph && captured_.pieces.Patch(runnable_.get(), changed.pieces, context);
  }

 private:
  std::unique_ptr<Recorder> recorder_;
  Captured captured_;
  Owned<CUgraphExec, &CudaDriver::cuGraphExecDestroy> runnable_;
};

absl::StatusOr<std::unique_ptr<Recording>> CudaStream::Capture(
    std::function<absl::Status(Stream&)> work) {
  const absl::StatusOr<CUstream> handle = CreateRecordingStream();
  if (!handle.ok()) return nullptr;
  auto recorder = std::make_unique<Recorder>(*handle);
  ASSIGN_OR_RETURN(Captured captured, recorder->CaptureGraph(work));
  if (!captured.graph) return nullptr;
  CUgraphExec runnable = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuGraphInstantiateWithFlags, &runnable, captured.graph.get(), 0));
  return std::make_unique<CudaGraph>(std::move(recorder), std::move(captured), runnable);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> CreateCudaStream() {
  CUstream stream = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  return std::make_unique<CudaStream>(stream, /*owned=*/true);
}

std::unique_ptr<Stream> BorrowCudaStream(void* handle) {
  return std::make_unique<CudaStream>(static_cast<CUstream>(handle), /*owned=*/false);
}

}  // namespace fusor
