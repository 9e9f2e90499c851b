#include <algorithm>
#include <span>

#include "bindings/jax/messages.pb.h"
#include "bindings/jax/pjrt_objects.h"
#include "bindings/jax/pjrt_profiler.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"

namespace fusor::pjrt {
namespace {

// As fusor_compile takes them. Those that are for XLA have no meaning here.
PJRT_Error* ReadOptions(std::string_view serialized, std::string& json) {
  proto::CompileOptionsProto given;
  google::protobuf::Struct options;
  const bool is_read = given.ParseFromString(serialized);
  for (const auto& [name, option] : given.env_option_overrides()) {
    if (name.starts_with("xla_")) continue;
    google::protobuf::Value& value = (*options.mutable_fields())[name];
    value.set_number_value(option.double_field() + static_cast<double>(option.int_field()));
    if (option.has_bool_field()) value.set_bool_value(option.bool_field());
    if (option.has_string_field()) value.set_string_value(option.string_field());
  }
  if (is_read && google::protobuf::json::MessageToJsonString(options, &json).ok()) return kOk;
  return new PJRT_Error{PJRT_Error_Code_INVALID_ARGUMENT, "fusor: cannot read the options"};
}

PJRT_Error* Load(PJRT_Client* client, std::string_view bytes, const std::string& options,
                 PJRT_LoadedExecutable*& loaded) {
  fusor_executable* compiled = nullptr;
  PJRT_TRY(fusor_compile(client->fusor, bytes.data(), bytes.size(), options.c_str(), &compiled));
  loaded = new PJRT_LoadedExecutable{client, PJRT_Executable(compiled)};
  return kOk;
}

PJRT_Error* Compile(PJRT_Client_Compile_Args& args) {
  std::string options;
  if (PJRT_Error* error = ReadOptions({args.compile_options, args.compile_options_size}, options))
    return error;
  return Load(args.client, {args.program->code, args.program->code_size}, options, args.executable);
}

PJRT_Error* HoldArguments(std::span<PJRT_Buffer* const> buffers, const fusor_signature& signature,
                          std::vector<Memory>& held) {
  const auto refuse = [](const std::string& why) {
    return new PJRT_Error{PJRT_Error_Code_INVALID_ARGUMENT, "fusor: " + why};
  };
  if (buffers.size() != signature.argument_count)
    return refuse("the executable takes " + std::to_string(signature.argument_count) +
                  " arguments");
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i]->bytes() != fusor_shape_bytes(&signature.arguments[i]))
      return refuse("argument " + std::to_string(i) + " has the wrong size");
    if (held.emplace_back(buffers[i]->Hold()) == nullptr)
      return refuse("argument " + std::to_string(i) + " has been deleted or donated");
  }
  return kOk;
}

// For each result, the argument that the caller gives up to it, or -1.
PJRT_Error* FindDonors(const PJRT_LoadedExecutable_Execute_Args& args,
                       const fusor_signature& signature, std::vector<int64_t>& donors) {
  const std::span kept(args.options->non_donatable_input_indices,
                       args.options->num_non_donatable_input_indices);
  PJRT_Buffer* const* buffers = args.argument_lists[0];
  std::vector<PJRT_Buffer*> sorted(buffers, buffers + args.num_args);
  std::ranges::sort(sorted);
  donors.assign(signature.donors, signature.donors + signature.result_count);
  for (int64_t& donor : donors) {
    if (std::ranges::count(kept, donor) > 0) donor = -1;
    if (donor < 0 || std::ranges::equal_range(sorted, buffers[donor]).size() == 1) continue;
    return new PJRT_Error{PJRT_Error_Code_INVALID_ARGUMENT,
                          "fusor: argument " + std::to_string(donor) +
                              " is donated, and the same array is also another argument"};
  }
  return kOk;
}

std::vector<void*> Addresses(const std::vector<Memory>& memories) {
  std::vector<void*> addresses(memories.size());
  std::ranges::transform(memories, addresses.begin(), &Memory::get);
  return addresses;
}

PJRT_Error* Execute(PJRT_LoadedExecutable_Execute_Args& args) {
  PJRT_Client& client = *args.executable->client;
  const PJRT_Executable& executable = args.executable->executable;
  const fusor_signature& signature = executable.signature();
  const std::span buffers(args.argument_lists[0], args.num_args);
  std::vector<Memory> arguments;
  if (PJRT_Error* error = HoldArguments(buffers, signature, arguments)) return error;

  std::vector<int64_t> donors;
  if (PJRT_Error* error = FindDonors(args, signature, donors)) return error;
  std::vector<Memory> results(signature.result_count);
  for (size_t i = 0; i < results.size(); ++i) {
    const int64_t donor = donors[i];
    // Any holder beyond the buffer and `arguments` is still going to read it.
    if (donor >= 0 && arguments[donor].use_count() == 2 && !buffers[donor]->space->is_pinned) {
      results[i] = arguments[donor];
    } else if (PJRT_Error* error =
                   Allocate(client.memory, fusor_shape_bytes(&signature.results[i]), results[i])) {
      return error;
    }
  }
  Memory scratch;
  if (signature.scratch_bytes > 0) {
    if (PJRT_Error* error = Allocate(client.memory, signature.scratch_bytes, scratch)) return error;
  }
  PJRT_TRY(ExecuteUnderProfiler(executable.fusor.get(), Addresses(arguments).data(),
                                Addresses(results).data(), scratch.get()));

  for (const int64_t donor : donors) {
    if (donor >= 0) buffers[donor]->Take();
  }
  const std::shared_ptr<Completion> done = client.watcher.Mark();
  for (size_t i = 0; i < results.size(); ++i) {
    const fusor_shape& shape = signature.results[i];
    args.output_lists[0][i] = new PJRT_Buffer{
        &client, shape.type, {shape.dims, shape.dims + shape.rank}, std::move(results[i]), done};
  }
  if (args.device_complete_events != nullptr) args.device_complete_events[0] = new PJRT_Event{done};
  return kOk;
}

}  // namespace

void DefineExecutables(PJRT_Api& api) {
  Define(api.PJRT_Client_Compile, [](auto& a) { return Compile(a); });
  Define(api.PJRT_LoadedExecutable_Execute, [](auto& a) { return Execute(a); });
  Define(api.PJRT_LoadedExecutable_Destroy, [](auto& a) { delete a.executable; });
  Define(api.PJRT_LoadedExecutable_Delete, [](auto& a) { a.executable->is_deleted = true; });
  Define(api.PJRT_LoadedExecutable_IsDeleted,
         [](auto& a) { a.is_deleted = a.executable->is_deleted; });
  Define(api.PJRT_LoadedExecutable_GetExecutable,
         [](auto& a) { a.executable = new PJRT_Executable(a.loaded_executable->executable); });
  Define(api.PJRT_LoadedExecutable_AddressableDevices, [](auto& a) {
    Show(a.executable->client->devices, a.addressable_devices, a.num_addressable_devices);
  });
  Define(api.PJRT_Executable_Destroy, [](auto& a) { delete a.executable; });
  Define(api.PJRT_Executable_DeserializeAndLoad, [](auto& a) {
    return Load(a.client, {a.serialized_executable, a.serialized_executable_size}, "",
                a.loaded_executable);
  });
}

}  // namespace fusor::pjrt
