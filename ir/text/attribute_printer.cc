#include "ir/text/attribute_printer.h"

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace fusor {
namespace {

using absl::StrAppend;
using absl::StrCat;

template <typename Range, typename Format>
std::string Join(const Range& range, std::string_view separator, Format format) {
  return absl::StrJoin(range, separator,
                       [&](std::string* out, const auto& item) { StrAppend(out, format(item)); });
}

std::string List(std::string_view name, const Dims& dims) {
  return StrCat(", ", name, "={", absl::StrJoin(dims, ","), "}");
}
std::string ListIfAny(std::string_view name, const Dims& dims) {
  return dims.empty() ? "" : List(name, dims);
}
std::string Flag(std::string_view name, bool is_set) {
  return is_set ? StrCat(", ", name, "=true") : "";
}
std::string Precision(bool full) { return full ? ", operand_precision={highest,highest}" : ""; }

std::string Labels(const Dims& order, std::string_view letters) {
  std::string labels(order.size(), ' ');
  for (size_t i = 0; i < order.size(); ++i)
    labels[order[i]] = i < 2 ? letters[i] : static_cast<char>('0' + i - 2);
  return labels;
}

struct AttributePrinter {
  Opcode opcode;

  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(const Literal&) const { return ""; }
  std::string operator()(const Position& position) const {
    return opcode == Opcode::kParameter ? "" : StrCat(", index=", position.value);
  }
  std::string operator()(const Dims& dims) const {
    if (opcode == Opcode::kIota) return StrCat(", iota_dimension=", dims[0]);
    if (opcode == Opcode::kDynamicSlice) return List("dynamic_slice_sizes", dims);
    return List("dimensions", dims) + Flag("is_stable", opcode == Opcode::kSort);
  }
  std::string operator()(const Comparison& comparison) const {
    return StrCat(", direction=", kDirectionNames[static_cast<int>(comparison.direction)],
                  comparison.total_order ? ", type=TOTALORDER" : "");
  }
  std::string operator()(const Slice& slice) const {
    const auto format = [](const SliceDim& dim) {
      return StrCat("[", dim.start, ":", dim.limit, dim.stride == 1 ? "" : StrCat(":", dim.stride),
                    "]");
    };
    return StrCat(", slice={", Join(slice, ", ", format), "}");
  }
  std::string operator()(const Padding& padding) const {
    const auto format = [](const PaddingDim& dim) {
      return StrCat(dim.low, "_", dim.high, dim.interior == 0 ? "" : StrCat("_", dim.interior));
    };
    return padding.empty() ? "" : ", padding=" + Join(padding, "x", format);
  }
  std::string operator()(const Window& window, const Dims& reversed = {}) const {
    if (window.empty()) return "";
    const auto field = [&](std::string_view name, auto format) {
      const auto is_default = [&](const WindowDim& dim) { return format(dim) == format({}); };
      return absl::c_all_of(window, is_default) ? "" : StrCat(name, Join(window, "x", format));
    };
    Dims reversals(window.size());
    for (const int64_t d : reversed) reversals[d] = 1;
    using Dim = const WindowDim&;
    return StrCat(", window={size=", absl::StrJoin(SizesOf(window), "x"),
                  field(" stride=", [](Dim dim) { return dim.stride; }),
                  field(" pad=", [](Dim dim) { return StrCat(dim.low, "_", dim.high); }),
                  field(" lhs_dilate=", [](Dim dim) { return dim.base_dilation; }),
                  field(" rhs_dilate=", [](Dim dim) { return dim.dilation; }),
                  reversed.empty() ? "" : " rhs_reversal=" + absl::StrJoin(reversals, "x"), "}");
  }
  std::string operator()(Approximate) const { return Flag("approximate", true); }
  std::string operator()(const BatchNorm& norm) const {
    const Type type = static_cast<float>(norm.epsilon) == norm.epsilon ? Type::kF32 : Type::kF64;
    return StrCat(", epsilon=", FormatScalar(type, Scalar::Real(norm.epsilon)),
                  ", feature_index=", norm.feature_index);
  }
  std::string operator()(const FloatFormat& format) const {
    return StrCat(", exponent_bits=", format.exponent_bits,
                  ", mantissa_bits=", format.mantissa_bits);
  }
  std::string operator()(const Indexing& indexing) const {
    const bool gathers = opcode == Opcode::kGather;
    return StrCat(
        List(gathers ? "offset_dims" : "update_window_dims", indexing.window),
        List(gathers ? "collapsed_slice_dims" : "inserted_window_dims", indexing.collapsed),
        List(gathers ? "start_index_map" : "scatter_dims_to_operand_dims", indexing.indexed),
        ListIfAny(gathers ? "operand_batching_dims" : "input_batching_dims",
                  indexing.operand_batch),
        ListIfAny(gathers ? "start_indices_batching_dims" : "scatter_indices_batching_dims",
                  indexing.index_batch),
        ", index_vector_dim=", indexing.vector_dimension,
        gathers ? List("slice_sizes", indexing.sizes) : Flag("unique_indices", indexing.unique));
  }
  std::string operator()(const Dot& dot) const {
    return StrCat(ListIfAny("lhs_batch_dims", dot.batch[0]),
                  List("lhs_contracting_dims", dot.contracting[0]),
                  ListIfAny("rhs_batch_dims", dot.batch[1]),
                  List("rhs_contracting_dims", dot.contracting[1]), Precision(dot.full_precision));
  }
  std::string operator()(const Convolution& conv) const {
    return StrCat(
        (*this)(conv.window, conv.reversed), ", dim_labels=", Labels(conv.input, "bf"), "_",
        Labels(conv.kernel, "oi"), "->", Labels(conv.output, "bf"),
        conv.feature_groups == 1 ? "" : StrCat(", feature_group_count=", conv.feature_groups),
        conv.batch_groups == 1 ? "" : StrCat(", batch_group_count=", conv.batch_groups),
        Precision(conv.full_precision));
  }
  std::string operator()(const NamedOp& named) const {
    return StrCat(", custom_call_target=\"", NamedOp::kPrefix, absl::CEscape(named.name),
                  "\", backend_config=", ToJson(named.options));
  }
  std::string operator()(const LibraryCall& call) const {
    return StrCat(", library_call=\"", call.description, "\"");
  }
  std::string operator()(const Scan& scan) const {
    return StrCat(", dimensions={", scan.dimension, "}, num_carries=", scan.carries,
                  scan.reversed ? ", is_reverse=true" : "");
  }
  std::string operator()(const TopK& top) const {
    return StrCat(", k=", top.k, ", largest=", top.largest ? "true" : "false");
  }
  std::string operator()(RandomAlgorithm algorithm) const {
    constexpr std::array kNames = {"rng_default", "rng_three_fry", "rng_philox"};
    return StrCat(", algorithm=", kNames[static_cast<int>(algorithm)]);
  }
  std::string operator()(const Triangle& triangle) const {
    const std::string transpose = triangle.conjugated   ? "ADJOINT"
                                  : triangle.transposed ? "TRANSPOSE"
                                                        : "NO_TRANSPOSE";
    return StrCat(Flag("left_side", triangle.left_side), Flag("lower", triangle.lower),
                  Flag("unit_diagonal", triangle.unit_diagonal),
                  opcode == Opcode::kCholesky ? "" : ", transpose_a=" + transpose);
  }
  std::string operator()(const Fft& fft) const {
    return StrCat(", fft_type=", Fft::kKindNames[static_cast<int>(fft.kind)],
                  List("fft_length", fft.lengths));
  }
  std::string operator()(const Callback& callback) const {
    return StrCat(", name=\"", absl::CEscape(callback.name),
                  "\", arguments=", Shape::Tuple(callback.arguments),
                  ", results=", Shape::Tuple(callback.results));
  }
  std::string operator()(const TripCount& trips) const {
    return StrCat(", trip_count=", trips.value);
  }
  std::string operator()(const ScatterRuns& runs) const {
    return StrCat(", key_stride=", runs.key_stride, List("window_strides", runs.window_strides),
                  Flag("unique_indices", runs.unique));
  }
  std::string operator()(const SortPass& pass) const {
    return StrCat(", row_bits=", pass.row_bits, List("levels", {pass.first_level, pass.last_level}),
                  ", low_bit=", pass.low_bit, ", bits=", pass.bits);
  }
  std::string operator()(const EngineChoice& choice) const {
    if (choice == EngineChoice{}) return "";
    return StrCat(", scratch_limit=", choice.scratch_limit, ", engine=", choice.engine,
                  Flag("by_timing", choice.by_timing));
  }
  std::string operator()(const Conv& conv) const {
    constexpr std::array kResults = {"y", "x", "w"};
    return StrCat(", result=", kResults[static_cast<int>(conv.result)], (*this)(conv.window),
                  Flag("channels_last", conv.channels_last), Precision(conv.full_precision),
                  (*this)(conv.choice), Flag("adaptable", conv.is_adaptable));
  }
};

}  // namespace

std::string AttributesToString(const Instruction& op) {
  return std::visit(AttributePrinter{op.opcode}, op.attributes);
}

}  // namespace fusor
