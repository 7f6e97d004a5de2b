#include "runtime/host/function.h"

#include <map>
#include <mutex>

#include "runtime/host/built_in.h"
#include "runtime/io/table.h"

namespace ingot::runtime {
namespace {

struct BuiltIn {
  std::string_view name;
  BoundHostFunction (*bind)(const HostAttributes&);
};

constexpr BuiltIn kBuiltIns[] = {
    {"ingot.concatenate", bind_concatenate},
    {"ingot.count_ngrams", bind_count_ngrams},
    {"ingot.equal", bind_equal},
    {"ingot.find", bind_find},
    {"ingot.format", bind_format},
    {"ingot.match", bind_match},
    {"ingot.normalize", bind_normalize},
    {"ingot.parse", bind_parse},
    {"ingot.split", bind_split},
    {"ingot.tokenize", bind_tokenize},
};

/// Functions are copied and destroyed outside the lock, since that runs the user's code.
struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const HostFunction>, std::less<>> functions;
};

/// It is never destroyed: a function may belong to an interpreter that is gone by then.
Registry& registry() {
  static auto* const one = new Registry;
  return *one;
}

std::shared_ptr<const HostFunction> find_registered(std::string_view name) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().functions.find(name);
  return found == registry().functions.end() ? nullptr : found->second;
}

void give(HostFrame& frame, size_t index, const Tensor& result) {
  const Tensor& output = frame.make_output(index, result.dtype(), result.shape());
  if (result.dtype() == DType::String) {
    std::ranges::transform(result.values<const StringElement>(), output.values<StringElement>().begin(),
                           [&](StringElement element) { return frame.strings().add(element.view()); });
  } else if (result.bytes() > 0) {
    std::memcpy(output.data(), result.host_data(), result.bytes());
  }
}

}  // namespace

void register_host_function(const std::string& name, HostFunction function) {
  if (name.starts_with(kBuiltInPrefix))
    throw Error(R"("{}" cannot be registered: names that start with "{}" are the runtime's)", name,
                kBuiltInPrefix);
  auto entry = function ? std::make_shared<const HostFunction>(std::move(function)) : nullptr;
  const std::lock_guard lock(registry().mutex);
  registry().functions[name].swap(entry);
}

BoundHostFunction bind_host_function(std::string_view name, const HostAttributes& attributes) {
  for (const BuiltIn& built_in : kBuiltIns) {
    if (built_in.name == name) return built_in.bind(attributes);
  }
  const std::shared_ptr<const HostFunction> registered = find_registered(name);
  if (!registered) {
    throw Error(
        R"(the host function "{}" is missing: {})", printable(std::string(name)),
        name.starts_with(kBuiltInPrefix) ? "use a later Ingot" : "register it before making a machine");
  }
  return [function = *registered, &attributes](HostFrame& frame) {
    const std::vector<Tensor> results = function(frame.inputs(), attributes);
    if (results.size() != frame.output_count()) {
      throw Error("its host function gave {} outputs, but its shape rule gave {}", results.size(),
                  frame.output_count());
    }
    for (size_t index = 0; index < results.size(); ++index) give(frame, index, results[index]);
  };
}

}  // namespace ingot::runtime
