// The custom call behind `fusor.jax.jit`. It carries its module, so a program that JAX has cached
// or exported runs in another process too.

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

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

struct Call {
  ffi::RemainingArgs arguments;
  ffi::RemainingRets results;
  // A digest of the other two.
  std::string_view key;
  ffi::Span<const uint8_t> module;
  std::string_view options;
};

// Executables last as long as the process.
ffi::Error CompileOnce(const std::string& device_name, const Call& call,
                       fusor_executable*& executable) {
  struct Entry {
    std::mutex compiling;
    fusor_executable* executable = nullptr;
  };
  static auto* const kEntries = new std::map<std::string, Entry>;
  static auto* const kMutex = new std::mutex;
  std::unique_lock finding(*kMutex);
  Entry& entry = (*kEntries)[std::string(call.key) + device_name];
  finding.unlock();

  const std::lock_guard compiling(entry.compiling);
  fusor_device* device = nullptr;
  fusor_error* error =
      entry.executable == nullptr ? fusor_device_get(device_name.c_str(), &device) : nullptr;
  if (device != nullptr) {
    error = fusor_compile(device, call.module.begin(), call.module.size(),
                          std::string(call.options).c_str(), &entry.executable);
  }
  executable = entry.executable;
  return Adopt(error);
}

// With no `allocator`, the executable keeps its own scratch.
ffi::Error Run(const std::string& device, void* stream, ffi::ScratchAllocator* allocator,
               const Call& call) {
  fusor_executable* executable = nullptr;
  if (ffi::Error error = CompileOnce(device, call, executable); error.failure()) return error;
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

auto BindCall() {
  return ffi::Ffi::Bind()
      .RemainingArgs()
      .RemainingRets()
      .Attr<std::string_view>("key")
      .Attr<ffi::Span<const uint8_t>>("module")
      .Attr<std::string_view>("options");
}

ffi::Error RunOnHost(ffi::RemainingArgs arguments, ffi::RemainingRets results, std::string_view key,
                     ffi::Span<const uint8_t> module, std::string_view options) {
  return Run("host", nullptr, nullptr, {arguments, results, key, module, options});
}

ffi::Error RunOnCuda(ffi::RemainingArgs arguments, ffi::RemainingRets results, std::string_view key,
                     ffi::Span<const uint8_t> module, std::string_view options, void* stream,
                     int32_t ordinal, ffi::ScratchAllocator allocator) {
  return Run("cuda:" + std::to_string(ordinal), stream, &allocator,
             {arguments, results, key, module, options});
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(FusorHostHandler, RunOnHost, BindCall());
XLA_FFI_DEFINE_HANDLER_SYMBOL(FusorCudaHandler, RunOnCuda,
                              BindCall()
                                  .Ctx<ffi::PlatformStream<void*>>()
                                  .Ctx<ffi::DeviceOrdinal>()
                                  .Ctx<ffi::ScratchAllocator>());
