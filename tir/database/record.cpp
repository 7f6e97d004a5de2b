#include "tir/database/record.h"

#define XXH_INLINE_ALL
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/cpu_count.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr std::array<std::string_view, 3> kStageNames{"trial", "repeat", "model"};

/// Five digits are more than any timing has, and keep the lines short.
double rounded(double number) { return std::strtod(fmt::format("{:.5g}", number).c_str(), nullptr); }

std::optional<Record> from_json(const Json& json) {
  const auto* const stage = std::ranges::find(kStageNames, json.at("stage").get<std::string>());
  if (stage == kStageNames.end()) return std::nullopt;
  Record record{.kernel = json.at("kernel"),
                .name = json.at("name"),
                .machine = {json.at("target"), json.at("threads")},
                .knobs = json.at("knobs"),
                .usual = json.at("usual"),
                .program = json.at("program"),
                .trace = json.at("trace"),
                .stage = static_cast<Record::Stage>(stage - kStageNames.begin()),
                .time = json.at("time"),
                .failure = json.value("failure", ""),
                .features = json.at("features")};
  for (const Json& timing : json.at("timings"))
    record.timings.push_back({timing.at("sizes"), timing.at("ms"), timing.at("default_ms")});
  const auto is_sane = [&](const Timing& timing) {
    const auto is_time = [](double ms) { return ms > 1e-9 && ms < 1e12; };
    return !record.failure.empty() || (is_time(timing.ms) && is_time(timing.default_ms));
  };
  if (record.timings.empty() || !std::ranges::all_of(record.timings, is_sane)) return std::nullopt;
  return record;
}

}  // namespace

Machine machine_of(const Target& target, int threads) {
  if (target.gpu) return {target.name, 0};
  return {target.name == "native" ? target.cpu : target.name,
          threads == 0 ? runtime::available_cpus() : threads};
}

std::string to_string(const Machine& machine) {
  if (machine.threads == 0) return machine.target;
  return fmt::format("{} on {} thread{}", machine.target, machine.threads, machine.threads == 1 ? "" : "s");
}

double Record::gain() const {
  if (!failure.empty()) return 0;
  double sum = 0;
  for (const Timing& timing : timings) sum += std::log(timing.default_ms / timing.ms);
  return std::exp(sum / static_cast<double>(timings.size()));
}

bool Record::wins() const {
  constexpr double kMargin = 1.01;
  return gain() >= kMargin && std::ranges::all_of(timings, [](const Timing& timing) {
           return timing.ms <= kMargin * timing.default_ms;
         });
}

bool Record::has_same_sizes(const Record& other) const {
  return std::ranges::equal(timings, other.timings, {}, &Timing::sizes, &Timing::sizes);
}

std::string hash_of(Function program) {
  program.name = "kernel";
  const std::string text = to_string(program);
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::string to_line(const Record& record) {
  Json json{{"version", kFormatVersion},
            {"kernel", record.kernel},
            {"name", record.name},
            {"target", record.machine.target},
            {"threads", record.machine.threads},
            {"stage", kStageNames[static_cast<size_t>(record.stage)]},
            {"time", record.time},
            {"timings", Json::array()}};
  for (const Timing& timing : record.timings) {
    json["timings"].push_back(
        {{"sizes", timing.sizes}, {"ms", rounded(timing.ms)}, {"default_ms", rounded(timing.default_ms)}});
  }
  if (!record.failure.empty()) json["failure"] = record.failure;
  json["knobs"] = record.knobs;
  json["usual"] = record.usual;
  json["features"] = Json::array();
  for (const float feature : record.features) json["features"].push_back(rounded(feature));
  json["program"] = record.program;
  json["trace"] = record.trace;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<Record> parse_record(std::string_view line) {
  // Copying a value recurses into it, so nothing deeper than a record is kept.
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth < 4; };
  try {
    const Json json = Json::parse(line, is_shallow);
    if (const int64_t version = json.at("version"); version != kFormatVersion)
      throw Error("it has format version {}, and this Ingot reads version {}", version, kFormatVersion);
    return from_json(json);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace ingot::tir
