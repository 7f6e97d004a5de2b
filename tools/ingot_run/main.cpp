// `ingot run` for a machine that has only the runtime. It parses its few options with the C library, since
// CLI11 would be its largest part.

#include <getopt.h>

#include <charconv>
#include <cstdio>

#include "runtime/npy.h"
#include "runtime/thread_pool.h"
#include "tools/exit_status.h"
#include "tools/outputs.h"
#include "tools/terminal.h"
#include "vm/benchmark.h"

namespace ingot::tools {
namespace {

constexpr std::string_view kHelp = R"(Runs a model that `ingot compile` has compiled.
Usage: ingot-run MODEL.ingot [OPTION]...

  --input NAME=FILE   an input, from a NumPy .npy file
  --output-dir DIR    write the outputs to DIR/output_<index>.npy
  --threads N         how many threads to use (default: one for each CPU)
  --runs N            also time N runs
  --help              print this
)";

struct Arguments {
  std::string model;
  std::map<std::string, std::string> input_files;
  std::string output_directory;
  int threads = 0;
  int runs = 0;
  bool wants_help = false;
};

int parse_number(std::string_view option, std::string_view text, int least, int most) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < least || number > most)
    throw Error("{}: expected a number from {} to {}, not \"{}\"", option, least, most, text);
  return number;
}

void add_input(Arguments& arguments, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals >= text.size() - 1) throw Error("--input: expected NAME=FILE, not \"{}\"", text);
  if (!arguments.input_files.emplace(text.substr(0, equals), text.substr(equals + 1)).second)
    throw Error("--input: \"{}\" is given twice", text.substr(0, equals));
}

Arguments parse_arguments(int count, char** words) {
  static constexpr option kOptions[] = {
      {"input", required_argument, nullptr, 'i'},   {"output-dir", required_argument, nullptr, 'o'},
      {"threads", required_argument, nullptr, 't'}, {"runs", required_argument, nullptr, 'r'},
      {"help", no_argument, nullptr, 'h'},          {}};
  Arguments arguments;
  // The "-" hands over words that are no options as option 1, and the ":" leaves the messages to us.
  for (int found = 0; (found = getopt_long(count, words, "-:h", kOptions, nullptr)) != -1;) {
    switch (found) {
      case 1:
        if (!arguments.model.empty()) throw Error("\"{}\" was not expected", optarg);
        arguments.model = optarg;
        break;
      case 'i': add_input(arguments, optarg); break;
      case 'o': arguments.output_directory = optarg; break;
      case 't':
        arguments.threads = parse_number("--threads", optarg, 0, runtime::ThreadPool::kMaxThreads);
        break;
      case 'r': arguments.runs = parse_number("--runs", optarg, 1, 1'000'000'000); break;
      case 'h': return {.wants_help = true};
      case ':': throw Error("{} needs a value", words[optind - 1]);
      default:
        throw Error("there is no option {}", optopt != 0 ? fmt::format("-{:c}", optopt) : words[optind - 1]);
    }
  }
  if (optind < count) throw Error("\"{}\" was not expected", words[optind]);
  if (arguments.model.empty()) throw Error("no model is given");
  return arguments;
}

void run(const Arguments& arguments) {
  vm::Inputs inputs;
  for (const auto& [name, path] : arguments.input_files) inputs[name] = runtime::read_npy(path);
  VirtualMachine machine(load(arguments.model), {.threads = arguments.threads});
  const vm::Outputs outputs = machine.run(inputs);
  if (!arguments.output_directory.empty()) {
    for (size_t index = 0; index < outputs.size(); ++index)
      runtime::write_npy(output_file(arguments.output_directory, index, "npy"), outputs[index]);
  }
  print_outputs(outputs);
  if (arguments.runs > 0) {
    const vm::Latency latency = vm::benchmark(machine, inputs, {.runs = arguments.runs});
    print(fmt::format("\nmedian {:.4g} ms, min {:.4g} ms, p90 {:.4g} ms (target: {}, threads: {})\n",
                      latency.median_ms, latency.min_ms, latency.p90_ms,
                      machine.executable().program().target, machine.threads()));
  }
}

int parse_and_run(int count, char** words) {
  Arguments arguments;
  try {
    arguments = parse_arguments(count, words);
  } catch (const Error& error) {
    fmt::print(stderr, "error: {}\nSee \"ingot-run --help\".\n", error.what());
    return kBadUsage;
  }
  if (arguments.wants_help) {
    print(kHelp);
  } else {
    run(arguments);
  }
  return kSuccess;
}

}  // namespace
}  // namespace ingot::tools

int main(int count, char** words) {
  return ingot::tools::run_main([&] { return ingot::tools::parse_and_run(count, words); });
}
