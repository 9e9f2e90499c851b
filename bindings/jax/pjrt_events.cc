#include <utility>

#include "bindings/jax/pjrt_objects.h"

namespace fusor::pjrt {

void Completion::Finish(const PJRT_Error* error) {
  std::unique_lock lock(mutex_);
  is_finished_ = true;
  if (error != nullptr) error_ = *error;
  const std::vector<Callback> callbacks = std::move(callbacks_);
  lock.unlock();
  finished_.notify_all();
  for (const Callback& callback : callbacks) callback(CopyOfError());
}

bool Completion::is_finished() {
  const std::lock_guard lock(mutex_);
  return is_finished_;
}

void Completion::Then(Callback callback) {
  std::unique_lock lock(mutex_);
  if (!is_finished_) return callbacks_.push_back(std::move(callback));
  lock.unlock();
  callback(CopyOfError());
}

PJRT_Error* Completion::Wait() {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return is_finished_; });
  return CopyOfError();
}

Watcher::Watcher(fusor_device* device) : device_(device) {
  if (fusor_device_ordinal(device) >= 0) thread_ = std::thread(&Watcher::Watch, this);
}

Watcher::~Watcher() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

std::shared_ptr<Completion> Watcher::Mark() {
  auto completion = std::make_shared<Completion>();
  // The host device has finished already, and the child of a fork would have no thread to say so.
  if (!thread_.joinable()) {
    completion->Finish(kOk);
    return completion;
  }
  const std::lock_guard lock(mutex_);
  pending_.push_back(completion);
  changed_.notify_one();
  return completion;
}

void Watcher::Watch() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closing_ || !pending_.empty(); });
    if (pending_.empty()) return;
    const auto batch = std::exchange(pending_, {});
    lock.unlock();
    const std::unique_ptr<PJRT_Error> error(Adopt(fusor_synchronize(device_, nullptr)));
    for (const auto& completion : batch) completion->Finish(error.get());
  }
}

void DefineEvents(PJRT_Api& api) {
  Define(api.PJRT_Event_Destroy, [](auto& args) { delete args.event; });
  Define(api.PJRT_Event_IsReady,
         [](auto& args) { args.is_ready = args.event->completion->is_finished(); });
  Define(api.PJRT_Event_Error, [](auto& args) { return args.event->completion->Wait(); });
  Define(api.PJRT_Event_Await, [](auto& args) { return args.event->completion->Wait(); });
  Define(api.PJRT_Event_OnReady, [](auto& args) {
    args.event->completion->Then(
        [call = args.callback, user = args.user_arg](PJRT_Error* error) { call(error, user); });
  });
}

}  // namespace fusor::pjrt
