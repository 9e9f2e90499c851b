#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <span>

#include "bindings/jax/pjrt_objects.h"

namespace fusor::pjrt {
namespace {

using Strides = std::vector<int64_t>;

constexpr size_t kMaxRank = 32;

// In the order of fusor_type.
constexpr std::array kTypes = {PJRT_Buffer_Type_PRED,
                               PJRT_Buffer_Type_S8,
                               PJRT_Buffer_Type_S16,
                               PJRT_Buffer_Type_S32,
                               PJRT_Buffer_Type_S64,
                               PJRT_Buffer_Type_U8,
                               PJRT_Buffer_Type_U16,
                               PJRT_Buffer_Type_U32,
                               PJRT_Buffer_Type_U64,
                               PJRT_Buffer_Type_F16,
                               PJRT_Buffer_Type_BF16,
                               PJRT_Buffer_Type_F32,
                               PJRT_Buffer_Type_F64,
                               PJRT_Buffer_Type_C64,
                               PJRT_Buffer_Type_C128,
                               PJRT_Buffer_Type_S2,
                               PJRT_Buffer_Type_S4,
                               PJRT_Buffer_Type_U2,
                               PJRT_Buffer_Type_U4,
                               PJRT_Buffer_Type_F4E2M1FN,
                               PJRT_Buffer_Type_F8E3M4,
                               PJRT_Buffer_Type_F8E4M3,
                               PJRT_Buffer_Type_F8E4M3B11FNUZ,
                               PJRT_Buffer_Type_F8E4M3FN,
                               PJRT_Buffer_Type_F8E4M3FNUZ,
                               PJRT_Buffer_Type_F8E5M2,
                               PJRT_Buffer_Type_F8E5M2FNUZ,
                               PJRT_Buffer_Type_F8E8M0FNU};

PJRT_Error* Deleted() {
  return new PJRT_Error{PJRT_Error_Code_INVALID_ARGUMENT, "the array has been deleted or donated"};
}

int64_t WidthOf(fusor_type type) {
  const fusor_shape scalar = {type, 0, nullptr};
  return static_cast<int64_t>(fusor_shape_bytes(&scalar));
}

// In bytes. With no `layout`, row-major.
Strides StridesOf(const PJRT_Buffer& buffer, const PJRT_Buffer_MemoryLayout* layout = nullptr) {
  const size_t rank = buffer.dims.size();
  if (layout != nullptr && layout->type == PJRT_Buffer_MemoryLayout_Type_Strides)
    return {layout->strides.byte_strides, layout->strides.byte_strides + rank};
  Strides strides(rank);
  int64_t stride = WidthOf(buffer.type);
  for (size_t i = 0; i < rank; ++i) {
    const size_t d = layout != nullptr ? layout->tiled.minor_to_major[i] : rank - 1 - i;
    strides[d] = stride;
    stride *= buffer.dims[d];
  }
  return strides;
}

struct Restrider {
  void Copy(char* target, const char* source, size_t d = 0) const {
    if (d == buffer.dims.size()) return static_cast<void>(std::memcpy(target, source, width));
    for (int64_t i = 0; i < buffer.dims[d]; ++i)
      Copy(target + i * target_strides[d], source + i * source_strides[d], d + 1);
  }

  const PJRT_Buffer& buffer;
  Strides target_strides;
  Strides source_strides;
  int64_t width = WidthOf(buffer.type);
};

PJRT_Error* FromHost(PJRT_Client_BufferFromHostBuffer_Args& args) {
  const auto type = std::ranges::find(kTypes, args.type) - kTypes.begin();
  if (type == std::ssize(kTypes))
    return new PJRT_Error{PJRT_Error_Code_UNIMPLEMENTED, "fusor: this type is not supported"};
  PJRT_Client& client = *args.client;
  auto buffer = std::make_unique<PJRT_Buffer>(&client, static_cast<fusor_type>(type),
                                              std::vector(args.dims, args.dims + args.num_dims));
  if (StridesOf(*buffer, args.device_layout) != StridesOf(*buffer))
    return new PJRT_Error{PJRT_Error_Code_UNIMPLEMENTED, "fusor: arrays can only be row-major"};
  if (args.num_dims > kMaxRank)
    return new PJRT_Error{PJRT_Error_Code_UNIMPLEMENTED,
                          "fusor: an array has at most 32 dimensions"};
  const size_t bytes = buffer->bytes();
  if (args.memory != nullptr) buffer->space = args.memory;
  if (PJRT_Error* error = Allocate(*buffer->space, bytes, buffer->memory)) return error;

  const Strides dense = StridesOf(*buffer);
  const Strides given = args.num_byte_strides > 0
                            ? Strides(args.byte_strides, args.byte_strides + args.num_dims)
                            : dense;
  // The caller's memory may be pinned, and then read late. Ours is read before the copy returns.
  constexpr size_t kMostBytesWorthStaging = 1 << 20;
  if (given == dense && bytes > kMostBytesWorthStaging) {
    PJRT_TRY(fusor_copy(client.fusor, nullptr, buffer->memory.get(), args.data, bytes));
    PJRT_TRY(fusor_synchronize(client.fusor, nullptr));
  } else if (bytes > 0) {
    std::vector<char> staged(bytes);
    const auto* source = static_cast<const char*>(args.data);
    if (given == dense) std::copy_n(source, bytes, staged.data());
    if (given != dense) Restrider{*buffer, dense, given}.Copy(staged.data(), source);
    PJRT_TRY(fusor_copy(client.fusor, nullptr, buffer->memory.get(), staged.data(), bytes));
  }
  buffer->written = client.watcher.Mark();
  args.done_with_host_buffer = new PJRT_Event{buffer->written};
  args.buffer = buffer.release();
  return kOk;
}

PJRT_Error* ToHost(PJRT_Buffer_ToHostBuffer_Args& args) {
  const PJRT_Buffer& buffer = *args.src;
  const size_t bytes = buffer.bytes();
  if (args.dst == nullptr && bytes > 0) {
    args.dst_size = bytes;
    return kOk;
  }
  const Memory memory = buffer.Hold();
  if (memory == nullptr) return Deleted();
  const Restrider restrider{buffer, StridesOf(buffer, args.host_layout), StridesOf(buffer)};
  std::vector<char> staged(restrider.target_strides != restrider.source_strides ? bytes : 0);
  fusor_device* device = buffer.client->fusor;
  PJRT_TRY(
      fusor_copy(device, nullptr, staged.empty() ? args.dst : staged.data(), memory.get(), bytes));
  PJRT_TRY(fusor_synchronize(device, nullptr));
  if (!staged.empty()) restrider.Copy(static_cast<char*>(args.dst), staged.data());
  args.event = new PJRT_Event{std::make_shared<Completion>()};
  args.event->completion->Finish(kOk);
  return kOk;
}

PJRT_Error* Duplicate(const PJRT_Buffer& source, PJRT_Memory& space, PJRT_Buffer*& result) {
  const Memory memory = source.Hold();
  if (memory == nullptr) return Deleted();
  PJRT_Client& client = *source.client;
  auto copy = std::make_unique<PJRT_Buffer>(&client, source.type, source.dims);
  copy->space = &space;
  if (PJRT_Error* error = Allocate(space, source.bytes(), copy->memory)) return error;
  PJRT_TRY(fusor_copy(client.fusor, nullptr, copy->memory.get(), memory.get(), source.bytes()));
  copy->written = client.watcher.Mark();
  result = copy.release();
  return kOk;
}

void DescribeLayout(PJRT_Buffer_GetMemoryLayout_Args& args) {
  // Its end is the row-major order of any rank.
  static constexpr auto kDescending = [] {
    std::array<int64_t, kMaxRank> order;
    std::iota(order.rbegin(), order.rend(), 0);
    return order;
  }();
  args.layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
  args.layout.tiled = {PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE};
  Show(std::span(kDescending).last(args.buffer->dims.size()), args.layout.tiled.minor_to_major,
       args.layout.tiled.minor_to_major_size);
}

}  // namespace

PJRT_Buffer_Type ToPjrt(fusor_type type) { return kTypes[type]; }

PJRT_Error* Allocate(const PJRT_Memory& space, size_t bytes, Memory& memory) {
  const PJRT_Client& client = *space.client;
  void* address = nullptr;
  if (space.is_pinned) {
    PJRT_TRY(fusor_allocate_pinned(client.fusor, bytes, &address));
    memory.reset(address, [device = client.fusor](void* freed) {
      fusor_error_free(fusor_free_pinned(device, nullptr, freed));
    });
    return kOk;
  }
  PJRT_TRY(fusor_allocate(client.fusor, nullptr, bytes, &address));
  const auto size = static_cast<int64_t>(bytes);
  const int64_t in_use = client.usage->bytes += size;
  int64_t peak = client.usage->peak_bytes;
  while (peak < in_use && !client.usage->peak_bytes.compare_exchange_weak(peak, in_use)) {
  }
  memory.reset(address, [device = client.fusor, usage = client.usage, size](void* freed) {
    usage->bytes -= size;
    fusor_error_free(fusor_free(device, nullptr, freed));
  });
  return kOk;
}

void DefineBuffers(PJRT_Api& api) {
  Define(api.PJRT_Client_BufferFromHostBuffer, [](auto& a) { return FromHost(a); });
  Define(api.PJRT_Buffer_ToHostBuffer, [](auto& a) { return ToHost(a); });
  Define(api.PJRT_Buffer_CopyToDevice,
         [](auto& a) { return Duplicate(*a.buffer, a.dst_device->client->memory, a.dst_buffer); });
  Define(api.PJRT_Buffer_CopyToMemory,
         [](auto& a) { return Duplicate(*a.buffer, *a.dst_memory, a.dst_buffer); });
  Define(api.PJRT_Buffer_Destroy, [](auto& a) { delete a.buffer; });
  Define(api.PJRT_Buffer_Delete, [](auto& a) { a.buffer->Take(); });
  Define(api.PJRT_Buffer_IsDeleted, [](auto& a) { a.is_deleted = a.buffer->Hold() == nullptr; });
  Define(api.PJRT_Buffer_ElementType, [](auto& a) { a.type = ToPjrt(a.buffer->type); });
  Define(api.PJRT_Buffer_Dimensions, [](auto& a) { Show(a.buffer->dims, a.dims, a.num_dims); });
  Define(api.PJRT_Buffer_UnpaddedDimensions,
         [](auto& a) { Show(a.buffer->dims, a.unpadded_dims, a.num_dims); });
  Define(api.PJRT_Buffer_DynamicDimensionIndices, [](auto& a) { a.num_dynamic_dims = 0; });
  Define(api.PJRT_Buffer_OnDeviceSizeInBytes,
         [](auto& a) { a.on_device_size_in_bytes = a.buffer->bytes(); });
  Define(api.PJRT_Buffer_GetMemoryLayout, [](auto& a) { DescribeLayout(a); });
  Define(api.PJRT_Buffer_IsOnCpu, [](auto& a) { a.is_on_cpu = false; });
  Define(api.PJRT_Buffer_Device, [](auto& a) { a.device = &a.buffer->client->device; });
  Define(api.PJRT_Buffer_Memory, [](auto& a) { a.memory = a.buffer->space; });
  Define(api.PJRT_Buffer_ReadyEvent, [](auto& a) { a.event = new PJRT_Event{a.buffer->written}; });
  Define(api.PJRT_Buffer_UnsafePointer,
         [](auto& a) { a.buffer_pointer = reinterpret_cast<uintptr_t>(a.buffer->Hold().get()); });
}

}  // namespace fusor::pjrt
