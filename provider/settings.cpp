#include "provider/settings.h"

#include <onnxruntime_session_options_config_keys.h>

#include <charconv>
#include <ranges>

#include "driver/precision/layers.h"
#include "driver/session/cache_key.h"
#include "runtime/core/text.h"
#include "runtime/io/mapped_file.h"

namespace ingot::provider {
namespace {

/// ONNX Runtime puts this before the name of a provider's option.
constexpr std::string_view kPrefix = "ep.ingotexecutionprovider.";

template <typename Number>
Number to_count(const std::string& text) {
  Number count = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (failure != std::errc() || end != text.data() + text.size() || text.starts_with('-'))
    throw Error(R"("{}" is not a whole number of 0 or more)", text);
  return count;
}

/// Python's own two words are what ONNX Runtime makes of a bool.
bool to_flag(const std::string& text) {
  if (text == "1" || text == "true" || text == "True") return true;
  if (text == "0" || text == "false" || text == "False") return false;
  throw Error(R"("{}" is neither 0 nor 1)", text);
}

using Text = const std::string&;

const std::map<std::string, void (*)(Settings&, Text)>& readers() {
  static const std::map<std::string, void (*)(Settings&, Text)> table{
      {"target",
       [](Settings& settings, Text text) {
         driver::describe_target(text);
         settings.compile.target = text;
       }},
      {"precision",
       [](Settings& settings, Text text) { settings.compile.precision = driver::checked_precision(text); }},
      {"untie",
       [](Settings& settings, Text text) {
         for (const auto name : std::views::split(text, ','))
           settings.compile.untied.emplace(name.begin(), name.end());
       }},
      {"tuning_database",
       [](Settings& settings, Text text) {
         const runtime::MappedFile must_be_readable(text);
         settings.compile.database = std::filesystem::absolute(text);
       }},
      {"tuning_threads",
       [](Settings& settings, Text text) { settings.compile.threads = to_count<int>(text); }},
      {"cache_directory",
       [](Settings& settings, Text text) { settings.cache_directory = text == "None" ? "" : text; }},
      {"cache_limit_bytes",
       [](Settings& settings, Text text) { settings.cache_limit_bytes = to_count<uint64_t>(text); }},
      {"report", [](Settings& settings, Text text) { settings.reports = to_flag(text); }},
      {"trust_context", [](Settings& settings, Text text) { settings.trusts_context = to_flag(text); }},
  };
  return table;
}

void read_option(Settings& settings, const std::string& name, const std::string& value) {
  if (!readers().contains(name)) {
    throw Error(R"({} has no option "{}"; it has {})", kProviderName, name,
                runtime::quoted_names(std::views::keys(readers())));
  }
  try {
    readers().at(name)(settings, value);
  } catch (const Error& error) {
    throw Error(R"(option "{}" of {}: {})", name, kProviderName, error.what());
  }
}

}  // namespace

Settings::Settings(const OrtSessionOptions& options) {
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&options, &pairs));
  std::unordered_map<std::string, std::string> entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();
  for (const auto& [key, value] : entries) {
    if (key.starts_with(kPrefix)) read_option(*this, key.substr(kPrefix.size()), value);
  }
  must_take_all = entries[kOrtSessionOptionsDisableCPUEPFallback] == "1";
  writes_context = entries[kOrtSessionOptionEpContextEnable] == "1";
  embeds_context = entries[kOrtSessionOptionEpContextEmbedMode] == "1";
  context_path = entries[kOrtSessionOptionEpContextFilePath];
  context_node_prefix = entries[kOrtSessionOptionEpContextNodeNamePrefix];
}

void Log::write(OrtLoggingLevel level, const std::string& message) const {
  if (level >= logger_.GetLoggingSeverityLevel())
    static_cast<void>(logger_.LogMessage(level, kProviderName, 0, "", message.c_str()));
}

}  // namespace ingot::provider
