#include "vm/executable.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/core/device.h"
#include "runtime/core/text.h"
#include "runtime/cpu/cpu_features.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/input_file.h"
#include "runtime/io/mapped_file.h"
#include "runtime/platform/memory.h"
#include "vm/artifact/artifact.h"
#include "vm/bytecode/verifier.h"
#include "vm/machine/loading.h"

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

/// Loads an artifact into memory of its own. `read(offset, destination)` gives it a part at a time.
template <typename Read>
Executable load_copy(size_t size, const Read& read) {
  const std::shared_ptr<std::byte> copy = runtime::allocate_host(size);
  const auto fetch = [&](Bytes part) {
    const size_t offset = part.data() - copy.get();
    read(offset, std::span(copy.get() + offset, part.size()));
  };
  return Executable(read_artifact(Container({copy.get(), size}, fetch), copy));
}

template <typename Load>
Executable naming_the_file(const std::string& path, const Load& load) {
  try {
    return load();
  } catch (const Error& error) {
    throw Error("cannot load \"{}\": {}", path, error.what());
  }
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

Executable load(const std::string& path, LoadOptions options) {
  if (options.mapped) {
    const runtime::MappedFile file(path);
    return naming_the_file(path, [&] {
      return Executable(read_artifact(Container(file.bytes(), runtime::prefault), file.owner()));
    });
  }
  const runtime::InputFile file(path);
  return naming_the_file(
      path, [&] { return load_copy(file.size(), std::bind_front(&runtime::InputFile::read, &file)); });
}

Executable load_from_memory(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  if (owner && is_aligned(bytes.data()))
    return Executable(read_artifact(Container(bytes, runtime::prefault), owner));
  return load_copy(bytes.size(), [&](size_t offset, std::span<std::byte> destination) {
    std::ranges::copy(bytes.subspan(offset, destination.size()), destination.begin());
  });
}

}  // namespace ingot::vm
