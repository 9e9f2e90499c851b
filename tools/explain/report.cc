#include "tools/explain/report.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/thunks/thunk_emitter.h"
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

Object StepOf(const proto::Executable& program, const std::vector<const proto::Thunk*>& thunks) {
  std::vector<std::string> work;
  int64_t read = 0;
  int64_t written = 0;
  for (const proto::Thunk* thunk : thunks) {
    work.push_back(DescribeWork(program, *thunk));
    read += BytesOf(thunk->inputs());
    written += BytesOf(thunk->outputs());
  }
  return Object{{"work", absl::StrJoin(work, "\n")},
                {"read", read},
                {"written", written},
                {"stream", thunks[0]->stream()}};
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
  absl::flat_hash_map<std::string_view, std::vector<const proto::Thunk*>> thunks_of;
  for (const proto::Thunk& thunk : thunks) thunks_of[InstructionNameOf(thunk)].push_back(&thunk);
  Array nodes = NodesOf(computation);
  Array nested;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Instruction& op = *computation.instructions()[i];
    const auto found = thunks_of.find(op.name);
    if (found == thunks_of.end()) continue;
    const proto::Thunk& thunk = *found->second.back();
    Object step = StepOf(program, found->second);
    Array reasons;
    Array bodies;
    Array sources;
    for (const std::string& source : thunk.sources()) sources.push_back(Printable(source));
    AppendReasons(op, reasons);
    if (op.Is(Opcode::kFusion)) AppendBodies(op, bodies);
    if (op.Is(Opcode::kFusion) && thunk.has_kernel()) step["kernel"] = thunk.kernel().kernel();
    if (op.Is(Opcode::kWhile) && thunk.has_loop()) {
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
