#include "vm/artifact/artifact.h"

#include <deque>
#include <map>

#include "runtime/core/shape.h"
#include "runtime/core/strings.h"
#include "runtime/platform/memory.h"
#include "vm/artifact/encoding.h"
#include "vm/artifact/migration.h"
#include "vm/machine/loading.h"

namespace ingot::vm {
namespace {

/// Where a constant lies in the weights. Strings are in a section of their own, in the constants' order.
struct ConstantRecord {
  DType dtype;
  std::vector<int64_t> shape;
  uint64_t offset;
};

/// The first variant's sections have the plain names. Those of the next are "code.1" and so on.
std::string section_name(std::string_view part, size_t variant) {
  return variant == 0 ? std::string(part) : fmt::format("{}.{}", part, variant);
}

class ArtifactWriter {
 public:
  void add_variant(const Program& program, size_t variant) {
    const auto add = [&](std::string_view part, const std::string& contents) {
      sections_.emplace_back(section_name(part, variant)).add(std::as_bytes(std::span(contents)));
    };
    std::vector<ConstantRecord> records;
    std::vector<std::vector<std::string>> strings;
    for (const Tensor& constant : program.constants) {
      const bool has_strings = constant.dtype() == DType::String;
      if (has_strings) strings.push_back(runtime::strings_of(constant));
      records.push_back({constant.dtype(), constant.shape(), has_strings ? 0 : place(constant)});
    }
    add("target", keep(encode(program.target, program.cpu_features)));
    add("functions", keep(encode(program.functions, program.messages)));
    add("kernels", keep(encode(program.kernels, program.call_sites, program.absent_nodes)));
    add("code", program.machine_code);
    add("constants", keep(encode(records)));
    if (!program.unseeded_draws.empty()) add("unseeded", keep(encode(program.unseeded_draws)));
    if (!program.schedules.empty()) add("schedules", keep(encode(program.schedules)));
    if (!program.precisions.empty() || program.budget.max_error != 0)
      add("precision", keep(encode(program.precisions, program.budget)));
    if (!strings.empty()) add("strings", keep(encode(strings)));
    if (!program.host_functions.empty()) add("host", keep(encode(program.host_functions)));
  }

  void finish(const ByteSink& write) {
    sections_.push_back(weights_);
    write_container(write, sections_);
  }

 private:
  const std::string& keep(std::string contents) { return encoded_.emplace_back(std::move(contents)); }

  /// The offset of a constant's elements in the weights.
  size_t place(const Tensor& constant) {
    const std::string_view elements(static_cast<const char*>(constant.data()), constant.bytes());
    const auto [entry, is_new] = offsets_.try_emplace(elements);
    if (is_new) entry->second = weights_.add(std::as_bytes(std::span(elements)));
    return entry->second;
  }

  std::vector<SectionSource> sections_;
  SectionSource weights_{"weights"};
  std::deque<std::string> encoded_;  // What the sections point into.
  // Ordered and not hashed, since different constants nearly always differ in their first bytes.
  std::map<std::string_view, size_t> offsets_;
};

Tensor map_constant(const ConstantRecord& record, Bytes weights, const std::shared_ptr<const void>& owner) {
  if (record.offset % runtime::kAlignment != 0 || record.offset > weights.size() ||
      runtime::byte_size(record.dtype, record.shape) > weights.size() - record.offset) {
    throw Error("a constant does not lie within the weights");
  }
  return {record.dtype, record.shape, const_cast<std::byte*>(weights.data()) + record.offset, owner};
}

Program read_variant(const Container& container, size_t variant, const std::shared_ptr<const void>& owner) {
  const auto section = [&](std::string_view part) { return container.section(section_name(part, variant)); };
  Program program{.format_version = container.version()};
  decode(section("target"), program.target, program.cpu_features);
  decode(section("functions"), program.functions, program.messages);
  decode(section("kernels"), program.kernels, program.call_sites, program.absent_nodes);
  if (container.has_section(section_name("unseeded", variant)))
    decode(section("unseeded"), program.unseeded_draws);
  if (container.has_section(section_name("host", variant))) decode(section("host"), program.host_functions);
  if (container.has_section(section_name("schedules", variant)))
    decode(section("schedules"), program.schedules);
  if (container.has_section(section_name("precision", variant)))
    decode(section("precision"), program.precisions, program.budget);
  const Bytes code = section("code");
  program.machine_code.assign(reinterpret_cast<const char*>(code.data()), code.size());
  if (container.version() == 1 && is_for_cuda(program)) program.machine_code = gpu_code_from_version_1(code);

  std::vector<ConstantRecord> records;
  decode(section("constants"), records);
  const Bytes weights = container.section("weights");
  std::vector<std::vector<std::string>> strings;
  if (container.has_section(section_name("strings", variant))) decode(section("strings"), strings);
  auto next_strings = strings.begin();
  for (const ConstantRecord& record : records) {
    if (record.dtype != DType::String) {
      program.constants.push_back(map_constant(record, weights, owner));
      continue;
    }
    if (next_strings == strings.end()) throw Error("the strings of a constant are missing");
    program.constants.push_back(Tensor::from_strings(record.shape, *next_strings++));
  }
  return program;
}

}  // namespace

void write_artifact(const ByteSink& write, std::span<const Program> variants) {
  ArtifactWriter writer;
  for (size_t variant = 0; variant < variants.size(); ++variant)
    writer.add_variant(variants[variant], variant);
  writer.finish(write);
}

std::vector<Program> read_artifact(const Container& container, const std::shared_ptr<const void>& owner) {
  std::vector<Program> variants;
  try {
    do {
      variants.push_back(read_variant(container, variants.size(), owner));
    } while (container.has_section(section_name("target", variants.size())));
  } catch (const Error& error) {
    throw Error("the artifact is malformed: {}", error.what());
  }
  return variants;
}

}  // namespace ingot::vm
