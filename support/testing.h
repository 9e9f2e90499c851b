// GoogleTest helpers for absl::Status.
#pragma once

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "support/status.h"

namespace fusor {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER_P(FailsWith, text, "fails with a message that has \"" + std::string(text) + "\"") {
  *result_listener << StatusOf(arg);
  return !arg.ok() && StatusOf(arg).message().find(text) != std::string::npos;
}

}  // namespace fusor

#define ASSERT_OK(...) ASSERT_EQ(::fusor::StatusOf(__VA_ARGS__), absl::OkStatus())
#define EXPECT_OK(...) EXPECT_EQ(::fusor::StatusOf(__VA_ARGS__), absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, ...) \
  FUSOR_ASSERT_OK_AND_ASSIGN(FUSOR_CONCAT(result_, __COUNTER__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define FUSOR_ASSERT_OK_AND_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                          \
  ASSERT_OK(result);                                    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
