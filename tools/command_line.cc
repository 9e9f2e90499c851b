#include <CLI/CLI.hpp>
#include <iostream>
#include <new>

#include "fusor/fusor.h"
#include "support/file.h"
#include "support/host_memory.h"
#include "support/status.h"
#include "tools/commands.h"
#include "tools/overwrites.h"

namespace fusor {
namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

// An unset variable in a script gives an empty one, and a shell leaves the ~ of --flag=~/file.
CLI::Validator Path() {
  return {[](std::string& path) {
            path = ExpandHome(path);
            return path.empty() ? "the path is empty" : "";
          },
          "PATH"};
}

CLI::App& AddCommand(CLI::App& app, const char* name, const char* summary, Flags& flags) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.add_option("MODULE", flags.module, "HLO as text or a proto, StableHLO, or an executable")
      ->transform(Path())
      ->required();
  command
      .add_option_function<std::string>(
          "--dnn", [&](const std::string& route) { flags.dnn = DnnRoutes().at(route); },
          "Who computes the ops that cuDNN has")
      ->check(CLI::IsMember(DnnRoutes()))
      ->default_str("auto");
  command.add_flag("!--no-tf32", flags.allow_tf32,
                   "Keep every bit of f32 in dots and convolutions");
  command.add_option("--dump-to", flags.dump_directory, "Write the module here after each pass")
      ->transform(Path());
  return command;
}

// Returns --device.
CLI::Option* AddDeviceFlags(CLI::App& command, const std::vector<std::string>& devices,
                            Flags& flags) {
  CLI::Option* device =
      command
          .add_option("--device", flags.device, "Where to run; auto takes the GPU if there is one")
          ->check(CLI::IsMember(devices));
  command
      .add_option("--autotune", flags.autotune.candidates,
                  "The most plans to time for a kernel on a GPU; 0 for none")
      ->check(CLI::Range(0, 1000));
  command.add_flag_callback(
      "-v,--verbose", [&] { flags.autotune.log = &std::cerr; }, "Show each plan that is timed");
  command.add_option("--cache-dir", flags.autotune.cache_directory,
                     "Where compiled modules are kept");
  command.add_option("--cache-limit", flags.autotune.cache_bytes, "The most that they may take")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
      ->default_str("1GB");
  command.add_flag_callback(
      "--no-cache", [&] { flags.autotune.cache_directory.clear(); }, "Neither read nor write them");
  return device;
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App app("Fusor compiles HLO into fused GPU kernels and runs them.", "fusor");
  app.option_defaults()->always_capture_default();
  app.require_subcommand(1);
  app.set_version_flag("--version", "fusor " FUSOR_VERSION);

  CLI::App& run = AddCommand(app, "run", "Compile a module and run it once", flags);
  AddDeviceFlags(run, {"auto", "cuda", "host", "reference"}, flags);
  run.add_option(
         "--inputs", flags.inputs,
         "A .npz with arg0, arg1, ..., or once for each .npy; otherwise seeded random values")
      ->transform(Path())
      ->allow_extra_args(false)
      ->default_str("");
  run.add_option("--outputs", flags.outputs,
                 "A .npz for out0, out1, ..., or a .npy for a lone result; otherwise a summary")
      ->transform(Path());
  run.add_flag("--check", flags.check, "Compare with the reference evaluator");

  CLI::App& compile =
      AddCommand(app, "compile", "Write an executable, or show a stage of compilation", flags);
  compile.add_option("-o", flags.output_file, "The file for the executable, or for the stage")
      ->transform(Path());
  CLI::Option* device = AddDeviceFlags(compile, {"auto", "cuda", "host"}, flags);
  compile.add_option("--emit", flags.emit, "The stage; without -o, thunks")
      ->check(CLI::IsMember({"hlo", "proto", "optimized", "mlir", "llvm", "ptx", "thunks"}))
      ->excludes(device);
  compile
      .add_option("--arch", flags.arch,
                  "sm_80, sm_86, sm_89, sm_90 or host, which needs no device; for a stage, sm_90")
      ->excludes(device);
  device->needs("-o");

  CLI::App& bench = AddCommand(app, "bench", "Time a module with a cold L2 cache", flags);
  AddDeviceFlags(bench, {"auto", "cuda", "host"}, flags);
  bench.add_flag("--json", flags.json, "Print one JSON object");
  bench.add_flag("--profile", flags.profile, "Also time each thunk");
  bench.add_option("--trace", flags.trace_file, "Write the thunks' times here, for Perfetto")
      ->transform(Path());

  CLI::App& explain =
      AddCommand(app, "explain", "Write a page that shows what the compiler did, and why", flags);
  explain.add_option("-o", flags.output_file, "The HTML file")->transform(Path())->required();
  explain.add_option("--arch", flags.arch, "sm_80, sm_86, sm_89 or sm_90, the default");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  const auto command = run       ? RunCommand
                       : compile ? CompileCommand
                       : explain ? ExplainCommand
                                 : BenchCommand;
  absl::Status status = CheckThatInputsSurvive(flags, compile.parsed());
  if (status.ok()) status = command(flags);
  if (!std::cout.flush()) status.Update(absl::UnavailableError("cannot write to standard output"));
  if (status.ok()) return 0;
  std::cerr << "fusor: " << status.message() << "\n";
  return absl::IsInvalidArgument(status) || absl::IsUnimplemented(status) ? kBadInput : kFailed;
}

}  // namespace
}  // namespace fusor

int fusor_main(int argc, char** argv) {
  try {
    return fusor::Main(argc, argv);
  } catch (const fusor::OutOfHostMemory& error) {
    std::cerr << "fusor: " << error.what() << "\n";
  } catch (const std::bad_alloc&) {
    std::cerr << "fusor: out of host memory\n";
  } catch (const std::exception& error) {
    std::cerr << "fusor: " << error.what() << "\n";
  }
  return fusor::kFailed;
}
