#include "runtime/cuda/graph_resources.h"

#include <atomic>
#include <mutex>
#include <vector>

#include "support/status.h"

namespace fusor {
namespace {

struct Held {
  CUcontext context;
  std::shared_ptr<void> resource;
};

struct Released {
  std::mutex mutex;
  std::vector<Held> list;
  std::atomic<bool> is_empty = true;
};

// Never destroyed, since a graph may go while the process exits.
Released& ReleasedSoFar() {
  static auto* const kReleased = new Released;
  return *kReleased;
}

void OnRelease(void* pointer) {
  const std::unique_ptr<Held> held(static_cast<Held*>(pointer));
  Released& released = ReleasedSoFar();
  const std::lock_guard lock(released.mutex);
  released.list.push_back(std::move(*held));
  released.is_empty = false;
}

}  // namespace

absl::Status HoldInGraph(CUgraph graph, std::shared_ptr<void> resource) {
  auto held = std::make_unique<Held>(nullptr, std::move(resource));
  RETURN_IF_ERROR(CUDA_CALL(cuCtxGetCurrent, &held->context));
  CUuserObject object = nullptr;
  RETURN_IF_ERROR(CUDA_CALL(cuUserObjectCreate, &object, held.get(), OnRelease, 1,
                            CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  std::ignore = held.release();
  const absl::Status status = CUDA_CALL(cuGraphRetainUserObject, graph, object, 1, 0);
  Cuda().cuUserObjectRelease(object, 1);
  return status;
}

void FreeReleasedResources(CUcontext current) {
  Released& released = ReleasedSoFar();
  if (released.is_empty) return;
  std::vector<std::shared_ptr<void>> freed_without_the_lock;
  const std::lock_guard lock(released.mutex);
  for (Held& held : released.list) {
    if (held.context == current) freed_without_the_lock.push_back(std::move(held.resource));
  }
  std::erase_if(released.list, [](const Held& held) { return held.resource == nullptr; });
  released.is_empty = released.list.empty();
}

}  // namespace fusor
