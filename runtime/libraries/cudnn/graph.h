// cuDNN's graph API, in which everything is a descriptor with typed attributes.

#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/libraries/cudnn/cudnn.h"

namespace fusor {

// Its first error sticks, so a caller sets every attribute and checks once, at Finalize.
class CudnnDescriptor {
 public:
  CudnnDescriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  CudnnDescriptor& Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       const void* values, int64_t count = 1);
  CudnnDescriptor& Set(cudnnBackendAttributeName_t name, absl::Span<const int64_t> values);
  CudnnDescriptor& Set(cudnnBackendAttributeName_t name, const CudnnDescriptor& other);
  CudnnDescriptor& SetAll(cudnnBackendAttributeName_t name,
                          absl::Span<const CudnnDescriptor> others);
  absl::StatusOr<CudnnDescriptor> Finalize();

  // Fills in at most `capacity` values, and returns how many there are.
  absl::StatusOr<int64_t> Get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                              void* values, int64_t capacity) const;
  absl::StatusOr<std::vector<CudnnDescriptor>> GetDescriptors(
      cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type) const;

 private:
  const Cudnn* cudnn_;
  std::shared_ptr<void> handle_;
  // Those that this one refers to.
  std::vector<CudnnDescriptor> parts_;
  absl::Status status_;
};

// Which of the engines that cuDNN suggests to consider. All are repeatable and keep the numerical
// rules.
struct EngineFilter {
  int first_rank = 0;
  // Rules out tensor cores, which round f32 to TF32.
  bool exact_products = false;
  // Rules out those that compile a kernel as they are set up, which takes about a second.
  bool precompiled = false;
};

// A graph of operations, and the engine that runs it.
class CudnnPlan {
 public:
  // Offers `visit` each engine, best first, until it returns false.
  static absl::Status ForEach(const Cudnn& cudnn, absl::Span<const CudnnDescriptor> operations,
                              EngineFilter filter, absl::FunctionRef<bool(CudnnPlan)> visit);

  // Its place among the suggestions.
  int rank() const { return rank_; }
  // cuDNN's number for it.
  int64_t engine() const { return engine_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }
  // Each tensor's id is its position in `buffers`.
  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers, void* workspace) const;

 private:
  CudnnPlan(const Cudnn& cudnn, CudnnDescriptor plan) : cudnn_(&cudnn), plan_(std::move(plan)) {}
  static absl::StatusOr<CudnnPlan> Build(const Cudnn& cudnn, const CudnnDescriptor& config,
                                         EngineFilter filter);

  const Cudnn* cudnn_;
  CudnnDescriptor plan_;
  int rank_ = 0;
  int64_t engine_ = 0;
  int64_t workspace_bytes_ = 0;
};

}  // namespace fusor
