#pragma once

namespace fusor {

// While any thread holds one, a fork by another waits. A child has only the forking thread, so it
// could never take a lock that another had held, in Fusor or in LLVM.
class ForkBarrier {
 public:
  // Lifts this thread's barrier while the user's code runs, which may call Fusor or wait for a
  // fork.
  class Pause {
   public:
    Pause();
    ~Pause();

   private:
    bool was_in_call_;
  };

  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier();

  // How many forks have led to this process.
  static int generation();
};

}  // namespace fusor
