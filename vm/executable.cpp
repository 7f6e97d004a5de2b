#include "vm/executable.h"

#include <algorithm>
#include <mutex>

#include "runtime/device.h"
#include "runtime/mapped_file.h"
#include "runtime/memory.h"
#include "runtime/text.h"
#include "vm/artifact.h"
#include "vm/verifier.h"

namespace ingot::vm {
namespace {

bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % runtime::kAlignment == 0;
}

}  // namespace

struct Executable::State {
  Program program;
  std::mutex module_mutex;
  std::unique_ptr<runtime::Module> module;
};

Executable::Executable(Program program) : state_(std::make_shared<State>()) {
  verify(program);
  for (Tensor& constant : program.constants) {
    if (!is_aligned(constant.data())) constant = constant.clone();
  }
  state_->program = std::move(program);
}

const Program& Executable::program() const { return state_->program; }

const Function& Executable::function(std::string_view name) const {
  for (const Function& function : program().functions) {
    if (function.name == name) return function;
  }
  throw Error("the model has no function \"{}\"; its functions: {}", name,
              runtime::quoted_names(program().functions, &Function::name));
}

void Executable::save(const std::string& path) const { write_artifact(path, program()); }

const runtime::Module& Executable::module(runtime::Device& device) const {
  const std::lock_guard lock(state_->module_mutex);
  if (!state_->module) state_->module = device.load_code(program().machine_code);
  return *state_->module;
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
