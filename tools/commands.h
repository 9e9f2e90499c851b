// What the `fusor` command does, apart from reading its flags.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/jit.h"

namespace fusor {

struct Flags {
  std::string module;
  std::string device = "auto";
  // Unless given, an executable's own route, or else kAuto.
  std::optional<DnnRoute> dnn;
  std::string dump_directory;
  bool allow_tf32 = true;
  AutotuneOptions autotune;

  // run
  std::vector<std::string> inputs;
  std::string outputs;
  bool check = false;
  // compile and explain
  std::optional<std::string> emit;
  std::optional<std::string> arch;
  std::string output_file;
  // bench
  bool json = false;
  bool profile = false;
  std::string trace_file;
};

absl::Status RunCommand(const Flags& flags);
absl::Status CompileCommand(const Flags& flags);
absl::Status ExplainCommand(const Flags& flags);
absl::Status BenchCommand(const Flags& flags);

}  // namespace fusor
