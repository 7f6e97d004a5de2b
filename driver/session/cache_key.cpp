#include "driver/session/cache_key.h"

#include <fmt/ranges.h>
#include <link.h>

#include "codegen/digest.h"
#include "codegen/target.h"
#include "driver/variants.h"
#include "frontend/onnx/storage.h"
#include "frontend/stored_tensors.h"
#include "runtime/core/interruption.h"
#include "runtime/core/strings.h"
#include "runtime/cpu/cpu_count.h"
#include "runtime/io/mapped_file.h"

namespace ingot::driver {
namespace {

using codegen::digest;

/// The hash that the linker leaves among the notes of a segment. Empty if it is not there.
std::string build_id_in(const dl_phdr_info& object, const ElfW(Phdr) & segment) {
  const auto padded = [&](size_t bytes) { return (bytes + segment.p_align - 1) & -segment.p_align; };
  const auto* start = reinterpret_cast<const std::byte*>(object.dlpi_addr + segment.p_vaddr);
  for (size_t offset = 0; offset < segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(start + offset);
    offset = padded(offset + sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return digest({start + offset, note.n_descsz});
    offset = padded(offset + note.n_descsz);
  }
  return "";
}

/// For dl_iterate_phdr. It stops at the library or program that holds this very function.
int read_own_build_id(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&read_own_build_id) - object->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const auto& each) { return here - each.p_vaddr < each.p_memsz; }))
    return 0;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_NOTE) *static_cast<std::string*>(result) += build_id_in(*object, segment);
  }
  return 1;
}

/// A small tensor that stands for all there is to know of another.
Tensor summary_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::String) return tensor;
  runtime::check_interruption();
  const std::span bytes(static_cast<const std::byte*>(tensor.data()), tensor.bytes());
  const std::string text = tensor.type_name() + digest(bytes);
  return Tensor::from<uint8_t>({std::ssize(text)}, {text.begin(), text.end()});
}

}  // namespace

std::string build_id() {
  std::string id;
  dl_iterate_phdr(read_own_build_id, &id);
  INGOT_ASSERT(!id.empty(), "Ingot was linked without --build-id");
  return id;
}

std::string describe_target(const std::string& names) {
  std::vector<std::string> descriptions;
  for (const std::string& name : split_targets(names)) {
    const tir::Target target = codegen::find_target(name);
    descriptions.push_back(fmt::format("{} {} {} {} {} {}", name, target.triple, target.cpu,
                                       target.level1_bytes, target.level2_bytes,
                                       fmt::join(target.features, ",")));
  }
  return fmt::to_string(fmt::join(descriptions, "; "));
}

std::string cache_key(frontend::OnnxModel model, const CompileOptions& options) {
  frontend::for_each_stored_tensor(model, [](const std::string&, frontend::StoredTensor& stored) {
    stored = [summary = summary_of(stored())] { return summary; };
  });
  std::vector<std::string> parts{build_id(), describe_target(options.target), options.precision,
                                 fmt::format("{}", options.untied), frontend::serialize_model(model)};
  for (const frontend::OnnxParameter& input : model.graph.inputs) parts.push_back(to_string(input.type));
  if (!options.database.empty()) {
    parts.push_back(digest(runtime::MappedFile(options.database).bytes()));
    parts.push_back(std::to_string(options.threads == 0 ? runtime::available_cpus() : options.threads));
  }
  std::string digests;
  for (const std::string& part : parts) digests += digest(std::as_bytes(std::span(part)));
  return digest(std::as_bytes(std::span(digests)));
}

}  // namespace ingot::driver
