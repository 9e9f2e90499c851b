#pragma once

namespace fusor {

// Notes a Ctrl-C while it exists, and still passes it on. It does nothing except on the main thread
// of a program that handles the signal, as Python does once the thread is back from C.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  // For fusor_compile_cancellable.
  const int* flag() const { return &was_interrupted_; }

 private:
  int was_interrupted_ = 0;
  bool is_watching_ = false;
};

}  // namespace fusor
