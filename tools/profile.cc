#include "tools/profile.h"

#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/thunks/thunk_printer.h"
#include "tools/printable.h"

namespace fusor {
namespace {

std::string FirstFew(absl::Span<const std::string> sources) {
  constexpr size_t kShown = 3;
  return absl::StrJoin(sources.subspan(0, kShown), ", ") +
         (sources.size() > kShown ? absl::StrCat(" and ", sources.size() - kShown, " more") : "");
}

}  // namespace

Profile::Profile(const proto::Executable& program, const Executable& loaded,
                 absl::Span<const double> microseconds, double copy_bytes_per_us) {
  for (const proto::Thunk& thunk : program.thunks()) {
    Row row = {.name = thunk.name(),
               .work = DescribeWork(program, thunk),
               .stream = thunk.stream(),
               .registers = loaded.thunks()[rows_.size()].registers(),
               .bytes = 0,
               .microseconds = microseconds[rows_.size()],
               .arithmetic_us = thunk.arithmetic_us(),
               .estimated_us = thunk.estimated_us()};
    for (const std::string& source : thunk.sources()) row.sources.push_back(Printable(source));
    for (const auto* slices : {&thunk.inputs(), &thunk.outputs()}) {
      for (const proto::BufferSlice& slice : *slices) row.bytes += slice.size();
    }
    row.floor_us = static_cast<double>(row.bytes) / copy_bytes_per_us;
    rows_.push_back(std::move(row));
  }
}

std::string Profile::Table() const {
  std::vector<Row> rows = rows_;
  std::ranges::stable_sort(rows, std::greater(), &Row::microseconds);
  std::string table = absl::StrFormat("%10s %12s %6s %9s  %s\n", "time (us)", "bytes", "floor",
                                      "registers", "thunk: source ops");
  for (const Row& row : rows) {
    absl::StrAppendFormat(&table, "%10.1f %12d %5.0f%% %9s  %s (%s): %s\n", row.microseconds,
                          row.bytes,
                          row.microseconds > 0 ? 100 * row.floor_us / row.microseconds : 0,
                          row.registers > 0 ? absl::StrCat(row.registers) : "-", row.name,
                          row.work.substr(0, row.work.find(" <<<")), FirstFew(row.sources));
  }
  return table;
}

llvm::json::Object Profile::ToJson(const Row& row) {
  return llvm::json::Object{{"name", row.name},
                            {"work", row.work},
                            {"sources", row.sources},
                            {"stream", row.stream},
                            {"registers", row.registers},
                            {"bytes", row.bytes},
                            {"time_us", row.microseconds},
                            {"floor_us", row.floor_us},
                            {"arithmetic_us", row.arithmetic_us},
                            {"estimated_us", row.estimated_us}};
}

llvm::json::Array Profile::Json() const {
  llvm::json::Array array;
  for (const Row& row : rows_) array.push_back(ToJson(row));
  return array;
}

llvm::json::Object Profile::Trace() const {
  using llvm::json::Object;
  llvm::json::Array events;
  std::set<int> streams;
  double start = 0;
  for (const Row& row : rows_) {
    if (streams.insert(row.stream).second) {
      events.push_back(Object{{"ph", "M"},
                              {"name", "thread_name"},
                              {"pid", 1},
                              {"tid", row.stream + 1},
                              {"args", Object{{"name", absl::StrCat("stream ", row.stream)}}}});
    }
    events.push_back(Object{{"ph", "X"},
                            {"name", row.name},
                            {"pid", 1},
                            {"tid", row.stream + 1},
                            {"ts", start},
                            {"dur", row.microseconds},
                            {"args", ToJson(row)}});
    start += row.microseconds + 2e-3;  // With a gap, so that rounding makes none overlap.
  }
  return Object{{"traceEvents", std::move(events)}, {"displayTimeUnit", "ns"}};
}

}  // namespace fusor
