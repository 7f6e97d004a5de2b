#include "driver/report/profile_formats.h"

#include <algorithm>

#include "driver/report/json.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/io/foreign_file.h"
#include "vm/profile_report.h"

namespace ingot::driver {
namespace {

using By = vm::Grouping::By;

/// page.html with its style sheet and script. The build puts them together.
constexpr std::string_view kPage =
#include "profile_page.inc"
    ;
constexpr std::string_view kDataMark = "{{data}}";

/// Of the JSON, which is read back. A new key needs no new version.
constexpr int kProfileVersion = 1;

// Writing

Json with_cost(Json object, const vm::Cost& cost, const vm::Profile& profile) {
  object["calls"] = cost.calls;
  object["total_ms"] = cost.total_ms;
  object["share"] = profile.total_ms > 0 ? cost.total_ms / profile.total_ms : 0;
  object["operations"] = cost.operations;
  object["bytes"] = cost.bytes;
  object["gflops"] = cost.gflops();
  object["gb_per_second"] = cost.gb_per_second();
  object["of_roofline"] = profile.roofline ? Json(cost.of_roofline()) : Json();
  return object;
}

Json describe_kernels(const vm::Profile& profile) {
  return array_of(profile.kernels, [&](const vm::KernelProfile& kernel) {
    Json object = with_cost({{"name", kernel.name},
                             {"op_type", kernel.op_type()},
                             {"onnx_nodes", array_of(kernel.nodes, &vm::OnnxNode::name)},
                             {"onnx_op_types", array_of(kernel.nodes, &vm::OnnxNode::op_type)},
                             {"shapes", kernel.shapes},
                             {"scheduled_by", name_of(kernel.scheduler)}},
                            kernel, profile);
    object["schedule"] = kernel.schedule;
    object["precision"] = kernel.precision;
    object["p10_ms"] = kernel.p10_ms;
    object["p90_ms"] = kernel.p90_ms;
    return object;
  });
}

Json describe_groups(const vm::Profile& profile, const vm::Grouping& grouping, const char* key = "name") {
  return array_of(group_kernels(profile, grouping), [&](const vm::GroupProfile& group) {
    return with_cost({{key, group.name}, {"kernels", group.kernels}}, group, profile);
  });
}

Json describe(const vm::Roofline& roofline) {
  const auto describe_level = [](const vm::Roofline::Bandwidth& level) {
    return Json{{"bytes", level.bytes}, {"gb_per_second", level.gb_per_second}};
  };
  return {{"gflops", roofline.gflops}, {"bandwidths", array_of(roofline.bandwidths, describe_level)}};
}

Json describe_event(const vm::TimelineEvent& event) {
  const auto describe_slice = [](const vm::ThreadSlice& slice) {
    return Json{{"thread", slice.thread}, {"start_ms", slice.start_ms}, {"ms", slice.ms}};
  };
  return {{"kernel", event.kernel},
          {"start_ms", event.start_ms},
          {"ms", event.ms},
          {"live_bytes", event.live_bytes},
          {"threads", array_of(event.threads, describe_slice)}};
}

Json describe_absent(const vm::AbsentNode& absent) {
  return {{"name", absent.node.name},
          {"op_type", absent.node.op_type},
          {"fate", name_of(absent.fate)},
          {"reason", absent.reason}};
}

Json describe(const vm::Profile& profile, int scope_depth) {
  const vm::MemoryUse& memory = profile.memory;
  return {{"format", "profile"},
          {"format_version", kProfileVersion},
          {"total_ms", profile.total_ms},
          {"kernel_ms", profile.kernel_cost().total_ms},
          {"overhead_ms", profile.overhead_ms},
          {"runs", profile.runs},
          {"threads", profile.threads},
          {"target", profile.target},
          {"inputs", profile.inputs},
          {"memory",
           {{"peak_bytes", memory.peak()},
            {"weight_bytes", memory.weights},
            {"working_bytes", memory.working},
            {"scratch_bytes", memory.scratch},
            {"input_bytes", memory.inputs},
            {"output_bytes", memory.outputs}}},
          {"roofline", profile.roofline ? describe(*profile.roofline) : Json()},
          {"kernels", describe_kernels(profile)},
          {"operators", describe_groups(profile, {By::Operator}, "op_type")},
          {"scopes", describe_groups(profile, {By::Scope, scope_depth})},
          {"absent_nodes", array_of(profile.absent_nodes, describe_absent)},
          {"launches", profile.launches},
          {"timeline", array_of(profile.timeline, describe_event)}};
}

Json describe(const Comparison& comparison) {
  const auto describe_row = [](const Comparison::Row& row) {
    return Json{{"name", row.name},
                {"before_ms", or_null(row.before_ms)},
                {"after_ms", or_null(row.after_ms)},
                {"change_ms", row.change_ms()}};
  };
  return {{"before_ms", comparison.before_ms},
          {"after_ms", comparison.after_ms},
          {"differences", comparison.differences},
          {"grouped_by", name_of(comparison.grouping.by)},
          {"groups", array_of(comparison.rows, describe_row)}};
}

// Reading

/// An ordered object copies its members as it grows, by a recursion as deep as a file cares to nest them.
using Parsed = nlohmann::json;

const Parsed& list_at(const Parsed& object, const char* key) {
  if (!object.at(key).is_array()) throw Error("\"{}\" is no list", key);
  return object.at(key);
}

/// The value of an enum that `name_of` gives this name.
template <typename Enum>
Enum parse_name(const std::string& name, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  throw Error("\"{}\" is an unknown word", name);
}

vm::KernelProfile read_kernel(const Parsed& object) {
  vm::KernelProfile kernel{
      {object.at("calls"), object.at("total_ms"), object.at("operations"), object.at("bytes")}};
  if (const Parsed& share = object.at("of_roofline"); !share.is_null())
    kernel.roofline_ms = share.get<double>() * kernel.total_ms;
  kernel.name = object.at("name");
  for (const Parsed& name : list_at(object, "onnx_nodes"))
    kernel.nodes.push_back({name, object.at("onnx_op_types").at(kernel.nodes.size())});
  kernel.shapes = object.at("shapes");
  kernel.scheduler = parse_name(object.at("scheduled_by"), vm::Scheduler::Host);
  kernel.schedule = object.value("schedule", kernel.schedule);
  kernel.precision = object.value("precision", kernel.precision);
  kernel.p10_ms = object.at("p10_ms");
  kernel.p90_ms = object.at("p90_ms");
  return kernel;
}

vm::TimelineEvent read_event(const Parsed& object, const vm::Profile& profile) {
  vm::TimelineEvent event{object.at("kernel"), object.at("start_ms"), object.at("ms"),
                          object.at("live_bytes")};
  if (event.kernel >= profile.kernels.size()) throw Error("its timeline has a kernel that it lacks");
  for (const Parsed& slice : list_at(object, "threads")) {
    const double thread = slice.at("thread");
    if (thread < 0 || thread >= runtime::ThreadPool::kMaxThreads) throw Error("it has a thread {}", thread);
    event.threads.push_back({static_cast<int>(thread), slice.at("start_ms"), slice.at("ms")});
  }
  return event;
}

vm::Profile read_profile(const Parsed& object) {
  if (object.at("format") != "profile") throw Error("its \"format\" is another");
  if (const double version = object.at("format_version"); version != kProfileVersion)
    throw Error("it has format version {}, and this Ingot reads version {}", version, kProfileVersion);
  vm::Profile profile{object.at("total_ms"), object.at("overhead_ms"), object.at("runs"),
                      object.at("threads")};
  for (const Parsed& kernel : list_at(object, "kernels")) profile.kernels.push_back(read_kernel(kernel));
  profile.target = object.at("target");
  object.at("inputs").get_to(profile.inputs);
  const Parsed& memory = object.at("memory");
  profile.memory = {memory.at("weight_bytes"), memory.at("working_bytes"), memory.at("scratch_bytes"),
                    memory.at("input_bytes"), memory.at("output_bytes")};
  if (const Parsed& roofline = object.at("roofline"); !roofline.is_null()) {
    profile.roofline = vm::Roofline{roofline.at("gflops").get<double>()};
    for (const Parsed& level : list_at(roofline, "bandwidths"))
      profile.roofline->bandwidths.push_back({level.at("bytes"), level.at("gb_per_second")});
  }
  for (const Parsed& node : list_at(object, "absent_nodes")) {
    profile.absent_nodes.push_back({{node.at("name"), node.at("op_type")},
                                    parse_name(node.at("fate"), vm::Fate::Lost),
                                    node.at("reason")});
  }
  profile.launches = object.at("launches");
  for (const Parsed& event : list_at(object, "timeline"))
    profile.timeline.push_back(read_event(event, profile));
  return profile;
}

// The trace

constexpr int kProcess = 1;

Json trace_name(const char* kind, int track, const std::string& name) {
  return {{"name", kind}, {"ph", "M"}, {"pid", kProcess}, {"tid", track}, {"args", {{"name", name}}}};
}

/// Tracks count from one, since viewers take thread 0 for the idle thread. Times are in microseconds.
Json trace_slice(const vm::KernelProfile& kernel, const vm::ThreadSlice& slice) {
  return {{"name", kernel.nodes.empty() ? kernel.name : kernel.nodes[0].name},
          {"cat", kernel.op_type()},
          {"ph", "X"},
          {"ts", slice.start_ms * 1e3},
          {"dur", slice.ms * 1e3},
          {"pid", kProcess},
          {"tid", slice.thread + 1},
          {"args",
           {{"kernel", kernel.name},
            {"onnx_nodes", array_of(kernel.nodes, &vm::OnnxNode::name)},
            {"shapes", kernel.shapes}}}};
}

}  // namespace

std::string to_json(const vm::Profile& profile, int scope_depth) {
  return dump(describe(profile, scope_depth));
}

vm::Profile profile_from_json(std::string_view text) {
  try {
    return read_profile(Parsed::parse(text));
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw Error("it is not a profile in JSON: {}", runtime::describe_foreign_file(text).value_or(
                                                       std::string(cause.substr(cause.find("] ") + 2))));
  } catch (const Error& error) {
    throw Error("it is not a profile in JSON: {}", error.what());
  }
}

std::string to_json(const Comparison& comparison) { return dump(describe(comparison)); }

std::string profile_trace(const vm::Profile& profile) {
  Json events = Json::array({trace_name("process_name", 0, "Ingot, " + profile.target)});
  std::map<int, std::string> tracks;
  for (const vm::TimelineEvent& event : profile.timeline) {
    const vm::KernelProfile& kernel = profile.kernels.at(event.kernel);
    if (event.threads.empty()) {
      events.push_back(trace_slice(kernel, {0, event.start_ms, event.ms}));
      tracks[0] = "device";
    }
    for (const vm::ThreadSlice& slice : event.threads) {
      events.push_back(trace_slice(kernel, slice));
      tracks[slice.thread] = fmt::format("thread {}", slice.thread);
    }
    events.push_back({{"name", "live tensors"},
                      {"ph", "C"},
                      {"ts", event.start_ms * 1e3},
                      {"pid", kProcess},
                      {"tid", 0},
                      {"args", {{"bytes", event.live_bytes}}}});
  }
  for (const auto& [thread, name] : tracks) events.push_back(trace_name("thread_name", thread + 1, name));
  return dump({{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}}, -1);
}

std::string profile_page(const vm::Profile& profile, const PageOptions& options) {
  Json data = {{"title", options.title}, {"profile", describe(profile, options.scope_depth)}};
  for (const By by : {By::Node, By::Kernel, By::Operator, By::Scope}) {
    const vm::Grouping grouping{by, options.scope_depth};
    const std::string key(name_of(by));
    data["groups"][key] = describe_groups(profile, grouping);
    if (options.before)
      data["comparisons"][key] = describe(compare_profiles(*options.before, profile, grouping));
  }
  // In JSON a "<" occurs only within strings. Escaped, no name can end the element that holds them.
  std::string escaped;
  for (const char character : dump(data, -1))
    escaped += character == '<' ? "\\u003c" : std::string(1, character);
  return std::string(kPage).replace(kPage.find(kDataMark), kDataMark.size(), escaped);
}

}  // namespace ingot::driver
