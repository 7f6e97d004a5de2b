#include "vm/artifact.h"

#include "runtime/memory.h"
#include "runtime/shape.h"
#include "vm/encoding.h"

namespace ingot::vm {
namespace {

/// Where a constant lies in the weights.
struct ConstantRecord {
  DType dtype;
  std::vector<int64_t> shape;
  uint64_t offset;
};

SectionSource section_of(std::string_view name, const std::string& contents) {
  SectionSource section(name);
  section.add(std::as_bytes(std::span(contents)));
  return section;
}

Tensor map_constant(const ConstantRecord& record, Bytes weights, const std::shared_ptr<const void>& owner) {
  if (record.offset % runtime::kAlignment != 0 || record.offset > weights.size() ||
      runtime::byte_size(record.dtype, record.shape) > weights.size() - record.offset) {
    throw Error("a constant does not lie within the weights");
  }
  return {record.dtype, record.shape, const_cast<std::byte*>(weights.data()) + record.offset, owner};
}

}  // namespace

void write_artifact(const std::string& path, const Program& program) {
  SectionSource weights("weights");
  std::vector<ConstantRecord> records;
  for (const Tensor& constant : program.constants) {
    const size_t offset = weights.add({static_cast<const std::byte*>(constant.data()), constant.bytes()});
    records.push_back({constant.dtype(), constant.shape(), offset});
  }
  const std::string target = encode(program.target, program.cpu_features);
  const std::string functions = encode(program.functions, program.messages);
  const std::string kernels = encode(program.kernels, program.call_sites);
  const std::string constants = encode(records);
  write_container(
      path, {section_of("target", target), section_of("functions", functions), section_of("kernels", kernels),
             section_of("code", program.machine_code), section_of("constants", constants), weights});
}

Program read_artifact(Bytes file, const std::shared_ptr<const void>& owner) {
  const Container container(file);
  Program program;
  try {
    decode(container.section("target"), program.target, program.cpu_features);
    decode(container.section("functions"), program.functions, program.messages);
    decode(container.section("kernels"), program.kernels, program.call_sites);
    const Bytes code = container.section("code");
    program.machine_code.assign(reinterpret_cast<const char*>(code.data()), code.size());

    std::vector<ConstantRecord> records;
    decode(container.section("constants"), records);
    const Bytes weights = container.section("weights");
    for (const ConstantRecord& record : records)
      program.constants.push_back(map_constant(record, weights, owner));
  } catch (const Error& error) {
    throw Error("the artifact is malformed: {}", error.what());
  }
  return program;
}

}  // namespace ingot::vm
