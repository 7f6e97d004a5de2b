#include "driver/session/held_model.h"

#include "driver/loaded_model.h"
#include "driver/session/tensor_shelf.h"
#include "frontend/stored_tensors.h"
#include "runtime/core/interruption.h"

namespace ingot::driver {
namespace {

using frontend::StoredTensor;

/// The value that the caller gives may be the only one, with the model's own in a file that is not there.
void require_same_type(const std::string& name, const StoredTensor& stored, const Tensor& value) {
  std::string type;
  try {
    type = stored().type_name();
  } catch (const Error&) {
    return;
  }
  if (type != value.type_name())
    throw Error(R"(initializer "{}" is {}, but the value given for it is {})", name, type, value.type_name());
}

}  // namespace

HeldModel::HeldModel(frontend::OnnxModel model, const std::string& folder) : model_(std::move(model)) {
  TensorShelf shelf(folder);
  frontend::for_each_stored_tensor(model_, [&](const std::string&, StoredTensor& stored) {
    runtime::check_interruption();
    try {
      stored = [copy = shelf.keep(stored())] { return copy; };
    } catch (const Error& error) {
      // It matters only if the import asks for this tensor, and then that says which it is.
      stored = [message = std::string(error.what())]() -> Tensor { throw Error(message); };
    }
  });
}

std::set<std::string> HeldModel::replace_initializers(const std::map<std::string, Tensor>& values) {
  std::set<std::string> replaced;
  frontend::for_each_stored_tensor(model_, [&](const std::string& name, StoredTensor& stored) {
    if (name.empty() || !values.contains(name)) return;
    require_same_type(name, stored, values.at(name));
    stored = [copy = values.at(name).to(Location::host()).clone()] { return copy; };
    replaced.insert(name);
  });
  return replaced;
}

frontend::OnnxModel HeldModel::variant(const InputVariant& inputs) const {
  frontend::OnnxModel model = model_;
  model.graph.inputs = inputs;
  std::set<std::string> fed;
  for (const frontend::OnnxParameter& input : inputs) fed.insert(input.name);
  std::erase_if(model.graph.initializers,
                [&](const auto& initializer) { return fed.contains(initializer.first); });
  return model;
}

vm::Executable HeldModel::compile(const InputVariant& inputs, const CompileOptions& options) const {
  return compile_loaded(variant(inputs), options);
}

std::set<std::string> initializer_names(frontend::OnnxModel model) {
  std::set<std::string> names;
  frontend::for_each_stored_tensor(model,
                                   [&](const std::string& name, StoredTensor&) { names.insert(name); });
  names.erase("");
  return names;
}

}  // namespace ingot::driver
