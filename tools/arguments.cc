#include "tools/arguments.h"

#include "absl/strings/str_join.h"
#include "runtime/random_arrays.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/array_file.h"

namespace fusor {
namespace {

// A .npy file is the next argument, and so is an array that numpy.savez numbered.
absl::StatusOr<NamedArrays> ReadFiles(const std::vector<std::string>& paths) {
  NamedArrays all;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    ASSIGN_OR_RETURN(const NamedArrays arrays, At(path, DecodeArrays(bytes)));
    for (const auto& [name, array] : arrays) {
      const std::string key = name.empty()               ? absl::StrCat("arg", all.size())
                              : name.starts_with("arr_") ? "arg" + name.substr(4)
                                                         : name;
      if (!all.emplace(key, array).second)
        return InvalidArgument(path, ": ", key, " is given twice");
    }
  }
  return all;
}

std::string NamesOf(const NamedArrays& arrays) {
  if (arrays.empty()) return "no arrays";
  return absl::StrJoin(arrays, ", ",
                       [](std::string* out, const auto& entry) { *out += entry.first; });
}

std::string NumpyNameOf(Type type) {
  if (type == Type::kPred) return "bool";
  if (type == Type::kBF16) return "ml_dtypes.bfloat16";
  const char* kind = IsComplex(type)  ? "complex"
                     : IsFloat(type)  ? "float"
                     : IsSigned(type) ? "int"
                                      : "uint";
  const std::string name =
      absl::StrCat(IsPacked(type) ? "ml_dtypes." : "numpy.", kind, BitWidth(type));
  return IsPacked(type) && IsFloat(type) ? absl::StrCat(name, "_", NameOf(type).substr(2)) : name;
}

std::string HowToConvert(const Shape& given, const Shape& wanted) {
  if (given.dims() != wanted.dims()) return "";
  return absl::StrCat("; save it with .astype(", NumpyNameOf(wanted.type()), ")");
}

absl::StatusOr<std::vector<Literal>> ReadInputs(const Flags& flags,
                                                const std::vector<Shape>& shapes,
                                                const std::vector<std::string>& owners) {
  const std::vector<std::string>& paths = flags.inputs;
  ASSIGN_OR_RETURN(NamedArrays arrays, ReadFiles(paths));
  const std::string place = absl::StrJoin(paths, ", ");
  const std::string all_names = NamesOf(arrays);
  std::vector<Literal> arguments;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string key = absl::StrCat("arg", i);
    const auto found = arrays.extract(key);
    if (found.empty()) {
      return InvalidArgument(place, ": ", key, " is missing, for ", owners[i], " (", shapes[i],
                             "); the inputs have ", all_names);
    }
    Literal& array = found.mapped();
    // A file does not say which of the packed types it has.
    if (IsPacked(array.type()) && IsPacked(shapes[i].type()))
      array = array.Reinterpret(array.shape().WithType(shapes[i].type()));
    if (const Shape& given = array.shape(); given != shapes[i]) {
      return InvalidArgument(place, ": ", key, " is ", given, ", but ", owners[i], " is ",
                             shapes[i], HowToConvert(given, shapes[i]));
    }
    arguments.push_back(array);
  }
  if (arrays.empty()) return arguments;
  return InvalidArgument(place, ": ", flags.module, " takes ", shapes.size(),
                         " array(s), and has no use for ", NamesOf(arrays));
}

}  // namespace

absl::StatusOr<std::vector<std::vector<Literal>>> ReadArgumentSets(const ModuleFile& file,
                                                                   const Flags& flags) {
  std::vector<Shape> shapes;
  std::vector<std::string> owners;
  for (const Instruction* parameter : file.module.entry().Parameters()) {
    for (const Shape& leaf : parameter->shape.Leaves()) shapes.push_back(leaf);
    owners.resize(shapes.size(), absl::StrCat("parameter ", parameter->name, " of ", flags.module));
  }
  std::vector<std::vector<Literal>> sets(1);
  if (!flags.inputs.empty()) {
    ASSIGN_OR_RETURN(sets[0], ReadInputs(flags, shapes, owners));
  } else if (file.arguments) {
    sets[0] = *file.arguments;
    std::vector<Shape> recorded;
    for (const Literal& argument : sets[0]) recorded.push_back(argument.shape());
    if (recorded != shapes) {
      return InvalidArgument(flags.module, ": the snapshot's arguments are ",
                             Shape::Tuple(recorded), ", but its module takes ",
                             Shape::Tuple(shapes));
    }
  } else {
    sets[0] = RandomArrays(shapes, 0, Draw::kSignsAndZeros);
    if (flags.check) sets.push_back(RandomArrays(shapes, 0, Draw::kTame));
  }
  return sets;
}

}  // namespace fusor
