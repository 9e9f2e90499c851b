#include "ir/serialization/dialects.h"

#include "absl/algorithm/container.h"
#include "ir/serialization/attention_calls.h"
#include "ir/serialization/attributes_proto.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;
using Source = proto::HloInstructionProto;

struct Original {
  const Source& source;
  Instruction op;
  absl::Span<const proto::ShapeProto* const> operand_shapes;
};
using Result = absl::StatusOr<Instruction*>;

Result Identity(Original& original, Builder& b) {
  Instruction* value = b.Pack(original.op.operands);
  // A variadic collective may wrap even one array in a tuple.
  return original.op.shape == Shape::Tuple({value->shape}) ? b.Tuple({value}) : value;
}

Result FirstOperand(Original& original, Builder&) {
  if (original.op.operands.empty()) return InvalidArgument("needs an operand");
  return original.op.operand(0);
}

// Scalars take no memory, and the function of a reduction has no place for a barrier.
Result Barrier(Original& original, Builder& b) {
  Instruction* value = *Identity(original, b);
  const auto is_scalar = [](const Shape& leaf) { return leaf.rank() == 0; };
  return absl::c_all_of(value->shape.Leaves(), is_scalar) ? value
                                                          : b.Unary(kOptimizationBarrier, value);
}

Result Nothing(Original&, Builder& b) { return b.Tuple({}); }
Result Zeros(Original& original, Builder& b) { return b.Splat(original.op.shape, 0); }

Result Collective(Original& original, Builder& b) {
  const Source& source = original.source;
  const auto is_alone = [](const proto::ReplicaGroup& group) {
    return group.replica_ids_size() == 1 && group.replica_ids(0) == 0;
  };
  const auto stays = [](const proto::SourceTarget& pair) {
    return pair.source() == 0 && pair.target() == 0;
  };
  const proto::IotaReplicaGroupListProto& grid = source.iota_collective_device_list();
  if (!absl::c_all_of(source.replica_groups(), is_alone) ||
      !absl::c_all_of(source.collective_device_list().replica_groups(), is_alone) ||
      !absl::c_all_of(source.source_target_pairs(), stays) || grid.num_replica_groups() > 1 ||
      grid.num_devices_per_group() > 1 || source.has_mesh_axes_replica_group_list()) {
    return Unimplemented("this ", source.opcode(), " spans several devices, and Fusor runs on one");
  }
  const bool receives_nothing =
      source.opcode() == "collective-permute" && source.source_target_pairs().empty();
  return receives_nothing ? Zeros(original, b) : Identity(original, b);
}

template <Opcode kOpcode>
Result Rename(Original& original, Builder& b) {
  original.op.opcode = kOpcode;
  return b.Emit(original.op);
}

template <Direction kDirection>
Result Compare(Original& original, Builder& b) {
  original.op.attributes = Comparison{kDirection};
  return Rename<kCompare>(original, b);
}

Result DimensionSize(Original& original, Builder& b) {
  const auto& dimensions = original.source.dimensions();
  const Arrays& operands = original.op.operands;
  if (operands.size() != 1 || dimensions.size() != 1 || dimensions[0] < 0 ||
      dimensions[0] >= operands[0]->shape.rank()) {
    return InvalidArgument("needs one operand and one of its dimensions");
  }
  return b.Splat({Type::kS32, {}}, Scalar::Integer(operands[0]->dims()[dimensions[0]]));
}

Result TopKCall(Original& original, Builder& b) {
  const std::vector<Shape>& results = original.op.shape.elements();
  if (results.empty() || results[0].rank() == 0)
    return InvalidArgument("TopK returns values and indices");
  return b.Emit({kTopK, {}, original.op.operands, TopK{results[0].dims().back()}});
}

// XLA's names for named ops.
Result Named(std::string_view name, Original& original, Builder& b) {
  original.op.attributes = NamedOp{std::string(name)};
  return Rename<kCustomCall>(original, b);
}
Result QrCall(Original& original, Builder& b) { return Named("qr", original, b); }
Result ReflectorsCall(Original& original, Builder& b) {
  return Named("householder_product", original, b);
}

Result AttentionCall(Original& original, Builder& b) {
  const Source& source = original.source;
  return TranslateAttentionCall(original.op, source.custom_call_target(), source.backend_config(),
                                b);
}

// The dimensions in the order in which they lie in memory.
absl::StatusOr<Dims> PhysicalOrder(const proto::ShapeProto& shape) {
  const Dims logical = OtherDimensions(shape.dimensions_size(), {});
  const Dims order(shape.layout().minor_to_major().rbegin(),
                   shape.layout().minor_to_major().rend());
  if (order.empty()) return logical;
  if (!absl::c_is_permutation(order, logical))
    return InvalidArgument("a layout does not fit its shape");
  return order;
}

// The one opcode whose meaning depends on layouts: the same memory under another shape.
Result Bitcast(Original& original, Builder& b) {
  const Instruction& op = original.op;
  if (op.operands.size() != 1) return InvalidArgument("bitcast takes one operand");
  ASSIGN_OR_RETURN(const Dims from, PhysicalOrder(*original.operand_shapes[0]));
  ASSIGN_OR_RETURN(const Dims to, PhysicalOrder(original.source.shape()));
  Instruction* memory = b.Bitcast(b.Transpose(op.operand(0), from), op.type());
  return b.Untranspose(b.Reshape(memory, Pick(op.dims(), to)), to);
}

using Translator = Result (*)(Original&, Builder&);

Translator TranslatorOf(const Source& source) {
  static const absl::flat_hash_map<std::string_view, Translator> kOpcodes = {
      {"add-dependency", FirstOperand},
      {"after-all", Zeros},
      {"all-gather", Collective},
      {"all-reduce", Collective},
      {"all-to-all", Collective},
      {"bitcast", Bitcast},
      {"collective-broadcast", Collective},
      {"collective-permute", Collective},
      {"cross-replica-sum", Collective},
      {"domain", Identity},
      {"equal-to", Compare<Direction::kEq>},
      {"fusion", Rename<kCall>},
      {"get-dimension-size", DimensionSize},
      {"greater-than", Compare<Direction::kGt>},
      {"greater-than-or-equal-to", Compare<Direction::kGe>},
      {"less-than", Compare<Direction::kLt>},
      {"less-than-or-equal-to", Compare<Direction::kLe>},
      {"not-equal-to", Compare<Direction::kNe>},
      {"opt-barrier", Barrier},
      {"partition-id", Zeros},
      {"reduce-scatter", Collective},
      {"replica-id", Zeros},
  };
  static const absl::flat_hash_map<std::string_view, Translator> kCustomCalls = {
      {"LayoutConstraint", Identity},
      {"ProductOfElementaryHouseholderReflectors", ReflectorsCall},
      {"Qr", QrCall},
      {"SPMDFullToShardShape", Identity},
      {"SPMDShardToFullShape", Identity},
      {"Sharding", Identity},
      {"TopK", TopKCall},
      {"__cudnn$fmhaScaleBiasSoftmax", AttentionCall},
      {"__cudnn$fmhaScaleBiasSoftmaxBackward", AttentionCall},
      {"__cudnn$fmhaSoftmax", AttentionCall},
      {"__cudnn$fmhaSoftmaxBackward", AttentionCall},
      {"annotate_device_placement", Identity},
      {"dce_sink", Nothing},
      {"xla.sdy.FuncResultSharding", Identity},
      {"xla.sdy.GlobalToLocalShape", Identity},
      {"xla.sdy.LocalToGlobalShape", Identity},
  };
  const bool is_call = source.opcode() == "custom-call";
  const auto& table = is_call ? kCustomCalls : kOpcodes;
  const auto found = table.find(is_call ? source.custom_call_target() : source.opcode());
  return found == table.end() ? nullptr : found->second;
}

}  // namespace

bool NeedsTranslation(const Source& source) { return TranslatorOf(source) != nullptr; }

Result Translate(const Source& source, Instruction instruction,
                 absl::Span<const proto::ShapeProto* const> operand_shapes, Builder& b) {
  Original original{source, std::move(instruction), operand_shapes};
  ASSIGN_OR_RETURN(Instruction * translated, TranslatorOf(source)(original, b));
  RETURN_IF_ERROR(b.status());
  if (translated->shape == original.op.shape) return translated;
  return InvalidArgument("its shape is ", original.op.shape, ", but on one device this ",
                         source.opcode(), " gives ", translated->shape);
}

void SplitStartVector(Instruction& instruction, Builder& b) {
  const size_t arrays = instruction.Is(kDynamicSlice) ? 1 : 2;
  if (!(instruction.Is(kDynamicSlice) || instruction.Is(kDynamicUpdateSlice)) ||
      instruction.operands.size() != arrays + 1)
    return;
  Instruction* starts = instruction.operands.back();
  if (starts->dims() != Dims{instruction.operand(0)->shape.rank()}) return;
  instruction.operands.pop_back();
  for (int64_t d = 0; d < starts->dims()[0]; ++d)
    instruction.operands.push_back(b.Reshape(b.SliceAlong(starts, 0, {d, d + 1}), {}));
}

}  // namespace fusor
