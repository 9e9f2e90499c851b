#include "tools/progress_line.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <iostream>

namespace fusor {

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) != 0)
    painter_ = std::jthread(std::bind_front(&ProgressLine::Show, this));
}

void ProgressLine::operator()(std::string_view news) {
  const std::lock_guard lock(mutex_);
  news_ = news;
}

void ProgressLine::Show(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  constexpr std::string_view kErase = "\r\033[K";
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any alarm;
  std::unique_lock lock(mutex_);
  bool is_shown = false;
  while (
      !alarm.wait_for(lock, stop, is_shown ? 100ms : 1s, [&] { return stop.stop_requested(); })) {
    std::cerr << kErase << "fusor: " << news_ << " ("
              << (std::chrono::steady_clock::now() - start) / 1s << " s)";
    is_shown = true;
  }
  if (is_shown) std::cerr << kErase;
}

}  // namespace fusor
