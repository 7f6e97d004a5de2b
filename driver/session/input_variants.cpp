#include "driver/session/input_variants.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "frontend/signature.h"

namespace ingot::driver {
namespace {

using frontend::OnnxParameter;
using Dimension = frontend::OnnxType::Dimension;

/// Null for a size, and for a name that ties nothing.
const std::string* tying_name(const Dimension& dimension) {
  const auto* name = std::get_if<std::string>(&dimension);
  return name == nullptr || frontend::is_placeholder(*name) ? nullptr : name;
}

bool equal_but_for_case(const std::string& left, const std::string& right) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(left, right, {}, lower, lower);
}

void fix_free_dimensions(OnnxParameter& input, const std::vector<std::string>& denotations,
                         const FreeDimensions& sizes) {
  if (!input.type.shape || input.type.key_type != 0) return;
  for (size_t axis = 0; axis < input.type.shape->size(); ++axis) {
    Dimension& dimension = (*input.type.shape)[axis];
    const auto* name = std::get_if<std::string>(&dimension);
    if (name != nullptr && !name->empty() && sizes.by_name.contains(*name))
      dimension = sizes.by_name.at(*name);
    for (const auto& [denotation, size] : sizes.by_denotation) {
      if (denotation.empty() || !equal_but_for_case(denotation, denotations.at(axis))) continue;
      if (const auto* fixed = std::get_if<int64_t>(&dimension); fixed != nullptr && *fixed != size) {
        throw Error(R"("{}" cannot be {}: axis {} of input "{}" is {})", denotation, size, axis, input.name,
                    *fixed);
      }
      dimension = size;
    }
  }
}

bool lacks_rank(const OnnxParameter& input) { return !input.type.shape && !input.type.is_sequence; }

/// ONNX Runtime takes an empty shape for none, and does not look at the items of a sequence.
bool takes_any_rank(const OnnxParameter& input) {
  return lacks_rank(input) || (input.type.shape && (input.type.is_sequence || input.type.shape->empty()));
}

/// The names that the feed gives more than one size.
std::set<std::string> disputed_names(const InputVariant& inputs, const FedShapes& fed) {
  std::map<std::string, int64_t> sizes;
  std::set<std::string> disputed;
  for (const OnnxParameter& input : inputs) {
    if (input.type.is_sequence || !input.type.shape || !fed.contains(input.name)) continue;
    const std::vector<int64_t>& shape = fed.at(input.name);
    if (shape.size() != input.type.shape->size()) continue;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string* name = tying_name((*input.type.shape)[axis]);
      if (name != nullptr && sizes.try_emplace(*name, shape[axis]).first->second != shape[axis])
        disputed.insert(*name);
    }
  }
  return disputed;
}

void untie(InputVariant& inputs, const std::set<std::string>& names) {
  for (OnnxParameter& input : inputs) {
    if (!input.type.shape) continue;
    for (Dimension& dimension : *input.type.shape) {
      if (const std::string* name = tying_name(dimension); name != nullptr && names.contains(*name))
        dimension = "";
    }
  }
}

}  // namespace

InputVariants::InputVariants(const frontend::SessionDeclaration& declaration, const FreeDimensions& sizes)
    : required_(declaration.inputs), defaulted_(declaration.defaulted_inputs) {
  for (InputVariant* inputs : {&required_, &defaulted_}) {
    for (OnnxParameter& input : *inputs)
      fix_free_dimensions(input, declaration.denotations.at(input.name), sizes);
  }
}

bool InputVariants::are_ranks_known() const { return std::ranges::none_of(required_, lacks_rank); }

bool InputVariants::may_vary() const {
  if (!defaulted_.empty() || std::ranges::any_of(required_, takes_any_rank)) return true;
  std::set<std::string> names;
  for (const OnnxParameter& input : required_) {
    if (!input.type.shape) continue;
    for (const Dimension& dimension : *input.type.shape) {
      if (const std::string* name = tying_name(dimension); name != nullptr && !names.insert(*name).second)
        return true;
    }
  }
  return false;
}

std::vector<InputVariant> InputVariants::candidates(const FedShapes& fed) const {
  InputVariant loose = required_;
  std::ranges::copy_if(defaulted_, std::back_inserter(loose),
                       [&](const OnnxParameter& input) { return fed.contains(input.name); });
  untie(loose, disputed_names(loose, fed));

  InputVariant exact = loose;
  bool is_exact_different = false;
  for (size_t index = 0; index < loose.size(); ++index) {
    OnnxParameter& input = loose[index];
    const bool is_fed = fed.contains(input.name);
    if (!takes_any_rank(input) || (!is_fed && !lacks_rank(input))) continue;
    if (!is_fed && !input.type.is_optional) throw Error(R"(input "{}" is missing)", input.name);
    // An optional that is absent counts as a scalar.
    const std::vector<int64_t> shape = is_fed ? fed.at(input.name) : std::vector<int64_t>();
    if (input.type.shape && input.type.shape->size() == shape.size()) continue;
    input.type.shape.emplace(shape.size(), "");
    exact[index].type.shape.emplace(shape.begin(), shape.end());
    is_exact_different = is_exact_different || (!shape.empty() && !input.type.is_sequence);
  }
  if (!is_exact_different) return {loose};
  return {loose, exact};
}

}  // namespace ingot::driver
