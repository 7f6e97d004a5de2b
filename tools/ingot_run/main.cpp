// `ingot run` for a machine that has only the runtime. It parses its few options with the C library, since
// CLI11 would be its largest part.

#include <getopt.h>

#include "runtime/cpu/thread_pool.h"
#include "runtime/io/npy.h"
#include "tools/exit_status.h"
#include "tools/option_values.h"
#include "tools/outputs.h"
#include "tools/terminal.h"
#include "vm/benchmark.h"

namespace ingot::tools {
namespace {

constexpr std::string_view kHelp = R"(Runs a model that `ingot compile` has compiled.
Usage: ingot-run MODEL.ingot [OPTION]...

  --input NAME=FILE   an input, from a NumPy .npy file
  --output-dir DIR    write the outputs to DIR/output_<index>.npy
  --function NAME     which one to run (default: the first)
  --threads N         how many threads to use (default: one for each CPU)
  --runs N            also time N runs
  --version           print the version
  --help              print this
)";

struct Arguments {
  std::string model;
  std::map<std::string, std::string> input_files;
  std::string output_directory;
  std::string function;
  int threads = 0;
  int64_t runs = 0;
  /// If not empty, it is all that is to be printed.
  std::string_view answer;
};

Arguments parse_arguments(int count, char** words) {
  static constexpr option kOptions[] = {
      {"input", required_argument, nullptr, 'i'},    {"output-dir", required_argument, nullptr, 'o'},
      {"function", required_argument, nullptr, 'f'}, {"threads", required_argument, nullptr, 't'},
      {"runs", required_argument, nullptr, 'r'},     {"version", no_argument, nullptr, 'v'},
      {"help", no_argument, nullptr, 'h'},           {}};
  Arguments arguments;
  const auto add_model = [&](const char* word) {
    if (!arguments.model.empty()) throw UsageError("\"{}\" was not expected", word);
    arguments.model = parse_word("MODEL", word);
  };
  // The "-" hands over words that are no options as option 1, and the ":" leaves the messages to us.
  for (int found = 0; (found = getopt_long(count, words, "-:h", kOptions, nullptr)) != -1;) {
    switch (found) {
      case 1: add_model(optarg); break;
      case 'i': parse_assignment("--input", "NAME=FILE", optarg, to_word, arguments.input_files); break;
      case 'o': arguments.output_directory = parse_word("--output-dir", optarg); break;
      case 'f': arguments.function = parse_word("--function", optarg); break;
      case 't':
        arguments.threads = parse_number("--threads", optarg, 0, runtime::ThreadPool::kMaxThreads);
        break;
      case 'r': arguments.runs = parse_number("--runs", optarg, int64_t{1}, kMostRuns); break;
      case 'v': return {.answer = "ingot-run " INGOT_VERSION "\n"};
      case 'h': return {.answer = kHelp};
      case ':': throw UsageError("{} needs a value", words[optind - 1]);
      default:
        throw UsageError("there is no option {}",
                         optopt != 0 ? fmt::format("-{:c}", optopt) : words[optind - 1]);
    }
  }
  for (int after_dashes = optind; after_dashes < count; ++after_dashes) add_model(words[after_dashes]);
  if (arguments.model.empty()) throw UsageError("no model is given");
  return arguments;
}

void run(const Arguments& arguments) {
  vm::Inputs inputs;
  for (const auto& [name, path] : arguments.input_files) inputs[name] = runtime::read_npy(path);
  VirtualMachine machine(load(arguments.model), {.threads = arguments.threads});
  const std::string& first = machine.executable().program().functions.front().name;
  const std::string& function = arguments.function.empty() ? first : arguments.function;
  const vm::Outputs outputs = machine.run(inputs, function);
  if (!arguments.output_directory.empty()) {
    for (size_t index = 0; index < outputs.size(); ++index)
      runtime::write_npy(output_file(arguments.output_directory, index, "npy"), outputs[index]);
  }
  print_outputs(outputs);
  if (arguments.runs > 0) {
    const vm::Latency latency =
        vm::benchmark(machine, inputs, {.runs = arguments.runs, .function = function});
    print(fmt::format("\nmedian {:.4g} ms, min {:.4g} ms, p90 {:.4g} ms (target: {}, threads: {})\n",
                      latency.median_ms, latency.min_ms, latency.p90_ms,
                      machine.executable().program().target, machine.threads()));
  }
}

int parse_and_run(int count, char** words) {
  Arguments arguments;
  try {
    arguments = parse_arguments(count, words);
  } catch (const UsageError& error) {
    return refuse_usage(error.what(), "ingot-run");
  }
  if (arguments.answer.empty()) {
    run(arguments);
  } else {
    print(arguments.answer);
  }
  return kSuccess;
}

}  // namespace
}  // namespace ingot::tools

int main(int count, char** words) {
  return ingot::tools::run_main([&] { return ingot::tools::parse_and_run(count, words); });
}
