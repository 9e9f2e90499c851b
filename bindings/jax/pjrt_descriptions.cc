// What an executable says of itself.

#include <span>

#include "bindings/jax/messages.pb.h"
#include "bindings/jax/pjrt_objects.h"

PJRT_Executable::PJRT_Executable(fusor_executable* compiled)
    : fusor(compiled, fusor_executable_free) {
  for (const fusor_shape& shape : std::span(signature().results, signature().result_count)) {
    types.push_back(fusor::pjrt::ToPjrt(shape.type));
    dims.insert(dims.end(), shape.dims, shape.dims + shape.rank);
    ranks.push_back(shape.rank);
  }
  const auto add_cost = [&](std::string_view name, double value) {
    costs.push_back({.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                     .name = name.data(),
                     .name_size = name.size(),
                     .type = PJRT_NamedValue_kFloat,
                     .float_value = static_cast<float>(value),
                     .value_size = 1});
  };
  add_cost("flops", signature().operations);
  add_cost("bytes accessed", signature().accessed_bytes);
}

namespace fusor::pjrt {
namespace {

// XLA could not read the optimized module, whose opcodes are Fusor's own, so this is the input.
// The first call asks only for its size.
PJRT_Error* DescribeProgram(PJRT_Executable_OptimizedProgram_Args& args) {
  const void* bytes = nullptr;
  size_t size = 0;
  PJRT_TRY(fusor_executable_module(args.executable->fusor.get(), &bytes, &size));
  proto::HloModuleProtoWithConfig whole;
  if (!whole.mutable_hlo_module()->ParseFromArray(bytes, static_cast<int>(size)))
    return new PJRT_Error{PJRT_Error_Code_INTERNAL, "fusor: cannot read the executable's module"};
  proto::HloModuleConfigProto& config = *whole.mutable_config();
  *config.mutable_entry_computation_layout() = whole.hlo_module().host_program_shape();
  config.set_replica_count(1);
  config.set_num_partitions(1);
  PJRT_Program& program = *args.program;
  if (program.code != nullptr &&
      !whole.SerializeToArray(program.code, static_cast<int>(program.code_size)))
    return new PJRT_Error{PJRT_Error_Code_INVALID_ARGUMENT, "fusor: no room for the module"};
  program.code_size = whole.ByteSizeLong();
  return Show(std::string_view("hlo_with_config"), program.format, program.format_size);
}

void DescribeMemory(PJRT_Executable_GetCompiledMemoryStats_Args& args) {
  const fusor_signature& signature = args.executable->signature();
  const auto bytes = [](const fusor_shape& shape) {
    return static_cast<int64_t>(fusor_shape_bytes(&shape));
  };
  args = {args.struct_size, args.extension_start, args.executable};
  args.generated_code_size_in_bytes = static_cast<int64_t>(signature.own_bytes);
  args.temp_size_in_bytes = static_cast<int64_t>(signature.scratch_bytes);
  for (const fusor_shape& shape : std::span(signature.arguments, signature.argument_count))
    args.argument_size_in_bytes += bytes(shape);
  for (size_t i = 0; i < signature.result_count; ++i) {
    args.output_size_in_bytes += bytes(signature.results[i]);
    if (signature.donors[i] >= 0) args.alias_size_in_bytes += bytes(signature.results[i]);
  }
}

// The bytes last as long as the executable, which outlives their use.
PJRT_Error* Serialize(PJRT_Executable_Serialize_Args& args) {
  const void* bytes = nullptr;
  PJRT_TRY(fusor_executable_serialize(args.executable->fusor.get(), &bytes,
                                      &args.serialized_bytes_size));
  args.serialized_bytes = static_cast<const char*>(bytes);
  args.serialized_executable = nullptr;
  args.serialized_executable_deleter = [](PJRT_SerializedExecutable*) {};
  return kOk;
}

}  // namespace

void DefineDescriptions(PJRT_Api& api) {
  Define(api.PJRT_Executable_Name, [](auto& a) {
    Show(std::string_view("fusor"), a.executable_name, a.executable_name_size);
  });
  // PJRT's word for a size that is not known.
  Define(api.PJRT_Executable_SizeOfGeneratedCodeInBytes, [](auto& a) { a.size_in_bytes = -1; });
  Define(api.PJRT_Executable_NumReplicas, [](auto& a) { a.num_replicas = 1; });
  Define(api.PJRT_Executable_NumPartitions, [](auto& a) { a.num_partitions = 1; });
  Define(api.PJRT_Executable_NumOutputs,
         [](auto& a) { a.num_outputs = a.executable->types.size(); });
  Define(api.PJRT_Executable_OutputElementTypes,
         [](auto& a) { Show(a.executable->types, a.output_types, a.num_output_types); });
  Define(api.PJRT_Executable_OutputDimensions, [](auto& a) {
    a.dims = a.executable->dims.data();
    Show(a.executable->ranks, a.dim_sizes, a.num_outputs);
  });
  Define(api.PJRT_Executable_OptimizedProgram, [](auto& a) { return DescribeProgram(a); });
  Define(api.PJRT_Executable_GetCompiledMemoryStats, [](auto& a) { DescribeMemory(a); });
  Define(api.PJRT_Executable_GetCostAnalysis,
         [](auto& a) { Show(a.executable->costs, a.properties, a.num_properties); });
  Define(api.PJRT_Executable_Serialize, [](auto& a) { return Serialize(a); });
}

}  // namespace fusor::pjrt
