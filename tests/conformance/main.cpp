// Runs the test cases of the onnx package as compiled code.

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>

#include "tests/conformance/cases.h"

namespace {

using ingot::test::Case;

constexpr const char* kUsage =
    "usage: conformance CASES KNOWN_FAILURES [--shard I/N] [--plain] [--verbose] [PATTERN...]\n"
    "                   [--target T] [--also KNOWN_FAILURES]\n"
    "  CASES is the folder that onnx_cases.py writes. --plain compiles without optimising.\n"
    "  A pattern such as 'node/test_conv*' picks cases by name. --also adds a target's own failures.\n";

struct Options {
  int shard = 1;
  int shards = 1;
  std::string target = "native";
  std::string more_known_failures;
  bool optimize = true;
  bool is_verbose = false;
  std::vector<std::string> patterns;
};

bool matches(const std::string& pattern, const Case& test_case) {
  return fnmatch(pattern.c_str(), test_case.name.c_str(), 0) == 0;
}

/// The file has paragraphs of a reason, in lines that start with #, and then patterns.
std::map<std::string, std::string> read_known_failures(const std::string& path) {
  std::map<std::string, std::string> reasons;
  std::ifstream file(path);
  std::string reason;
  for (std::string line; std::getline(file, line);) {
    if (line.empty()) {
      reason.clear();
    } else if (line.starts_with('#')) {
      reason += line;
    } else {
      reasons[line] = reason;
    }
  }
  return reasons;
}

/// The number of things that are wrong.
int run(const std::vector<Case>& cases, const std::map<std::string, std::string>& known,
        const Options& options) {
  int faults = 0;
  const auto fault = [&](const std::string& name, const std::string& message) {
    fmt::print("FAILED {}: {}\n", name, message);
    ++faults;
  };
  for (const auto& entry : known) {
    if (entry.second.empty()) fault(entry.first, "the known failure has no reason");
    if (std::ranges::none_of(cases, std::bind_front(matches, entry.first)))
      fault(entry.first, "there is no such case");
  }

  std::map<std::string, std::pair<int, int>> passed_and_run;
  for (size_t i = options.shard - 1; i < cases.size(); i += options.shards) {
    const Case& test_case = cases[i];
    const auto names_it = [&](const std::string& pattern) { return matches(pattern, test_case); };
    if (!options.patterns.empty() && std::ranges::none_of(options.patterns, names_it)) continue;
    if (options.is_verbose) fmt::print("running {}\n", test_case.name);
    std::fflush(stdout);
    const auto failure = run_case(test_case, options.target, options.optimize);
    const bool is_known =
        std::ranges::any_of(known, [&](const auto& entry) { return names_it(entry.first); });
    if (failure && (!is_known || failure->starts_with(ingot::test::kBugPrefix)))
      fault(test_case.name, *failure);
    if (!failure && is_known) fault(test_case.name, "it passes, so take it off the known failures");
    auto& [passed, total] = passed_and_run[test_case.name.substr(0, test_case.name.find('/'))];
    passed += failure ? 0 : 1;
    ++total;
  }
  for (const auto& [suite, counts] : passed_and_run)
    fmt::print("{}: {} of {} pass\n", suite, counts.first, counts.second);
  if (passed_and_run.empty()) fault("the run", "it found no cases");
  return faults;
}

}  // namespace

int main(int count, char** arguments) {
  Options options;
  bool is_valid = count >= 3;
  for (int i = 3; i < count; ++i) {
    const std::string argument = arguments[i];
    if (argument == "--shard") {
      is_valid &= ++i < count && std::sscanf(arguments[i], "%d/%d", &options.shard, &options.shards) == 2 &&
                  options.shard >= 1 && options.shard <= options.shards;
    } else if (argument == "--target" || argument == "--also") {
      is_valid &= ++i < count;
      if (is_valid) (argument == "--target" ? options.target : options.more_known_failures) = arguments[i];
    } else if (argument == "--plain") {
      options.optimize = false;
    } else if (argument == "--verbose") {
      options.is_verbose = true;
    } else {
      options.patterns.push_back(argument);
    }
  }
  if (!is_valid) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  std::map<std::string, std::string> known = read_known_failures(arguments[2]);
  known.merge(read_known_failures(options.more_known_failures));
  return run(ingot::test::find_cases(arguments[1]), known, options) == 0 ? 0 : 1;
}
