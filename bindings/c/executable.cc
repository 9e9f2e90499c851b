#include "bindings/c/boundary.h"
#include "bindings/c/options.h"
#include "bindings/c/shared_executable.h"
#include "compiler/cache/stored_executable.h"
#include "compiler/source.h"
#include "ir/serialization/module_proto.h"
#include "tools/explain/folder.h"
#include "tools/progress_line.h"

using namespace fusor;

struct fusor_executable {
  fusor_executable(fusor_device* owner, const proto::Executable& program, Executable loaded,
                   proto::StoredExecutable stored)
      : device(owner), shared(std::move(loaded), std::move(stored)) {
    const Executable& source = shared.loaded();
    std::ranges::transform(source.argument_shapes(), std::back_inserter(arguments), ToC);
    std::ranges::transform(source.result_shapes(), std::back_inserter(results), ToC);
    donors.resize(results.size(), -1);
    for (const auto& donation : source.donations()) donors[donation.result()] = donation.argument();
    signature = {arguments.size(),
                 arguments.data(),
                 results.size(),
                 results.data(),
                 donors.data(),
                 static_cast<size_t>(source.scratch_bytes()),
                 static_cast<size_t>(source.own_bytes()),
                 program.operations(),
                 program.accessed_bytes(),
                 source.parts().bounds.size() - 1,
                 source.parts().last_of_argument.data(),
                 source.parts().first_of_result.data()};
  }

  fusor_device* device;
  SharedExecutable shared;
  std::vector<fusor_shape> arguments;
  std::vector<fusor_shape> results;
  std::vector<int64_t> donors;
  fusor_signature signature;
};

namespace {

absl::StatusOr<absl::Span<void* const>> ArraysAt(std::string_view what, void* const* first,
                                                 const std::vector<Shape>& shapes,
                                                 absl::FunctionRef<bool(size_t)> is_needed) {
  if (first == nullptr && !shapes.empty()) return InvalidArgument("`", what, "s` is null");
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (first[i] == nullptr && shapes[i].count() > 0 && is_needed(i))
      return InvalidArgument(what, " ", i, " is null");
  }
  return absl::MakeConstSpan(first, shapes.size());
}

fusor_error* ShowBytes(fusor_executable* executable,
                       absl::StatusOr<std::string_view> (SharedExecutable::*make)(),
                       const void** bytes, size_t* size) {
  return Guard([&] {
    REQUIRE_NOT_NULL(executable);
    REQUIRE_NOT_NULL(bytes);
    REQUIRE_NOT_NULL(size);
    ASSIGN_OR_RETURN(const std::string_view made, (executable->shared.*make)());
    *bytes = made.data();
    *size = made.size();
    return absl::OkStatus();
  });
}

using Buffers = absl::Span<void* const>;

// Checks the arrays that the part needs, and hands them to `run`.
fusor_error* WithArrays(
    fusor_executable* executable, std::optional<size_t> part, void* stream, void* const* arguments,
    void* const* results, void* scratch,
    absl::FunctionRef<absl::Status(Executable&, Stream&, Buffers, Buffers)> run) {
  return GuardOn(executable != nullptr ? executable->device : nullptr, [&] {
    const Executable& loaded = executable->shared.loaded();
    const fusor_signature& signature = executable->signature;
    if (part >= signature.part_count)
      return InvalidArgument("there is no part ", *part, " among ", signature.part_count);
    const auto is_unfinished = [&](size_t i) {
      return !part || std::cmp_less_equal(*part, signature.last_parts[i]);
    };
    const auto is_started = [&](size_t i) {
      return !part || std::cmp_greater_equal(*part, signature.first_parts[i]);
    };
    ASSIGN_OR_RETURN(const auto inputs,
                     ArraysAt("argument", arguments, loaded.argument_shapes(), is_unfinished));
    ASSIGN_OR_RETURN(const auto outputs,
                     ArraysAt("result", results, loaded.result_shapes(), is_started));
    // The host device is content with what malloc gives.
    const int64_t alignment = executable->device->ordinal < 0 ? kArrayAlignment : kBufferAlignment;
    if (reinterpret_cast<uintptr_t>(scratch) % alignment != 0)
      return InvalidArgument("the scratch is not aligned to ", alignment, " bytes");
    const std::unique_ptr<Stream> borrowed = loaded.device().Borrow(stream);
    return executable->shared.Run(
        *borrowed, scratch, [&](Executable& own) { return run(own, *borrowed, inputs, outputs); });
  });
}

fusor_error* Execute(fusor_executable* executable, std::optional<size_t> part, void* stream,
                     void* const* arguments, void* const* results, void* scratch) {
  return WithArrays(executable, part, stream, arguments, results, scratch,
                    [&](Executable& loaded, Stream& on, Buffers inputs, Buffers outputs) {
                      return loaded.Enqueue(on, inputs, outputs, scratch, part);
                    });
}

}  // namespace

fusor_error* fusor_compile(fusor_device* device, const void* bytes, size_t size,
                           const char* options, fusor_executable** executable) {
  const int never = 0;
  return fusor_compile_cancellable(device, bytes, size, options, &never, executable);
}

fusor_error* fusor_compile_cancellable(fusor_device* device, const void* bytes, size_t size,
                                       const char* options, const int* cancelled,
                                       fusor_executable** executable) {
  return GuardOn(device, [&] {
    REQUIRE_NOT_NULL(bytes);
    REQUIRE_NOT_NULL(cancelled);
    REQUIRE_NOT_NULL(executable);
    ASSIGN_OR_RETURN(const UserOptions user, UserOptions::Parse(options));
    ASSIGN_OR_RETURN(Source source,
                     At("the module", Source::Parse({static_cast<const char*>(bytes), size})));
    CompileOptions target =
        source.Options(device->device->description(), user.dnn, user.allow_tf32);
    target.is_cancelled = [=] { return __atomic_load_n(cancelled, __ATOMIC_RELAXED) != 0; };
    proto::HloModuleProto module = ToProto(source.file.module);

    ProgressLine progress;
    target.progress = std::ref(progress);
    target.fuses_epilogues = user.autotune.is_on();
    if (!user.explain_directory.empty())
      RETURN_IF_ERROR(At("explain_dir", AddToFolder(user.explain_directory, module, target)));

    absl::StatusOr<proto::Executable> program;
    if (source.stored) program = Restore(*source.stored, target);
    if (!program.ok())
      program = CompileFor(*device->device, source.file.module, target, user.autotune);
    RETURN_IF_ERROR(program.status());

    proto::StoredExecutable stored = Store(*program, target);
    *stored.mutable_module() = std::move(module);
    ASSIGN_OR_RETURN(Executable loaded,
                     Executable::Load(*device->device, *program, Executable::Scratch::kOnDemand));
    *executable = new fusor_executable(device, *program, std::move(loaded), std::move(stored));
    return absl::OkStatus();
  });
}

const fusor_signature* fusor_executable_signature(const fusor_executable* executable) {
  return executable != nullptr ? &executable->signature : nullptr;
}

fusor_error* fusor_executable_serialize(fusor_executable* executable, const void** bytes,
                                        size_t* size) {
  return ShowBytes(executable, &SharedExecutable::Serialize, bytes, size);
}

fusor_error* fusor_executable_module(fusor_executable* executable, const void** bytes,
                                     size_t* size) {
  return ShowBytes(executable, &SharedExecutable::SerializeModule, bytes, size);
}

void fusor_executable_free(fusor_executable* executable) {
  if (executable == nullptr) return;
  fusor_error_free(GuardOn(executable->device, [&] {
    delete executable;
    return absl::OkStatus();
  }));
}

fusor_error* fusor_execute(fusor_executable* executable, void* stream, void* const* arguments,
                           void* const* results, void* scratch) {
  return Execute(executable, std::nullopt, stream, arguments, results, scratch);
}

fusor_error* fusor_execute_part(fusor_executable* executable, size_t part, void* stream,
                                void* const* arguments, void* const* results, void* scratch) {
  return Execute(executable, part, stream, arguments, results, scratch);
}

fusor_error* fusor_execute_timed(fusor_executable* executable, void* stream, void* const* arguments,
                                 void* const* results, void* scratch, fusor_step_report report,
                                 void* user) {
  return WithArrays(executable, std::nullopt, stream, arguments, results, scratch,
                    [&](Executable& loaded, Stream& on, Buffers inputs, Buffers outputs) {
                      REQUIRE_NOT_NULL(report);
                      ASSIGN_OR_RETURN(const std::vector<double> times,
                                       loaded.TimeThunks(on, inputs, outputs, scratch));
                      for (size_t i = 0; i < times.size(); ++i)
                        report(user, loaded.thunks().name(i).c_str(),
                               loaded.thunks().sources(i).c_str(), times[i]);
                      return absl::OkStatus();
                    });
}
