#include "tools/explain/report.h"

#include "absl/strings/str_replace.h"
#include "compiler/thunks/thunk_printer.h"
#include "ir/text/printer.h"
#include "llvm/Support/FormatVariadic.h"
#include "tools/printable.h"

// In page.S.
extern "C" const char kFusorPageHtml[], kFusorPageStyle[], kFusorPageScript[];

namespace fusor {
namespace {

using llvm::json::Array;
using llvm::json::Object;

std::string TextOf(const Instruction& op) {
  constexpr int64_t kMostElementsShown = 16;
  if (op.Is(Opcode::kConstant) && op.shape.count() > kMostElementsShown)
    return absl::StrCat(op.name, " = ", op.shape, " constant({...})");
  return llvm::json::fixUTF8(ToString(op));
}

// A node's operands are positions in the same list.
Array NodesOf(const Computation& computation) {
  Array nodes;
  InstructionMap<int64_t> positions;
  for (const Instruction* op : computation.instructions()) {
    Array operands;
    for (const Instruction* operand : op->operands) operands.push_back(positions.at(operand));
    positions.emplace(op, nodes.size());
    nodes.push_back(Object{{"name", op->name},
                           {"opcode", std::string(NameOf(op->opcode))},
                           {"shape", op->shape.ToString()},
                           {"text", TextOf(*op)},
                           {"source", Printable(op->source)},
                           {"operands", std::move(operands)}});
  }
  return nodes;
}

Array GraphsOf(const std::vector<Computation*>& computations) {
  Array graphs;
  for (auto each = computations.rbegin(); each != computations.rend(); ++each)
    graphs.push_back(Object{{"name", (*each)->name()}, {"nodes", NodesOf(**each)}});
  return graphs;
}

// A bundle's parts are fusions themselves.
void AppendBodies(const Instruction& fusion, Array& bodies) {
  const size_t before = bodies.size();
  for (const Instruction* op : fusion.callees[0]->instructions()) {
    if (op->Is(Opcode::kFusion)) AppendBodies(*op, bodies);
  }
  if (bodies.size() == before) bodies.push_back(NodesOf(*fusion.callees[0]));
}

int64_t BytesOf(const google::protobuf::RepeatedPtrField<proto::BufferSlice>& slices) {
  int64_t bytes = 0;
  for (const proto::BufferSlice& slice : slices) bytes += slice.size();
  return bytes;
}

// Each is an offset and a size.
Array InArena(const google::protobuf::RepeatedPtrField<proto::BufferSlice>& slices) {
  Array places;
  for (const proto::BufferSlice& slice : slices) {
    if (slice.space() == proto::BufferSlice::ARENA && slice.size() > 0)
      places.push_back(Array{slice.offset(), slice.size()});
  }
  return places;
}

Array ScheduleOf(const proto::Executable& program) {
  Array steps;
  for (const proto::Thunk& thunk : program.thunks()) {
    steps.push_back(Object{{"name", thunk.name()},
                           {"reads", InArena(thunk.inputs())},
                           {"writes", InArena(thunk.outputs())},
                           {"scratch", InArena(thunk.scratch())}});
  }
  return steps;
}

}  // namespace

Report::Report(const Module& input) : input_(GraphsOf(input.computations())) {}

void Report::OnRoute(const Instruction& op, std::string_view decision) {
  routes_.push_back(Object{{"name", op.name},
                           {"shape", op.shape.ToString()},
                           {"source", Printable(op.source)},
                           {"decision", std::string(decision)}});
}

void Report::BeforeFusion(const Module& module) {
  before_fusion_ = GraphsOf(module.ScheduledComputations());
}

void Report::OnKernel(const Computation& fused, std::string_view reason) {
  reasons_[fused.name()].emplace_back(reason);
}

void Report::AppendReasons(const Instruction& op, Array& reasons) const {
  if (!op.Is(Opcode::kFusion)) return;
  if (const auto found = reasons_.find(op.callees[0]->name()); found != reasons_.end())
    std::ranges::copy(found->second, std::back_inserter(reasons));
  for (const Instruction* part : op.callees[0]->instructions()) AppendReasons(*part, reasons);
}

void Report::AddSteps(const Computation& computation, const proto::Executable& program,
                      const Thunks& thunks, Array& graphs) const {
  absl::flat_hash_map<std::string_view, const proto::Thunk*> thunk_named;
  for (const proto::Thunk& thunk : thunks) thunk_named.emplace(thunk.name(), &thunk);
  Array nodes = NodesOf(computation);
  Array nested;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Instruction& op = *computation.instructions()[i];
    const auto found = thunk_named.find(op.name);
    if (found == thunk_named.end()) continue;
    const proto::Thunk& thunk = *found->second;
    Object step{{"work", DescribeWork(program, thunk)},
                {"read", BytesOf(thunk.inputs())},
                {"written", BytesOf(thunk.outputs())},
                {"stream", thunk.stream()}};
    Array reasons;
    Array bodies;
    Array sources;
    for (const std::string& source : thunk.sources()) sources.push_back(Printable(source));
    AppendReasons(op, reasons);
    if (op.Is(Opcode::kFusion) && thunk.has_kernel()) {
      AppendBodies(op, bodies);
      step["kernel"] = thunk.kernel().kernel();
    } else if (thunk.has_loop()) {
      AddSteps(*op.callees[0], program, thunk.loop().body(), nested);
      AddSteps(*op.callees[1], program, thunk.loop().condition(), nested);
    }
    for (int b = 0; b < thunk.conditional().branches_size(); ++b)
      AddSteps(*op.callees[b], program, thunk.conditional().branches(b).thunks(), nested);
    step["reasons"] = std::move(reasons);
    step["bodies"] = std::move(bodies);
    step["sources"] = std::move(sources);
    (*nodes[i].getAsObject())["step"] = std::move(step);
  }
  graphs.push_back(Object{{"name", computation.name()}, {"nodes", std::move(nodes)}});
  std::ranges::move(nested, std::back_inserter(graphs));
}

std::string Report::Page(const Module& compiled, const proto::Executable& program,
                         const DeviceDescription& device) && {
  Array after_fusion;
  AddSteps(compiled.entry(), program, program.thunks(), after_fusion);
  Array ptx;
  for (const proto::Kernel& kernel : program.kernels()) ptx.push_back(kernel.image());
  Array notes;
  for (const std::string& note : program.notes()) notes.push_back(llvm::json::fixUTF8(note));
  const llvm::json::Value data = Object{{"name", program.name()},
                                        {"arch", device.arch},
                                        {"bytesPerUs", device.bytes_per_us},
                                        {"arenaBytes", program.arena_bytes()},
                                        {"input", std::move(input_)},
                                        {"before", std::move(before_fusion_)},
                                        {"after", std::move(after_fusion)},
                                        {"routes", std::move(routes_)},
                                        {"notes", std::move(notes)},
                                        {"schedule", ScheduleOf(program)},
                                        {"ptx", std::move(ptx)}};
  // With no `<`, nothing in it can end its element.
  const std::string json =
      absl::StrReplaceAll(llvm::formatv("{0}", data).str(), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(
      kFusorPageHtml,
      {{"/*STYLE*/", kFusorPageStyle}, {"/*SCRIPT*/", kFusorPageScript}, {"/*DATA*/", json}});
}

}  // namespace fusor
