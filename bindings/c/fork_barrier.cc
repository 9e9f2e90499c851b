#include "bindings/c/fork_barrier.h"

#include <pthread.h>

namespace fusor {
namespace {

// Threads that keep calling must not starve a fork.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

pthread_rwlock_t calls = kUnlocked;
int forks = 0;
// NVIDIA's driver may itself fork during a call, to run a helper.
thread_local bool is_in_call = false;

void BeforeFork() {
  if (!is_in_call) pthread_rwlock_wrlock(&calls);
}

void InParent() {
  if (!is_in_call) pthread_rwlock_unlock(&calls);
}

void InChild() {
  calls = kUnlocked;
  ++forks;
}

[[maybe_unused]] const int kRegistered = pthread_atfork(BeforeFork, InParent, InChild);

void EnterCall() {
  pthread_rwlock_rdlock(&calls);
  is_in_call = true;
}

void LeaveCall() {
  is_in_call = false;
  pthread_rwlock_unlock(&calls);
}

}  // namespace

ForkBarrier::ForkBarrier() { EnterCall(); }
ForkBarrier::~ForkBarrier() { LeaveCall(); }

ForkBarrier::Pause::Pause() : was_in_call_(is_in_call) {
  if (was_in_call_) LeaveCall();
}

ForkBarrier::Pause::~Pause() {
  if (was_in_call_) EnterCall();
}

int ForkBarrier::generation() { return forks; }

}  // namespace fusor
