#pragma once

// What can be said of a model without running any of it.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "frontend/support.h"
#include "tir/database/summary.h"
#include "vm/benchmark.h"

namespace ingot::driver {

enum class ModelKind : uint8_t { Artifact, Onnx };

/// What a file is meant to be, by its first bytes or else its name. Throws an Error if it is neither kind.
ModelKind identify_model(const std::string& path);

/// What an ONNX model declares, and what a dry run of its import makes of it.
struct OnnxReport {
  /// Its `missing` also counts the nodes that are refused though Ingot has their operator.
  frontend::ModelSummary summary;
  frontend::Support support;
};

struct Inspection {
  std::string text;
  std::string json;
};

/// Summarises an artifact, an ONNX model or a tuning database. `warn` is told of records that are skipped.
Inspection inspect_file(const std::string& path, size_t width, const tir::Warn& warn);

/// The target, sizes and signature; for an ONNX model, its signature, its operators and what is refused.
std::string describe(const vm::Executable& executable);
std::string describe(const OnnxReport& report);
std::string to_json(const vm::Executable& executable);
std::string to_json(const OnnxReport& report);
std::string to_json(const std::vector<tir::KernelSummary>& database);

/// Those that a machine must find, in alphabetical order.
std::set<std::string> host_function_names(const vm::Program& program);

/// What became of one ONNX node.
struct NodeAccount {
  vm::OnnxNode node;
  /// "kernel", "host", or the name of a `vm::Fate`.
  std::string fate;
  /// The names of its kernels, or why it is in none.
  std::string detail;
  /// Those of its kernels.
  std::set<std::string> precisions;
};

/// Every node of the model: those in kernels, in the order of their launches, and then the others.
std::vector<NodeAccount> account_for_nodes(const vm::Program& program);
std::string node_table(const vm::Program& program, size_t width);

/// A benchmark's result and its conditions.
std::string to_json(const vm::Latency& latency, const vm::VirtualMachine& machine, const vm::Inputs& inputs,
                    double load_ms);

}  // namespace ingot::driver
