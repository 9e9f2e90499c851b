// The custom call behind `fusor.jax.jit`. It carries its module, so a program that JAX has cached
// or exported runs in another process too.

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "bindings/jax/interrupt_watch.h"
#include "fusor/fusor.h"
#include "xla/ffi/api/ffi.h"

namespace {

namespace ffi = xla::ffi;

ffi::Error Adopt(fusor_error* error) {
  if (error == nullptr) return ffi::Error::Success();
  ffi::Error result(fusor_error_code(error) == FUSOR_OUT_OF_MEMORY
                        ? ffi::ErrorCode::kResourceExhausted
                        : ffi::ErrorCode::kInternal,
                    std::string("fusor: ") + fusor_error_message(error));
  fusor_error_free(error);
  return result;
}

// A module, with its executable for each device that has run it.
class Program {
 public:
  Program(ffi::Span<const uint8_t> module, std::string_view options)
      : module_(module.begin(), module.end()), options_(options) {}

  // `key` is a digest of the other two. Equal calls share a program for as long as one lasts.
  static std::shared_ptr<Program> Share(std::string_view key, ffi::Span<const uint8_t> module,
                                        std::string_view options) {
    static auto* const kLiving = new std::map<std::string, std::weak_ptr<Program>>;
    static auto* const kMutex = new std::mutex;
    const std::lock_guard lock(*kMutex);
    std::erase_if(*kLiving, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<Program>& known = (*kLiving)[std::string(key)];
    std::shared_ptr<Program> program = known.lock();
    if (program == nullptr) known = program = std::make_shared<Program>(module, options);
    return program;
  }

  ffi::Error CompileOnce(const std::string& device_name, const int* cancelled,
                         fusor_executable*& executable) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<fusor_executable>& compiled = executables_[device_name];
    executable = compiled.get();
    if (executable != nullptr) return ffi::Error::Success();
    fusor_device* device = nullptr;
    fusor_error* error = fusor_device_get(device_name.c_str(), &device);
    if (error == nullptr)
      error = fusor_compile_cancellable(device, module_.data(), module_.size(), options_.c_str(),
                                        cancelled, &executable);
    compiled.reset(executable, fusor_executable_free);
    return Adopt(error);
  }

 private:
  std::string module_;
  std::string options_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<fusor_executable>> executables_;
};

// What XLA keeps for a call, and frees with its own executable. Each of its platforms numbers the
// types that it is told of, so each has a type.
template <bool kIsForGpu>
struct CallState {
  static inline ffi::TypeId id = {};
  std::shared_ptr<Program> program;
};

// The GPU that JAX uses by default, once Python has said.
std::atomic<int> default_gpu = -1;

// The likely device gets its executable now, where Ctrl-C can stop that at no loss: whatever fails
// is left for the first run.
template <bool kIsForGpu>
ffi::ErrorOr<std::unique_ptr<CallState<kIsForGpu>>> Instantiate(std::string_view key,
                                                                ffi::Span<const uint8_t> module,
                                                                std::string_view options) {
  auto state = std::make_unique<CallState<kIsForGpu>>(Program::Share(key, module, options));
  if (kIsForGpu && default_gpu < 0) return state;
  fusor_executable* unused = nullptr;
  state->program->CompileOnce(kIsForGpu ? "cuda:" + std::to_string(default_gpu) : "host",
                              fusor::InterruptWatch().flag(), unused);
  return state;
}

struct Call {
  ffi::RemainingArgs arguments;
  ffi::RemainingRets results;
  Program& program;
};

// With no `allocator`, the executable keeps its own scratch.
ffi::Error Run(const std::string& device, void* stream, ffi::ScratchAllocator* allocator,
               const Call& call) {
  fusor_executable* executable = nullptr;
  const int never = 0;
  if (ffi::Error error = call.program.CompileOnce(device, &never, executable); error.failure())
    return error;
  const fusor_signature& signature = *fusor_executable_signature(executable);
  const auto mismatch = [] {
    return ffi::Error::InvalidArgument("fusor: the call does not fit its module");
  };
  if (call.arguments.size() != signature.argument_count ||
      call.results.size() != signature.result_count)
    return mismatch();

  std::vector<void*> arrays;
  for (size_t i = 0; i < signature.argument_count; ++i) {
    const ffi::AnyBuffer buffer = *call.arguments.get<ffi::AnyBuffer>(i);
    if (buffer.size_bytes() != fusor_shape_bytes(&signature.arguments[i])) return mismatch();
    arrays.push_back(buffer.untyped_data());
  }
  for (size_t i = 0; i < signature.result_count; ++i) {
    const ffi::AnyBuffer buffer = **call.results.get<ffi::AnyBuffer>(i);
    if (buffer.size_bytes() != fusor_shape_bytes(&signature.results[i])) return mismatch();
    arrays.push_back(buffer.untyped_data());
  }
  void* scratch = nullptr;
  if (allocator != nullptr && signature.scratch_bytes > 0) {
    constexpr size_t kAlignment = 256;  // More than XLA may be asked for.
    size_t room = signature.scratch_bytes + kAlignment;
    scratch = allocator->Allocate(room).value_or(nullptr);
    if (scratch == nullptr) {
      return {ffi::ErrorCode::kResourceExhausted,
              "fusor: XLA has no " + std::to_string(room) + " bytes for scratch"};
    }
    std::align(kAlignment, signature.scratch_bytes, scratch, room);
  }
  return Adopt(fusor_execute(executable, stream, arrays.data(),
                             arrays.data() + signature.argument_count, scratch));
}

// XLA first calls a handler as it registers it, and must know the state's type by the end of that.
// From Python, JAX would register the two in the wrong order.
template <bool kIsForGpu>
XLA_FFI_Error* HandleInstantiate(XLA_FFI_CallFrame* frame) {
  using State = CallState<kIsForGpu>;
  static constexpr XLA_FFI_TypeInfo kInfo = ffi::MakeTypeInfo<State>();
  if (State::id == XLA_FFI_UNKNOWN_TYPE_ID) {
    const char* name = kIsForGpu ? "fusor.run.cuda" : "fusor.run.host";
    if (auto* error = ffi::Ffi::RegisterTypeId(frame->api, name, &State::id, &kInfo)) return error;
  }
  static const auto* const kHandler = ffi::Ffi::BindInstantiate()
                                          .Attr<std::string_view>("key")
                                          .Attr<ffi::Span<const uint8_t>>("module")
                                          .Attr<std::string_view>("options")
                                          .To(Instantiate<kIsForGpu>)
                                          .release();
  return kHandler->Call(frame);
}

auto BindCall() { return ffi::Ffi::Bind().RemainingArgs().RemainingRets(); }

ffi::Error RunOnHost(ffi::RemainingArgs arguments, ffi::RemainingRets results,
                     CallState<false>* state) {
  return Run("host", nullptr, nullptr, {arguments, results, *state->program});
}

ffi::Error RunOnCuda(ffi::RemainingArgs arguments, ffi::RemainingRets results,
                     CallState<true>* state, void* stream, int32_t ordinal,
                     ffi::ScratchAllocator allocator) {
  return Run("cuda:" + std::to_string(ordinal), stream, &allocator,
             {arguments, results, *state->program});
}

}  // namespace

extern "C" XLA_FFI_Error* FusorInstantiateHost(XLA_FFI_CallFrame* frame) {
  return HandleInstantiate<false>(frame);
}
extern "C" XLA_FFI_Error* FusorInstantiateCuda(XLA_FFI_CallFrame* frame) {
  return HandleInstantiate<true>(frame);
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(FusorExecuteHost, RunOnHost,
                              BindCall().Ctx<ffi::State<CallState<false>>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(FusorExecuteCuda, RunOnCuda,
                              BindCall()
                                  .Ctx<ffi::State<CallState<true>>>()
                                  .Ctx<ffi::PlatformStream<void*>>()
                                  .Ctx<ffi::DeviceOrdinal>()
                                  .Ctx<ffi::ScratchAllocator>());

extern "C" void FusorSetDefaultGpu(int ordinal) { default_gpu = ordinal; }
