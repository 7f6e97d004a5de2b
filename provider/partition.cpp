#include "provider/partition.h"

#include "provider/inner_sessions.h"
#include "provider/machines.h"

namespace ingot::provider {
namespace {

using driver::InputVariant;

/// A model that needs one for each shape would otherwise compile for ever.
constexpr size_t kMostVariants = 16;
constexpr size_t kMostShapesRemembered = 1024;

driver::InputVariants variants_of(const InputVariant& inputs) {
  frontend::SessionDeclaration declaration;
  declaration.inputs = inputs;
  for (const frontend::OnnxParameter& input : inputs) declaration.denotations[input.name];
  return {declaration, {}};
}

std::string key_of(const InputVariant& inputs) {
  std::string key;
  for (const frontend::OnnxParameter& input : inputs) key += to_string(input.type) + '\n';
  return key;
}

bool contradicts(const std::vector<int64_t>& shape,
                 const std::vector<frontend::OnnxType::Dimension>& declared) {
  return !std::ranges::equal(shape, declared, [](int64_t size, const auto& dimension) {
    return !std::holds_alternative<int64_t>(dimension) || std::get<int64_t>(dimension) == size;
  });
}

}  // namespace

Partition::Partition(std::string name, const frontend::OnnxModel& model, bool are_inputs_checked,
                     Compiler compiler, Host host)
    : name_(std::move(name)), declared_(model.graph.inputs), compiler_(std::move(compiler)), host_(host) {
  const driver::InputVariants variants = variants_of(declared_);
  bool is_compiled = false;
  if (variants.are_ranks_known())
    is_compiled = (variants_[key_of(declared_)] = try_compiling(model)) != nullptr;
  if (!is_compiled || !are_inputs_checked || variants.may_vary())
    held_.emplace(model, compiler_.folder_for_weights());
  // A model that ONNX Runtime cannot run either is refused now, as it would be without Ingot.
  if (variants.are_ranks_known() && !is_compiled) runner_for(declared_);
}

std::unique_ptr<Runner> Partition::try_compiling(const frontend::OnnxModel& model) const {
  try {
    auto machines = std::make_unique<Machines>(compiler_.provide(name_, model),
                                               [this] { host_.log.note(name_ + " has run in Ingot"); });
    machines->prepare();
    return machines;
  } catch (const std::exception& error) {
    host_.log.warn(
        fmt::format("{} is left to ONNX Runtime, as it does not compile: {}", name_, error.what()));
    return nullptr;
  }
}

void Partition::run(Call& call) {
  if (!held_) return variants_.begin()->second->run(call);
  Shapes shapes;
  for (const Tensor& input : call.inputs()) {
    shapes.push_back(std::ssize(input.shape()));
    shapes.insert(shapes.end(), input.shape().begin(), input.shape().end());
  }
  std::unique_lock lock(choosing_);
  const auto found = choices_.find(shapes);
  Runner* known = found == choices_.end() ? nullptr : found->second;
  lock.unlock();
  if (known != nullptr) return known->run(call);

  Runner& chosen = run_candidates(call);
  lock.lock();
  if (choices_.size() >= kMostShapesRemembered) choices_.clear();
  choices_.emplace(std::move(shapes), &chosen);
}

Runner& Partition::run_candidates(Call& call) {
  const std::vector<InputVariant> candidates = candidates_for(call.inputs());
  const auto run_as = [&](const InputVariant& inputs) -> Runner& {
    Runner& runner = runner_for(inputs);
    runner.run(call);
    return runner;
  };
  try {
    return run_as(candidates.front());
  } catch (const Error&) {
    if (candidates.size() == 1) throw;
  }
  return run_as(candidates.back());
}

std::vector<InputVariant> Partition::candidates_for(std::span<const Tensor> inputs) const {
  InputVariant believed = declared_;
  driver::FedShapes fed;
  for (size_t index = 0; index < inputs.size(); ++index) {
    auto& [name, type] = believed[index];
    fed[name] = inputs[index].shape();
    if (type.shape && contradicts(inputs[index].shape(), *type.shape)) type.shape.reset();
  }
  return variants_of(believed).candidates(fed);
}

Runner& Partition::runner_for(const InputVariant& inputs) {
  const std::lock_guard lock(compiling_);
  const std::string key = key_of(inputs);
  if (!variants_.contains(key) && variants_.size() < kMostVariants)
    variants_.emplace(key, try_compiling(held_->variant(inputs)));
  if (const auto found = variants_.find(key); found != variants_.end() && found->second)
    return *found->second;
  if (!fallback_) fallback_ = make_host_runner(held_->variant(declared_), host_.options);
  return *fallback_;
}

}  // namespace ingot::provider
