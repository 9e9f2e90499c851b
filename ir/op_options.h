// A named op's attributes, which a module carries as a JSON object.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace fusor {

// A flag, a number, a word or a list of numbers.
struct OpOption {
  // NOLINTBEGIN(google-explicit-constructor): options read best as literals.
  OpOption(bool flag = false) : value(flag) {}
  OpOption(double number) : value(number) {}
  OpOption(int number) : value(static_cast<double>(number)) {}
  OpOption(int64_t number) : value(static_cast<double>(number)) {}
  OpOption(const char* word) : value(std::string(word)) {}
  OpOption(std::string_view word) : value(std::string(word)) {}
  OpOption(std::initializer_list<double> list) : value(std::vector(list)) {}
  OpOption(std::vector<double> list) : value(std::move(list)) {}
  OpOption(const std::vector<int64_t>& list)
      : value(std::vector<double>(list.begin(), list.end())) {}
  // NOLINTEND(google-explicit-constructor)

  bool operator==(const OpOption&) const = default;

  std::variant<bool, double, std::string, std::vector<double>> value;
};

// As in {{"mode", "max"}, {"window", {3, 3}}}.
using OpOptions = std::map<std::string, OpOption, std::less<>>;

// No text at all is no options.
absl::StatusOr<OpOptions> ParseOpOptions(std::string_view json);
std::string ToJson(const OpOption& option);
std::string ToJson(const OpOptions& options);

}  // namespace fusor
