#include "bindings/c/boundary.h"

#include <cstring>

#include "support/host_memory.h"

struct fusor_error {
  fusor_code code;
  std::string message;
};

namespace fusor {
namespace {

// Made ahead of time, since there may be no memory to make it in.
fusor_error out_of_memory = {FUSOR_OUT_OF_MEMORY, "out of host memory"};

fusor_code CodeOf(const absl::Status& status) {
  if (absl::IsInvalidArgument(status)) return FUSOR_BAD_INPUT;
  if (absl::IsUnimplemented(status)) return FUSOR_UNSUPPORTED;
  if (absl::IsResourceExhausted(status)) return FUSOR_OUT_OF_MEMORY;
  return absl::IsFailedPrecondition(status) ? FUSOR_UNAVAILABLE : FUSOR_FAILED;
}

}  // namespace

fusor_error* Guard(absl::FunctionRef<absl::Status()> body) noexcept {
  const ForkBarrier barrier;
  try {
    absl::Status status;
    try {
      status = body();
    } catch (const OutOfHostMemory& error) {
      status = absl::ResourceExhaustedError(error.what());
    } catch (const std::bad_alloc&) {
      return &out_of_memory;
    } catch (const std::exception& error) {
      status = Internal(error.what());
    }
    return status.ok() ? nullptr : new fusor_error{CodeOf(status), std::string(status.message())};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

fusor_error* GuardOn(const fusor_device* device, absl::FunctionRef<absl::Status()> body) noexcept {
  return Guard([&] {
    if (device == nullptr) return InvalidArgument("the first argument is null");
    if (device->ordinal >= 0 && device->fork_generation != ForkBarrier::generation()) {
      return absl::FailedPreconditionError(
          "CUDA does not work in the child of a fork; start the process by spawning it");
    }
    return device->device->Enter(body);
  });
}

absl::StatusOr<Type> FromC(const fusor_type& type) {
  static_assert(FUSOR_BF16 == static_cast<int>(Type::kBF16) &&
                FUSOR_F8E8M0FNU == static_cast<int>(Type::kF8E8M0FNU));
  // In C an enum holds any number; in C++ reading such a one is undefined.
  unsigned number = 0;
  std::memcpy(&number, &type, sizeof(number));
  if (number >= kTypes.size()) return InvalidArgument(number, " is no fusor_type");
  return static_cast<Type>(number);
}

absl::StatusOr<Shape> FromC(const fusor_shape& shape) {
  ASSIGN_OR_RETURN(const Type type, FromC(shape.type));
  if (shape.rank > kMaxRank)
    return InvalidArgument("a shape has ", shape.rank, " dimensions; the limit is ", kMaxRank);
  ASSIGN_OR_RETURN(const auto dims, ListAt("dims", shape.dims, shape.rank));
  Shape result(type, {dims.begin(), dims.end()});
  RETURN_IF_ERROR(result.Validate());
  return result;
}

fusor_shape ToC(const Shape& shape) {
  return {static_cast<fusor_type>(shape.type()), shape.dims().size(), shape.dims().data()};
}

}  // namespace fusor

int fusor_api_version() { return FUSOR_API_VERSION; }

fusor_code fusor_error_code(const fusor_error* error) {
  return error != nullptr ? error->code : fusor_code{};
}

const char* fusor_error_message(const fusor_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void fusor_error_free(fusor_error* error) {
  if (error != &fusor::out_of_memory) delete error;
}

size_t fusor_shape_bytes(const fusor_shape* shape) {
  return shape != nullptr && fusor::FromC(*shape).ok() ? fusor::FromC(*shape)->bytes() : 0;
}
