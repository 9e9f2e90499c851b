#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace fusor {

// If standard error is a terminal, and once a second has passed, keeps one line there with the
// latest news and the time so far. The line is erased at the end.
class ProgressLine {
 public:
  ProgressLine();
  void operator()(std::string_view news);

 private:
  void Show(const std::stop_token& stop);

  std::mutex mutex_;
  std::string news_ = "compiling";
  std::jthread painter_;
};

}  // namespace fusor
