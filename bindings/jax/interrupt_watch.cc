#include "bindings/jax/interrupt_watch.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace fusor {
namespace {

struct sigaction theirs;
std::atomic<int*> watched;

void OnInterrupt(int signal) {
  if (int* flag = watched) std::atomic_ref(*flag).store(1);
  theirs.sa_handler(signal);
}

}  // namespace

InterruptWatch::InterruptWatch() {
  if (syscall(SYS_gettid) != getpid() || sigaction(SIGINT, nullptr, &theirs) != 0) return;
  if ((theirs.sa_flags & SA_SIGINFO) != 0 || theirs.sa_handler == SIG_DFL ||
      theirs.sa_handler == SIG_IGN)
    return;
  watched = &was_interrupted_;
  struct sigaction ours = theirs;
  ours.sa_handler = OnInterrupt;
  is_watching_ = sigaction(SIGINT, &ours, nullptr) == 0;
}

InterruptWatch::~InterruptWatch() {
  if (!is_watching_) return;
  sigaction(SIGINT, &theirs, nullptr);
  watched = nullptr;
}

}  // namespace fusor
