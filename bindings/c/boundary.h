// What crosses between C and C++. Nothing that a caller passes is trusted to be there.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bindings/c/fork_barrier.h"
#include "compiler/jit.h"
#include "fusor/fusor.h"
#include "support/status.h"

struct fusor_device {
  std::unique_ptr<fusor::Device> device;
  int ordinal;
  int fork_generation = fusor::ForkBarrier::generation();
};

namespace fusor {

// Runs the body of a C function. No exception gets past it.
fusor_error* Guard(absl::FunctionRef<absl::Status()> body) noexcept;
// The same, with the device current.
fusor_error* GuardOn(const fusor_device* device, absl::FunctionRef<absl::Status()> body) noexcept;

#define REQUIRE_NOT_NULL(pointer) \
  if ((pointer) == nullptr) return ::fusor::InvalidArgument("`" #pointer "` is null")

template <typename T>
absl::StatusOr<absl::Span<const T>> ListAt(std::string_view name, const T* first, size_t count) {
  if (first == nullptr && count > 0) return InvalidArgument("`", name, "` is null");
  return absl::Span<const T>(first, count);
}

absl::StatusOr<Type> FromC(const fusor_type& type);
absl::StatusOr<Shape> FromC(const fusor_shape& shape);
// It refers to the shape's dimensions.
fusor_shape ToC(const Shape& shape);

}  // namespace fusor
