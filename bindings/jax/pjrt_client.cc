// The plugin's table, and what it says of itself and its one device.

#include <cstring>

#include "bindings/jax/pjrt_objects.h"
#include "bindings/jax/pjrt_profiler.h"

namespace fusor::pjrt {
namespace {

using namespace std::string_view_literals;

PJRT_Error* Create(PJRT_Client_Create_Args& args) {
  std::string name = "auto";
  for (size_t i = 0; i < args.num_options; ++i) {
    const PJRT_NamedValue& option = args.create_options[i];
    if (std::string_view(option.name, option.name_size) == "device" &&
        option.type == PJRT_NamedValue_kString)
      name.assign(option.string_value, option.value_size);
  }
  fusor_device* device = nullptr;
  PJRT_TRY(fusor_device_get(name.c_str(), &device));
  args.client = new PJRT_Client(device);
  return kOk;
}

PJRT_Error* LookUp(PJRT_Client& client, int id, PJRT_Device*& device) {
  if (id != 0) return new PJRT_Error{PJRT_Error_Code_INVALID_ARGUMENT, "Fusor has only device 0"};
  device = &client.device;
  return kOk;
}

void DescribeUsage(PJRT_Device_MemoryStats_Args& args) {
  const MemoryUsage& usage = *args.device->client->usage;
  args = {args.struct_size, args.extension_start, args.device};
  args.bytes_in_use = usage.bytes;
  args.peak_bytes_in_use = usage.peak_bytes;
  args.peak_bytes_in_use_is_set = true;
}

void DefineErrors(PJRT_Api& api) {
  api.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* args) { delete args->error; };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* args) {
    Show(args->error->message, args->message, args->message_size);
  };
  Define(api.PJRT_Error_GetCode, [](auto& args) { args.code = args.error->code; });
}

void DefineDevice(PJRT_Api& api) {
  constexpr static auto kName = "FusorDevice(id=0)"sv;
  Define(api.PJRT_DeviceDescription_Id, [](auto& a) { a.id = 0; });
  Define(api.PJRT_DeviceDescription_ProcessIndex, [](auto& a) { a.process_index = 0; });
  Define(api.PJRT_DeviceDescription_Attributes, [](auto& a) { a.num_attributes = 0; });
  Define(api.PJRT_DeviceDescription_Kind,
         [](auto& a) { Show(a.device_description->kind, a.device_kind, a.device_kind_size); });
  Define(api.PJRT_DeviceDescription_DebugString,
         [](auto& a) { Show("fusor:0"sv, a.debug_string, a.debug_string_size); });
  Define(api.PJRT_DeviceDescription_ToString,
         [](auto& a) { Show(kName, a.to_string, a.to_string_size); });
  Define(api.PJRT_Device_GetDescription,
         [](auto& a) { a.device_description = &a.device->description; });
  Define(api.PJRT_Device_MemoryStats, [](auto& a) { DescribeUsage(a); });
  Define(api.PJRT_Device_IsAddressable, [](auto& a) { a.is_addressable = true; });
  Define(api.PJRT_Device_LocalHardwareId, [](auto& a) { a.local_hardware_id = 0; });
  Define(api.PJRT_Device_AddressableMemories,
         [](auto& a) { Show(a.device->client->memories, a.memories, a.num_memories); });
  Define(api.PJRT_Device_DefaultMemory, [](auto& a) { a.memory = &a.device->client->memory; });

  Define(api.PJRT_Memory_Id, [](auto& a) { a.id = a.memory->is_pinned ? 1 : 0; });
  Define(api.PJRT_Memory_Kind, [](auto& a) { Show(a.memory->kind(), a.kind, a.kind_size); });
  Define(api.PJRT_Memory_Kind_Id, [](auto& a) { a.kind_id = a.memory->is_pinned ? 1 : 0; });
  Define(api.PJRT_Memory_DebugString,
         [](auto& a) { Show(kName, a.debug_string, a.debug_string_size); });
  Define(api.PJRT_Memory_ToString, [](auto& a) { Show(kName, a.to_string, a.to_string_size); });
  Define(api.PJRT_Memory_AddressableByDevices,
         [](auto& a) { Show(a.memory->client->devices, a.devices, a.num_devices); });
}

// The other calls that are left take an object that only one of these could make.
void NameRefusals(PJRT_Api& api) {
#define FUSOR_REFUSE(call)                                             \
  Define(api.call, [](auto&) {                                         \
    return new PJRT_Error{PJRT_Error_Code_UNIMPLEMENTED,               \
                          "the fusor platform does not offer " #call}; \
  })
  FUSOR_REFUSE(PJRT_Buffer_CopyRawToHost);
  FUSOR_REFUSE(PJRT_Buffer_DecreaseExternalReferenceCount);
  FUSOR_REFUSE(PJRT_Buffer_IncreaseExternalReferenceCount);
  FUSOR_REFUSE(PJRT_Buffer_OpaqueDeviceMemoryDataPointer);
  FUSOR_REFUSE(PJRT_Client_CreateBuffersForAsyncHostToDevice);
  FUSOR_REFUSE(PJRT_Client_CreateViewOfDeviceBuffer);
  FUSOR_REFUSE(PJRT_Client_DmaMap);
  FUSOR_REFUSE(PJRT_Client_DmaUnmap);
  FUSOR_REFUSE(PJRT_Client_TopologyDescription);
  FUSOR_REFUSE(PJRT_Compile);
  FUSOR_REFUSE(PJRT_Executable_Fingerprint);
  FUSOR_REFUSE(PJRT_Executable_OutputMemoryKinds);
  FUSOR_REFUSE(PJRT_ExecuteContext_Create);
  FUSOR_REFUSE(PJRT_LoadedExecutable_Fingerprint);
  FUSOR_REFUSE(PJRT_TopologyDescription_Create);
#undef FUSOR_REFUSE
}

PJRT_Api MakeApi() {
  PJRT_Api api = {PJRT_Api_STRUCT_SIZE,
                  ProfilerExtension(),
                  {PJRT_Api_Version_STRUCT_SIZE, nullptr, PJRT_API_MAJOR, PJRT_API_MINOR}};
  // JAX calls an entry without looking, so none may be null. It aborts if a plain getter is
  // refused, so every object that the plugin makes has all of those.
  PJRT_Error* (*const refuse)(void*) = [](void*) {
    return new PJRT_Error{PJRT_Error_Code_UNIMPLEMENTED, "the fusor platform does not offer this"};
  };
  for (size_t at = offsetof(PJRT_Api, PJRT_Error_Destroy); at < sizeof(api); at += sizeof(refuse))
    std::memcpy(reinterpret_cast<char*>(&api) + at, &refuse, sizeof(refuse));
  NameRefusals(api);
  for (const auto define : {DefineErrors, DefineEvents, DefineClient, DefineDevice, DefineBuffers,
                            DefineExecutables, DefineDescriptions})
    define(api);
  return api;
}

}  // namespace

PJRT_Error* Adopt(fusor_error* error) {
  if (error == nullptr) return kOk;
  const std::unique_ptr<fusor_error, decltype(&fusor_error_free)> owner(error, fusor_error_free);
  const auto as = [&](PJRT_Error_Code code) {
    return new PJRT_Error{code, std::string("fusor: ") + fusor_error_message(error)};
  };
  switch (fusor_error_code(error)) {
    case FUSOR_BAD_INPUT: return as(PJRT_Error_Code_INVALID_ARGUMENT);
    case FUSOR_UNSUPPORTED: return as(PJRT_Error_Code_UNIMPLEMENTED);
    case FUSOR_OUT_OF_MEMORY: return as(PJRT_Error_Code_RESOURCE_EXHAUSTED);
    case FUSOR_UNAVAILABLE: return as(PJRT_Error_Code_FAILED_PRECONDITION);
    case FUSOR_FAILED: break;
  }
  return as(PJRT_Error_Code_INTERNAL);
}

void DefineClient(PJRT_Api& api) {
  Define(api.PJRT_Plugin_Initialize, [](auto&) {});
  Define(api.PJRT_Plugin_Attributes, [](auto& a) { a.num_attributes = 0; });
  Define(api.PJRT_Client_Create, [](auto& a) { return Create(a); });
  Define(api.PJRT_Client_Destroy, [](auto& a) { delete a.client; });
  Define(api.PJRT_Client_PlatformName,
         [](auto& a) { Show("fusor"sv, a.platform_name, a.platform_name_size); });
  Define(api.PJRT_Client_PlatformVersion, [](auto& a) {
    Show(a.client->device.description.kind, a.platform_version, a.platform_version_size);
  });
  Define(api.PJRT_Client_ProcessIndex, [](auto& a) { a.process_index = 0; });
  Define(api.PJRT_Client_Devices,
         [](auto& a) { Show(a.client->devices, a.devices, a.num_devices); });
  Define(api.PJRT_Client_AddressableDevices, [](auto& a) {
    Show(a.client->devices, a.addressable_devices, a.num_addressable_devices);
  });
  Define(api.PJRT_Client_AddressableMemories, [](auto& a) {
    Show(a.client->memories, a.addressable_memories, a.num_addressable_memories);
  });
  Define(api.PJRT_Client_LookupDevice, [](auto& a) { return LookUp(*a.client, a.id, a.device); });
  Define(api.PJRT_Client_LookupAddressableDevice,
         [](auto& a) { return LookUp(*a.client, a.local_hardware_id, a.addressable_device); });
  Define(api.PJRT_Client_DefaultDeviceAssignment,
         [](auto& a) { std::fill_n(a.default_assignment, a.default_assignment_size, 0); });
}

}  // namespace fusor::pjrt

extern "C" const PJRT_Api* GetPjrtApi() {
  static const PJRT_Api kApi = fusor::pjrt::MakeApi();
  return &kApi;
}
