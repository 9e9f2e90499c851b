#include "bindings/jax/pjrt_profiler.h"

#include <chrono>
#include <map>

#include "bindings/jax/messages.pb.h"
#include "xla/pjrt/c/pjrt_c_api_profiler_extension.h"

namespace {

int64_t NanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

// One trace: a plane for the device, with one line of steps.
struct PLUGIN_Profiler {
  enum Statistic : uint8_t { kInstruction = 1, kSources };

  PLUGIN_Profiler() {
    plane.set_name("/device:GPU:0");
    line.set_name("Fusor");
    line.set_timestamp_ns(NanosecondsNow());
    for (const auto& [id, name] : {std::pair(kInstruction, "hlo_op"), {kSources, "tf_op"}}) {
      fusor::proto::XMetadata& metadata = (*plane.mutable_stat_metadata())[id];
      metadata.set_id(id);
      metadata.set_name(name);
    }
  }

  // It starts where the last one ended.
  void AddStep(const char* name, const char* sources, double microseconds) {
    const int64_t id = ids.try_emplace(name, ids.size() + 1).first->second;
    fusor::proto::XMetadata& metadata = (*plane.mutable_event_metadata())[id];
    metadata.set_id(id);
    metadata.set_name(name);
    fusor::proto::XEvent& event = *line.add_events();
    event.set_metadata_id(id);
    event.set_offset_ps(end_ps);
    event.set_duration_ps(static_cast<int64_t>(1e6 * microseconds));
    end_ps += event.duration_ps();
    for (const auto& [statistic, text] : {std::pair(kInstruction, name), {kSources, sources}}) {
      fusor::proto::XStat& stat = *event.add_stats();
      stat.set_metadata_id(statistic);
      stat.set_str_value(text);
    }
  }

  fusor::proto::XSpace space;
  fusor::proto::XPlane& plane = *space.add_planes();
  fusor::proto::XLine& line = *plane.add_lines();
  std::map<std::string, int64_t> ids;
  int64_t end_ps = 0;
  std::string serialized;
};

namespace fusor::pjrt {
namespace {

// A callback may run another executable in the middle of a step.
std::recursive_mutex trace_mutex;
std::atomic<PLUGIN_Profiler*> running_trace = nullptr;

PLUGIN_Profiler_Error* StopTrace(PLUGIN_Profiler* trace) {
  const std::lock_guard lock(trace_mutex);
  running_trace.compare_exchange_strong(trace, nullptr);
  return nullptr;
}

// Nothing fails, so no error is ever asked about.
PLUGIN_Profiler_Api MakeProfilerApi() {
  PLUGIN_Profiler_Api api = {PLUGIN_Profiler_Api_STRUCT_SIZE};
  api.error_destroy = [](auto*) {};
  api.create = [](auto* args) -> PLUGIN_Profiler_Error* {
    args->profiler = new PLUGIN_Profiler;
    return nullptr;
  };
  api.destroy = [](auto* args) {
    const std::unique_ptr<PLUGIN_Profiler> owner(args->profiler);
    return StopTrace(args->profiler);
  };
  api.start = [](auto* args) -> PLUGIN_Profiler_Error* {
    running_trace = args->profiler;
    return nullptr;
  };
  api.stop = [](auto* args) { return StopTrace(args->profiler); };
  api.collect_data = [](auto* args) -> PLUGIN_Profiler_Error* {
    std::string& bytes = args->profiler->serialized = args->profiler->space.SerializeAsString();
    args->buffer = reinterpret_cast<uint8_t*>(bytes.data());
    args->buffer_size_in_bytes = bytes.size();
    return nullptr;
  };
  return api;
}

}  // namespace

PJRT_Extension_Base* ProfilerExtension() {
  static PLUGIN_Profiler_Api api = MakeProfilerApi();
  static PJRT_Profiler_Extension extension = {PJRT_Profiler_Extension_STRUCT_SIZE,
                                              PJRT_Extension_Type_Profiler, nullptr, &api};
  return reinterpret_cast<PJRT_Extension_Base*>(&extension);
}

fusor_error* ExecuteUnderProfiler(fusor_executable* executable, void* const* arguments,
                                  void* const* results, void* scratch) {
  std::unique_lock lock(trace_mutex, std::defer_lock);
  if (running_trace != nullptr) lock.lock();
  PLUGIN_Profiler* trace = lock.owns_lock() ? running_trace.load() : nullptr;
  if (trace == nullptr) return fusor_execute(executable, nullptr, arguments, results, scratch);
  trace->end_ps = std::max(trace->end_ps, 1000 * (NanosecondsNow() - trace->line.timestamp_ns()));
  const auto report = [](void* user, const char* name, const char* sources, double microseconds) {
    static_cast<PLUGIN_Profiler*>(user)->AddStep(name, sources, microseconds);
  };
  return fusor_execute_timed(executable, nullptr, arguments, results, scratch, report, trace);
}

}  // namespace fusor::pjrt
