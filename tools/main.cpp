// Turns the command line into a subcommand's arguments.

#include <CLI/CLI.hpp>

#include <filesystem>
#include <sstream>

#include "runtime/cpu/thread_pool.h"
#include "tools/commands.h"
#include "tools/exit_status.h"
#include "tools/option_values.h"
#include "tools/terminal.h"

namespace ingot::tools {
namespace {

std::optional<int64_t> to_size(std::string_view text) {
  return text.starts_with('-') ? std::nullopt : to_number<int64_t>(text);
}

template <char Separator>
std::optional<std::vector<int64_t>> to_sizes(std::string_view text) {
  std::vector<int64_t> sizes;
  for (size_t start = 0, end = 0; end < text.size(); start = end + 1) {
    end = std::min(text.find(Separator, start), text.size());
    const std::optional<int64_t> size = to_size(text.substr(start, end - start));
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

/// An option that may be repeated, each time with NAME=VALUE. `form` shows the user what it takes.
template <typename Value>
void add_assignments(CLI::App& command, const std::string& option, const std::string& form,
                     std::map<std::string, Value>& values, std::optional<Value> (*to_value)(std::string_view),
                     const std::string& help) {
  const auto assign = [=, &values](const std::vector<std::string>& assignments) {
    for (const std::string& text : assignments) parse_assignment(option, form, text, to_value, values);
  };
  command.add_option_function<std::vector<std::string>>(option, assign, help)
      ->allow_extra_args(false)
      ->type_name(form);
}

/// An option that takes a number from `least` to `most`. CLI11 itself lets NaN through, and reads 010 as 8.
template <typename Number, typename Target>
CLI::Option* add_number(CLI::App& command, const std::string& option, const std::string& form, Target& target,
                        Number least, Number most, const std::string& help) {
  const auto assign = [=, &target](const std::string& text) {
    target = parse_number(option, text, least, most);
  };
  return command.add_option_function<std::string>(option, assign, help)->type_name(form);
}

/// An option that takes a path or a name.
CLI::Option* add_word(CLI::App& command, const std::string& option, const std::string& form,
                      std::string& target, const std::string& help) {
  const auto assign = [=, &target](const std::string& text) { target = parse_word(option, text); };
  return command.add_option_function<std::string>(option, assign, help)->type_name(form);
}

void add_model(CLI::App& command, std::string& model, const std::string& help) {
  add_word(command, "MODEL", "", model, help)->required();
}

CLI::Option* add_json(CLI::App& command, bool& json) {
  return command.add_flag("--json", json, "Print one JSON object");
}

void add_target(CLI::App& command, std::string& target) {
  add_word(command, "--target", "TARGET", target,
           "native (the default), x86-64-v2, x86-64-v3, x86-64-v4, aarch64, an LLVM CPU name, "
           "or cuda:sm_75, sm_80, sm_86, sm_89 or sm_90; compile also takes a list of CPUs, with commas");
}

void add_threads(CLI::App& command, int& threads) {
  add_number(command, "--threads", "N", threads, 0, runtime::ThreadPool::kMaxThreads,
             "Threads to run on (default: one for each available CPU)");
}

void add_options(CLI::App& command, vm::BenchmarkOptions& repetition) {
  add_number(command, "--runs", "N", repetition.runs, int64_t{1}, kMostRuns, "Time at least this many runs");
  add_number(command, "--min-time", "SECONDS", repetition.min_seconds, 0.0, 86'400.0,
             "Go on for at least this long (with neither option: 10 runs and 1 second)");
}

void add_database(CLI::App& command, std::string& database) {
  add_word(command, "--db", "FILE", database, "A tuning database to follow");
}

/// What decides which kernels a model has.
void add_kernel_options(CLI::App& command, CompileArguments& arguments) {
  add_model(command, arguments.model, "An ONNX file");
  add_target(command, arguments.target);
  add_assignments(command, "--shape", "NAME=1x3x224x224", arguments.shapes, to_sizes<'x'>,
                  "Fix an input's shape");
  add_assignments(command, "--dim", "NAME=SIZE", arguments.dims, to_size, "Fix a symbolic dimension");
  command.add_option("--untie", arguments.untied, "Let the axes that have this name differ in size")
      ->allow_extra_args(false)
      ->type_name("NAME");
  command.add_flag("--no-cublas", arguments.no_cublas,
                   "CUDA: generate every kernel, so that only the driver is needed");
  command.add_flag("--tf32", arguments.tf32, "CUDA: let f32 products round their operands to tf32");
  command
      .add_option("--precision", arguments.precision,
                  "fast lets products be about as accurate as tf32 (default: float32)")
      ->check(CLI::IsMember({"float32", "fast"}).description(""))
      ->type_name("float32|fast");
}

void add_options(CLI::App& command, CompileArguments& arguments) {
  add_kernel_options(command, arguments);
  command.add_flag("--timings", arguments.timings, "Print how long each step of the compiler took");
  add_word(command, "-o,--output", "FILE", arguments.output, "The artifact to write")->required();
  add_database(command, arguments.database);
  add_number(
      command, "--threads", "N", arguments.threads, 0, runtime::ThreadPool::kMaxThreads,
      "Follow records, and time precisions, for this many threads (default: one for each available CPU)");
  CLI::Option* budget =
      add_number(command, "--max-error", "E", arguments.max_error, 1e-9, 1.0,
                 "Make the fastest artifact whose outputs are within this relative L2 error");
  add_word(command, "--samples", "DIR", arguments.sample_directory,
           "Real inputs for that, as a .npz file each")
      ->needs(budget);
  budget->needs("--samples");
  add_word(command, "--dump-ir", "DIR", arguments.dump_directory, "Write each stage there as text");
}

void add_options(CLI::App& command, TuneArguments& arguments) {
  add_kernel_options(command, arguments.compile);
  CLI::App& mode = *command.add_option_group("Either")->require_option(1);
  add_word(mode, "--db", "FILE", arguments.compile.database, "The database to add records to");
  CLI::Option* list =
      add_number(mode, "--list", "N", arguments.list, 1, 1'000'000, "Only print N candidates of each task");
  add_number(command, "--trials", "N", arguments.trials, 1, 100'000'000, "Stop after this many trials");
  add_number(command, "--time", "SECONDS", arguments.seconds, 1.0, 1e7,
             "Stop after this long (with neither option: 300)");
  add_assignments(command, "--size", "NAME=16,128", arguments.sizes, to_sizes<','>,
                  "Where to measure a dimension that stays symbolic");
  add_threads(command, arguments.compile.threads);
  add_number(command, "--timeout", "SECONDS", arguments.timeout_seconds, 0.01, 1e7,
             "The limit for one trial");
  add_number(command, "--seed", "N", arguments.seed, 0, INT32_MAX, "For the search's random choices");
  add_json(command, arguments.json)->excludes(list);
}

void add_inputs(CLI::App& command, std::map<std::string, std::string>& files) {
  const auto assign = [&files](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      std::error_code ignored;
      const bool is_archive = text.ends_with(".npz") &&
                              (text.find('=') == std::string::npos || std::filesystem::exists(text, ignored));
      if (!is_archive) {
        parse_assignment("--input", "NAME=FILE", text, to_word, files);
      } else if (!files.emplace("", text).second) {
        throw UsageError("--input: there can be only one .npz archive");
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--input", assign, "An input, as .npy or .pb; or FILE.npz alone, with inputs by name")
      ->allow_extra_args(false)
      ->type_name("NAME=FILE");
}

void add_options(CLI::App& command, SessionArguments& arguments) {
  add_model(command, arguments.model, "An artifact, or an ONNX file to compile first");
  add_inputs(command, arguments.input_files);
  add_word(command, "--function", "NAME", arguments.function, "Which one to run (default: the first)");
  add_threads(command, arguments.threads);
}

void add_options(CLI::App& command, RunArguments& arguments) {
  add_options(command, arguments.session);
  add_word(command, "--output-dir", "DIR", arguments.output_directory, "Write output_0.npy and so on there");
  command.add_option("--output-format", arguments.output_format, "The format of those files (default: npy)")
      ->check(CLI::IsMember({"npy", "pb"}).description(""))
      ->type_name("npy|pb");
}

void add_options(CLI::App& command, BenchArguments& arguments) {
  add_options(command, arguments.session);
  add_assignments(command, "--dim", "NAME=SIZE", arguments.dims, to_size,
                  fmt::format("A size for made-up inputs (default: {} on a first axis, else {})",
                              vm::kDefaultBatchSize, vm::kDefaultSize));
  add_options(command, arguments.repetition);
  add_json(command, arguments.json);
}

void add_options(CLI::App& command, ProfileArguments& arguments) {
  add_options(command, arguments.bench);
  command.add_option("--group", arguments.group, "Sum the kernels that share this")
      ->check(CLI::IsMember({"node", "kernel", "operator", "scope"}).description(""))
      ->type_name("node|kernel|operator|scope");
  add_number(command, "--depth", "N", arguments.depth, 1, 100,
             "How many parts of a node's name make its scope");
  command.add_flag("--no-roofline", arguments.no_roofline, "Do not measure the machine");
  add_word(command, "--compare", "FILE", arguments.compare_file,
           "Print the changes from a profile that --json gave");
  add_word(command, "--csv", "FILE", arguments.csv_file, "Also write a row for each kernel there");
  add_word(command, "--trace", "FILE", arguments.trace_file, "Also write a Chrome trace there, for Perfetto");
  add_word(command, "--html", "FILE", arguments.html_file, "Also write a page with charts there");
}

void add_options(CLI::App& command, CheckArguments& arguments) {
  add_kernel_options(command, arguments.compile);
  add_database(command, arguments.compile.database);
  add_inputs(command, arguments.input_files);
  add_assignments(command, "--size", "NAME=SIZE", arguments.sizes, to_size,
                  "A size for made-up inputs, which stays symbolic in the kernels");
  add_assignments(command, "--reference", "NAME=FILE", arguments.reference_files, to_word,
                  "What an output, or any other ONNX tensor, should be");
  add_word(command, "--reference-dir", "DIR", arguments.reference_directory,
           "The same, from output_0.npy and so on");
  add_number(command, "--tolerance", "ERROR", arguments.tolerance, 0.0, 1e9,
             "The largest relative error that passes (default for f32: 0.001)");
  add_threads(command, arguments.compile.threads);
  add_json(command, arguments.json);
}

void add_options(CLI::App& command, InspectArguments& arguments) {
  add_model(command, arguments.model, "An artifact, an ONNX file or a tuning database");
  CLI::App& views = *command.add_option_group("Instead of a summary")->require_option(0, 1);
  add_json(views, arguments.json);
  using View = InspectArguments::View;
  const auto add_view = [&](const char* option, View view, const char* help) {
    views.add_flag_callback(option, [&arguments, view] { arguments.view = view; }, help);
  };
  add_view("--nodes", View::Nodes, "Print what became of each ONNX node");
  add_view("--memory", View::Memory, "Print the memory plan");
  add_view("--bytecode", View::Bytecode, "Print the bytecode");
  add_view("--graph", View::Graph, "Print the fused graph, for Graphviz");
}

void add_options(CLI::App& command, TirArguments& arguments) {
  add_word(command, "FILE", "", arguments.program_file, "A tensor program")->required();
  add_word(command, "--function", "NAME", arguments.function, "Which one, if the file holds several");
  add_word(command, "--schedule", "FILE", arguments.schedule_file, "The schedule to apply");
  command
      .add_option(
          "--print", arguments.stages,
          "original, scheduled (the default), trace, a lowering pass, lowered, llvm, assembly or none")
      ->allow_extra_args(false)
      ->type_name("STAGE");
  add_assignments(command, "--dim", "NAME=SIZE", arguments.dims, to_size, "Fix a size before scheduling");
  add_assignments(
      command, "--size", "NAME=SIZE", arguments.sizes, to_size,
      fmt::format("Run with this value of a size that stays symbolic (default: {})", vm::kDefaultSize));
  add_target(command, arguments.target);
  command.add_option("--object", arguments.objects, "An object file with C functions that the program calls")
      ->allow_extra_args(false)
      ->type_name("FILE");
  command.add_flag("--no-run", arguments.no_run, "Only print");
  add_threads(command, arguments.threads);
  add_options(command, arguments.repetition);
}

template <typename Arguments>
void add_command(CLI::App& app, const char* name, void (*run)(const Arguments&), const char* help) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand(name, help);
  add_options(command, *arguments);
  command.callback([run, arguments] { run(*arguments); });
}

int parse_and_run(int argument_count, char** arguments) {
  CLI::App app("Ingot compiles ONNX models to native code, and runs them.", "ingot");
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.require_subcommand(0, 1);
  add_command(app, "compile", compile_command, "Compile an ONNX model to an artifact");
  add_command(app, "run", run_command, "Run a model once");
  add_command(app, "bench", bench_command, "Measure a model's latency");
  add_command(app, "profile", profile_command, "Show where a model's time goes");
  add_command(app, "tune", tune_command, "Search for faster kernels, and record them in a database");
  add_command(app, "check", check_command, "Find the first ONNX node that is wrong or gives NaN");
  add_command(app, "inspect", inspect_command, "Describe a model without running any of it");
  add_command(app, "tir", tir_command, "Schedule a tensor program, then print, check and time it");
  const auto refuse = [&](const char* cause) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    return refuse_usage(cause, chosen.empty() ? "ingot" : "ingot " + chosen[0]->get_name());
  };
  try {
    app.parse(argument_count, arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    app.exit(request, help);
    print(help.str());
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    return refuse(error.what());
  } catch (const UsageError& error) {
    return refuse(error.what());
  }
  if (!app.get_subcommands().empty()) return kSuccess;
  tell(app.help());
  return kBadUsage;
}

}  // namespace
}  // namespace ingot::tools

int main(int argument_count, char** arguments) {
  return ingot::tools::run_main([&] { return ingot::tools::parse_and_run(argument_count, arguments); });
}
