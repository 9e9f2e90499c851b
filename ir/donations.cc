#include "ir/donations.h"

#include <map>

#include "absl/strings/str_join.h"
#include "support/status.h"

namespace fusor {
namespace {

// The arrays of a nested tuple, from left to right.
class LeafTable {
 public:
  explicit LeafTable(const Shape& whole) { Add(whole, {}); }

  absl::StatusOr<int64_t> Claim(const Dims& path) {
    const auto found = numbers_.find(path);
    const std::string name = absl::StrCat("{", absl::StrJoin(path, ","), "}");
    if (found == numbers_.end()) return InvalidArgument("there is no array at ", name);
    if (std::exchange(leaves_[found->second].is_claimed, true))
      return InvalidArgument(name, " is named twice");
    return found->second;
  }

  std::optional<int64_t> ClaimFirst(const Shape& shape) {
    for (int64_t i = 0; i < std::ssize(leaves_); ++i) {
      if (leaves_[i].shape == shape && !std::exchange(leaves_[i].is_claimed, true)) return i;
    }
    return std::nullopt;
  }

  const Shape& shape(int64_t number) const { return leaves_[number].shape; }
  const Dims& path(int64_t number) const { return leaves_[number].path; }

 private:
  struct Leaf {
    Shape shape;
    Dims path;
    bool is_claimed = false;
  };

  void Add(const Shape& shape, const Dims& path) {
    for (int64_t i = 0; i < std::ssize(shape.elements()); ++i)
      Add(shape.elements()[i], Joined(path, {i}));
    if (shape.is_tuple()) return;
    numbers_[path] = std::ssize(leaves_);
    leaves_.push_back({shape, path});
  }

  std::vector<Leaf> leaves_;
  std::map<Dims, int64_t> numbers_;
};

// Its paths start with the parameter's number.
LeafTable ArgumentsOf(const Computation& entry) {
  std::vector<Shape> shapes;
  for (const Instruction* parameter : entry.Parameters()) shapes.push_back(parameter->shape);
  return LeafTable(Shape::Tuple(shapes));
}

}  // namespace

absl::StatusOr<std::vector<Donation>> ReadDonations(const proto::HloModuleProto& source,
                                                    const Computation& entry) {
  LeafTable arguments = ArgumentsOf(entry);
  LeafTable results(entry.root()->shape);
  const auto claim_argument = [&](const auto& donor) {
    const auto& path = donor.parameter_shape_index();
    return At("a donated parameter",
              arguments.Claim(Joined({donor.parameter_number()}, Dims(path.begin(), path.end()))));
  };
  std::vector<Donation> donations;
  for (const auto& alias : source.input_output_alias().entries()) {
    const auto& path = alias.output_shape_index();
    ASSIGN_OR_RETURN(const int64_t argument, claim_argument(alias));
    ASSIGN_OR_RETURN(const int64_t result,
                     At("an aliased result", results.Claim({path.begin(), path.end()})));
    if (arguments.shape(argument).bytes() != results.shape(result).bytes()) {
      return InvalidArgument("input_output_alias pairs ", arguments.shape(argument), " with ",
                             results.shape(result), ", which differs in size");
    }
    donations.push_back({argument, result});
  }
  for (const auto& donor : source.buffer_donor().entries()) {
    ASSIGN_OR_RETURN(const int64_t argument, claim_argument(donor));
    if (const std::optional<int64_t> result = results.ClaimFirst(arguments.shape(argument)))
      donations.push_back({argument, *result});
  }
  return donations;
}

std::vector<DonationPaths> PathsOfDonations(const Module& module) {
  const LeafTable arguments = ArgumentsOf(module.entry());
  const LeafTable results(module.entry().root()->shape);
  std::vector<DonationPaths> all;
  for (const auto [argument, result] : module.donations()) {
    const Dims& path = arguments.path(argument);
    all.push_back({path[0], {path.begin() + 1, path.end()}, results.path(result)});
  }
  return all;
}

}  // namespace fusor
