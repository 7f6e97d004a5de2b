#include "vm/executable.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/atomic_file.h"
#include "runtime/cpu_features.h"
#include "runtime/device.h"
#include "runtime/mapped_file.h"
#include "runtime/memory.h"
#include "runtime/text.h"
#include "vm/artifact.h"
#include "vm/loading.h"
#include "vm/verifier.h"

namespace ingot::vm {
namespace {

bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % runtime::kAlignment == 0;
}

std::vector<Program> only(Program program) {
  std::vector<Program> variants;
  variants.push_back(std::move(program));
  return variants;
}

/// With none to run, that which lacks the fewest features makes for the most useful error.
const Program& choose_variant(const std::vector<Program>& variants) {
  return *std::ranges::min_element(variants, {}, [](const Program& variant) {
    return std::ranges::count_if(variant.cpu_features, std::not_fn(runtime::host_has_feature));
  });
}

}  // namespace

struct Executable::State {
  std::vector<Program> variants;
  const Program* chosen = nullptr;
  std::mutex loading_mutex;
  /// By the index of the location. A program runs on only one kind.
  std::map<int, std::unique_ptr<runtime::Module>> modules;
  std::map<int, std::vector<Tensor>> uploaded_constants;
};

Executable::Executable(Program program) : Executable(only(std::move(program))) {}

Executable::Executable(std::vector<Program> variants) : state_(std::make_shared<State>()) {
  if (variants.empty()) throw Error("an executable needs at least one program");
  for (Program& program : variants) {
    verify(program);
    for (Tensor& constant : program.constants) {
      if (!is_aligned(constant.data())) constant = constant.clone();
    }
  }
  state_->variants = std::move(variants);
  state_->chosen = &choose_variant(state_->variants);
}

const Program& Executable::program() const { return *state_->chosen; }
std::span<const Program> Executable::variants() const { return state_->variants; }

const Function& Executable::function(std::string_view name) const {
  for (const Function& function : program().functions) {
    if (function.name == name) return function;
  }
  throw Error("the model has no function \"{}\"; its functions: {}", name,
              runtime::quoted_names(program().functions, &Function::name));
}

void Executable::save(const std::string& path) const {
  runtime::AtomicFile file(path);
  write_artifact([&](Bytes part) { file.write(part); }, variants());
  file.commit();
}

std::string Executable::to_bytes() const {
  std::string bytes;
  write_artifact([&](Bytes part) { bytes.append(reinterpret_cast<const char*>(part.data()), part.size()); },
                 variants());
  return bytes;
}

const runtime::Module& Executable::module(runtime::Device& device) const {
  const std::lock_guard lock(state_->loading_mutex);
  std::unique_ptr<runtime::Module>& module = state_->modules[device.location().index];
  if (!module) module = load_code(program(), device.location());
  return *module;
}

const std::vector<Tensor>& Executable::constants(Location location) const {
  if (location.is_host()) return program().constants;
  const std::lock_guard lock(state_->loading_mutex);
  std::vector<Tensor>& constants = state_->uploaded_constants[location.index];
  if (constants.empty()) constants = upload_constants(program(), location.index);
  return constants;
}

Executable load(const std::string& path) {
  const runtime::MappedFile file(path);
  try {
    return load_from_memory(file.bytes(), file.owner());
  } catch (const Error& error) {
    throw Error("cannot load \"{}\": {}", path, error.what());
  }
}

Executable load_from_memory(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  if (!owner || !is_aligned(bytes.data())) {
    const std::shared_ptr<std::byte> copy = runtime::allocate_host(bytes.size());
    std::ranges::copy(bytes, copy.get());
    bytes = {copy.get(), bytes.size()};
    owner = copy;
  }
  return Executable(read_artifact(bytes, owner));
}

}  // namespace ingot::vm
