#include "tir/database/record.h"

#define XXH_INLINE_ALL
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "runtime/cpu/cpu_count.h"
#include "tir/text/printer.h"

namespace ingot::tir {
namespace {

/// Keeping the order of the fields takes quadratic time, which only writing can afford.
using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr std::array<std::string_view, 3> kStageNames{"trial", "repeat", "model"};

/// Five digits are more than any timing has, and keep the lines short.
double rounded(double number) { return std::strtod(fmt::format("{:.5g}", number).c_str(), nullptr); }

/// Thrown for a field whose type or value no tuner writes.
struct Damaged {};

// The library's own conversions would truncate a number, or overflow.

double number_in(const Json& json, double least, double most) {
  if (!json.is_number() || json.get<double>() < least || json.get<double>() > most) throw Damaged();
  return json.get<double>();
}

int64_t integer_of(const Json& json) {
  if (json.is_number_unsigned() && json.get<uint64_t>() > std::numeric_limits<int64_t>::max())
    throw Damaged();
  if (json.is_number_integer()) return json.get<int64_t>();
  // Some tools write every number as a float.
  const double number = number_in(json, -0x1p53, 0x1p53);
  if (number != std::floor(number)) throw Damaged();
  return static_cast<int64_t>(number);
}

const Json::array_t& list_of(const Json& json) { return json.get_ref<const Json::array_t&>(); }
const std::string& text_of(const Json& json) { return json.get_ref<const std::string&>(); }

Settings settings_of(const Json& json) {
  Settings settings;
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) settings[name] = integer_of(value);
  return settings;
}

Record record_of(const Json& json) {
  const auto* const stage = std::ranges::find(kStageNames, text_of(json.at("stage")));
  const int64_t threads = integer_of(json.at("threads"));
  if (stage == kStageNames.end() || threads < 0 || threads > std::numeric_limits<int>::max()) throw Damaged();
  Record record{.kernel = text_of(json.at("kernel")),
                .name = text_of(json.at("name")),
                .machine = {text_of(json.at("target")), static_cast<int>(threads)},
                .knobs = settings_of(json.at("knobs")),
                .usual = settings_of(json.at("usual")),
                .program = text_of(json.at("program")),
                .trace = text_of(json.at("trace")),
                .stage = static_cast<Record::Stage>(stage - kStageNames.begin()),
                .time = integer_of(json.at("time")),
                .failure = json.contains("failure") ? text_of(json.at("failure")) : ""};
  for (const Json& feature : list_of(json.at("features")))
    record.features.push_back(static_cast<float>(number_in(feature, -1e38, 1e38)));
  // A gain is a quotient of times, and only a failure has none.
  const auto ms_of = [&](const Json& ms) { return number_in(ms, record.failure.empty() ? 1e-9 : 0, 1e12); };
  for (const Json& timing : list_of(json.at("timings")))
    record.timings.push_back(
        {text_of(timing.at("sizes")), ms_of(timing.at("ms")), ms_of(timing.at("default_ms"))});
  if (record.timings.empty()) throw Damaged();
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
  OrderedJson json{{"version", kFormatVersion},
                   {"kernel", record.kernel},
                   {"name", record.name},
                   {"target", record.machine.target},
                   {"threads", record.machine.threads},
                   {"stage", kStageNames[static_cast<size_t>(record.stage)]},
                   {"time", record.time},
                   {"timings", OrderedJson::array()}};
  for (const Timing& timing : record.timings) {
    json["timings"].push_back(
        {{"sizes", timing.sizes}, {"ms", rounded(timing.ms)}, {"default_ms", rounded(timing.default_ms)}});
  }
  if (!record.failure.empty()) json["failure"] = record.failure;
  json["knobs"] = record.knobs;
  json["usual"] = record.usual;
  json["features"] = OrderedJson::array();
  for (const float feature : record.features) json["features"].push_back(rounded(feature));
  json["program"] = record.program;
  json["trace"] = record.trace;
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

std::optional<Record> parse_record(std::string_view line) {
  try {
    // Parsing and destroying do not recurse, however deep the line is. Copying a value would.
    const Json json = Json::parse(line);
    if (const int64_t version = integer_of(json.at("version")); version != kFormatVersion)
      throw Error("it has format version {}, and this Ingot reads version {}", version, kFormatVersion);
    return record_of(json);
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const Damaged&) {
    return std::nullopt;
  }
}

}  // namespace ingot::tir
