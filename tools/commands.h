#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vm/benchmark.h"
#include "vm/sample_inputs.h"

// Each subcommand is a struct of arguments, which main.cpp fills, and a function in a file of its own.

namespace ingot::tools {

struct CompileArguments {
  std::string model;
  std::string output;
  bool timings = false;
  std::string target = "native";
  std::map<std::string, std::vector<int64_t>> shapes;
  vm::SymbolSizes dims;
  std::vector<std::string> untied;
  std::string dump_directory;
  bool no_cublas = false;
  bool tf32 = false;
  std::string precision = "float32";
  std::optional<double> max_error;
  std::string sample_directory;
  std::string database;
  int threads = 0;
};

struct TuneArguments {
  CompileArguments compile;
  std::optional<int64_t> trials;
  std::optional<double> seconds;
  std::map<std::string, std::vector<int64_t>> sizes;
  std::optional<double> timeout_seconds;
  uint64_t seed = 0;
  int64_t list = 0;
  bool json = false;
};

/// What every subcommand that runs a model takes.
struct SessionArguments {
  std::string model;
  std::map<std::string, std::string> input_files;
  /// Empty for the first.
  std::string function;
  int threads = 0;
};

struct RunArguments {
  SessionArguments session;
  std::string output_directory;
  std::string output_format = "npy";
};

struct BenchArguments {
  SessionArguments session;
  vm::SymbolSizes dims;
  vm::BenchmarkOptions repetition;
  bool json = false;
};

struct ProfileArguments {
  BenchArguments bench;
  std::string group;
  int depth = 0;
  std::string compare_file;
  bool no_roofline = false;
  std::string csv_file;
  std::string trace_file;
  std::string html_file;
};

struct CheckArguments {
  CompileArguments compile;
  std::map<std::string, std::string> input_files;
  vm::SymbolSizes sizes;
  std::map<std::string, std::string> reference_files;
  std::string reference_directory;
  std::optional<double> tolerance;
  bool json = false;
};

struct InspectArguments {
  enum class View : uint8_t { Nodes, Memory, Bytecode, Graph };

  std::string model;
  /// Without one, it gives a summary.
  std::optional<View> view;
  bool json = false;
};

struct TirArguments {
  std::string program_file;
  std::string function;
  std::string schedule_file;
  std::string target = "native";
  std::vector<std::string> objects;
  vm::SymbolSizes dims;
  vm::SymbolSizes sizes;
  std::vector<std::string> stages;
  bool no_run = false;
  int threads = 0;
  vm::BenchmarkOptions repetition;
};

void compile_command(const CompileArguments& arguments);
void run_command(const RunArguments& arguments);
void bench_command(const BenchArguments& arguments);
void profile_command(const ProfileArguments& arguments);
void tune_command(const TuneArguments& arguments);
void check_command(const CheckArguments& arguments);
void inspect_command(const InspectArguments& arguments);
void tir_command(const TirArguments& arguments);

}  // namespace ingot::tools
