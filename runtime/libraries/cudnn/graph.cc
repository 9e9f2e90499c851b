#include "runtime/libraries/cudnn/graph.h"

#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "support/status.h"

namespace fusor {
namespace {

// The notes not named here are for atomics, narrower types, and FFT and Winograd transforms.
bool IsForbidden(cudnnBackendNumericalNote_t note, bool exact_products) {
  if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return exact_products;
  return note != CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
}

absl::StatusOr<bool> IsAllowed(const CudnnDescriptor& engine, EngineFilter filter) {
  std::array<cudnnBackendBehaviorNote_t, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT> habits = {};
  ASSIGN_OR_RETURN(const int64_t habit_count,
                   engine.Get(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                              habits.data(), habits.size()));
  if (filter.precompiled && absl::c_linear_search(absl::MakeSpan(habits).subspan(0, habit_count),
                                                  CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION))
    return false;
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes = {};
  ASSIGN_OR_RETURN(const int64_t count,
                   engine.Get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                              notes.data(), notes.size()));
  return std::ranges::none_of(absl::MakeSpan(notes).subspan(0, count),
                              [&](auto note) { return IsForbidden(note, filter.exact_products); });
}

}  // namespace

CudnnDescriptor::CudnnDescriptor(const Cudnn& cudnn, cudnnBackendDescriptorType_t type)
    : cudnn_(&cudnn) {
  cudnnBackendDescriptor_t handle = nullptr;
  status_ = CUDNN_CALL(cudnn, cudnnBackendCreateDescriptor, type, &handle);
  if (status_.ok()) handle_.reset(handle, cudnn.api().cudnnBackendDestroyDescriptor);
}

CudnnDescriptor& CudnnDescriptor::Set(cudnnBackendAttributeName_t name,
                                      cudnnBackendAttributeType_t type, const void* values,
                                      int64_t count) {
  if (status_.ok())
    status_ = CUDNN_CALL(*cudnn_, cudnnBackendSetAttribute, get(), name, type, count, values);
  return *this;
}

CudnnDescriptor& CudnnDescriptor::Set(cudnnBackendAttributeName_t name,
                                      absl::Span<const int64_t> values) {
  return Set(name, CUDNN_TYPE_INT64, values.data(), std::ssize(values));
}

CudnnDescriptor& CudnnDescriptor::Set(cudnnBackendAttributeName_t name,
                                      const CudnnDescriptor& other) {
  return SetAll(name, {&other, 1});
}

CudnnDescriptor& CudnnDescriptor::SetAll(cudnnBackendAttributeName_t name,
                                         absl::Span<const CudnnDescriptor> others) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const CudnnDescriptor& other : others) handles.push_back(parts_.emplace_back(other).get());
  return Set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.data(), std::ssize(handles));
}

absl::StatusOr<CudnnDescriptor> CudnnDescriptor::Finalize() {
  if (!status_.ok()) return status_;
  RETURN_IF_ERROR(CUDNN_CALL(*cudnn_, cudnnBackendFinalize, get()));
  return *this;
}

absl::StatusOr<int64_t> CudnnDescriptor::Get(cudnnBackendAttributeName_t name,
                                             cudnnBackendAttributeType_t type, void* values,
                                             int64_t capacity) const {
  int64_t count = 0;
  RETURN_IF_ERROR(
      CUDNN_CALL(*cudnn_, cudnnBackendGetAttribute, get(), name, type, capacity, &count, values));
  return count;
}

absl::StatusOr<std::vector<CudnnDescriptor>> CudnnDescriptor::GetDescriptors(
    cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type) const {
  int64_t count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    ASSIGN_OR_RETURN(count, Get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, nullptr, 0));
  }
  std::vector<CudnnDescriptor> found;
  std::vector<cudnnBackendDescriptor_t> handles;
  while (std::ssize(found) < count) {
    handles.push_back(found.emplace_back(*cudnn_, type).get());
    found.back().parts_ = {*this};
    RETURN_IF_ERROR(found.back().status_);
  }
  if (count == 0) return found;
  ASSIGN_OR_RETURN(count, Get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles.data(), count));
  while (std::ssize(found) > count) found.pop_back();
  return found;
}

absl::StatusOr<CudnnPlan> CudnnPlan::Build(const Cudnn& cudnn, const CudnnDescriptor& config,
                                           EngineFilter filter) {
  ASSIGN_OR_RETURN(const auto engines, config.GetDescriptors(CUDNN_ATTR_ENGINECFG_ENGINE,
                                                             CUDNN_BACKEND_ENGINE_DESCRIPTOR));
  ASSIGN_OR_RETURN(const bool is_allowed, engines.empty() ? false : IsAllowed(engines[0], filter));
  if (!is_allowed) return Unimplemented("the engine breaks the numerical rules");
  cudnnHandle_t handle = cudnn.handle();
  ASSIGN_OR_RETURN(CudnnDescriptor descriptor,
                   CudnnDescriptor(cudnn, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                       .Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle)
                       .Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config)
                       .Finalize());
  CudnnPlan plan(cudnn, std::move(descriptor));
  RETURN_IF_ERROR(
      engines[0].Get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &plan.engine_, 1).status());
  RETURN_IF_ERROR(plan.plan_
                      .Get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                           &plan.workspace_bytes_, 1)
                      .status());
  return plan;
}

absl::Status CudnnPlan::ForEach(const Cudnn& cudnn, absl::Span<const CudnnDescriptor> operations,
                                EngineFilter filter, absl::FunctionRef<bool(CudnnPlan)> visit) {
  cudnnHandle_t handle = cudnn.handle();
  ASSIGN_OR_RETURN(const CudnnDescriptor graph,
                   CudnnDescriptor(cudnn, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                       .SetAll(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
                       .Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &handle)
                       .Finalize());

  int next_rank = 0;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    ASSIGN_OR_RETURN(const CudnnDescriptor heuristics,
                     CudnnDescriptor(cudnn, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                         .Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                         .Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode)
                         .Finalize());
    ASSIGN_OR_RETURN(const auto configs,
                     heuristics.GetDescriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                               CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
    for (const CudnnDescriptor& config : configs) {
      const int rank = next_rank++;
      if (rank < filter.first_rank) continue;
      absl::StatusOr<CudnnPlan> plan = Build(cudnn, config, filter);
      if (!plan.ok()) continue;  // A suggested engine may still refuse.
      plan->rank_ = rank;
      if (!visit(*std::move(plan))) return absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

absl::Status CudnnPlan::Enqueue(Stream& stream, absl::Span<void* const> buffers,
                                void* workspace) const {
  absl::InlinedVector<int64_t, 8> ids(buffers.size());
  std::iota(ids.begin(), ids.end(), 0);
  ASSIGN_OR_RETURN(const CudnnDescriptor pack,
                   CudnnDescriptor(*cudnn_, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                       .Set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                            buffers.data(), std::ssize(buffers))
                       .Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
                       .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &workspace)
                       .Finalize());
  RETURN_IF_ERROR(cudnn_->UseStream(stream));
  return CUDNN_CALL(*cudnn_, cudnnBackendExecute, cudnn_->handle(), plan_.get(), pack.get());
}

}  // namespace fusor
