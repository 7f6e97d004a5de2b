#include "provider/inner_sessions.h"

#include <onnxruntime_session_options_config_keys.h>

#include "frontend/onnx/storage.h"
#include "provider/values.h"

namespace ingot::provider {
namespace {

using frontend::OnnxModel;

thread_local bool is_making = false;

/// An empty tensor of a shape that no weight has.
Tensor mark() { return Tensor::empty(DType::F32, {0, 7, 0}); }

Ort::Session open_session(const std::string& model, const Ort::SessionOptions& options) {
  // There is one environment in a process, and the user's session keeps it alive.
  OrtEnv* shared = nullptr;
  Ort::ThrowOnError(Ort::GetApi().CreateEnv(ORT_LOGGING_LEVEL_WARNING, kProviderName, &shared));
  const Ort::Env environment(shared);
  OrtSession* session = nullptr;
  is_making = true;
  OrtStatus* status =
      Ort::GetApi().CreateSessionFromArray(environment, model.data(), model.size(), options, &session);
  is_making = false;
  Ort::ThrowOnError(status);
  return Ort::Session(session);
}

/// ONNX Runtime warns of each entry that is overwritten, so one that has the value is left alone.
void set_entry(Ort::SessionOptions& options, const char* key, const char* value) {
  if (options.GetConfigEntryOrDefault(key, "") != value) options.AddConfigEntry(key, value);
}

/// The user's options, without those that are about the user's own files.
Ort::SessionOptions derive(const Ort::SessionOptions& users) {
  Ort::SessionOptions options = users.Clone();
  options.DisableProfiling().SetOptimizedModelFilePath("");
  set_entry(options, kOrtSessionOptionsConfigLoadModelFormat, "ONNX");
  return options;
}

Ort::SessionOptions for_probe(Ort::SessionOptions options) {
  options.SetIntraOpNumThreads(1).SetExecutionMode(ORT_SEQUENTIAL).SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  return options;
}

/// Its outputs are initializers of these names.
OnnxModel model_of_marks(const std::set<std::string>& names) {
  OnnxModel model{.opsets = {{frontend::kDefaultDomain, 17}}};
  for (const std::string& name : names) {
    model.graph.initializers.emplace_back(name, mark);
    model.graph.outputs.push_back({name});
  }
  return model;
}

template <typename Names, typename Name = std::identity>
std::vector<const char*> pointers_to(const Names& names, Name name = {}) {
  std::vector<const char*> pointers;
  for (const auto& each : names) pointers.push_back(std::invoke(name, each).c_str());
  return pointers;
}

class HostRunner final : public Runner {
 public:
  HostRunner(OnnxModel model, const Ort::SessionOptions& users) : model_(std::move(model)) {
    for (auto* parameters : {&model_.graph.inputs, &model_.graph.outputs}) {
      for (frontend::OnnxParameter& parameter : *parameters) parameter.type.shape.reset();
    }
    Ort::SessionOptions options = derive(users);
    // Its threads take turns with those of the user's session.
    set_entry(options, kOrtSessionOptionsConfigForceSpinningStop, "1");
    session_ = open_session(frontend::serialize_model(model_, lend_weights(options)), options);
  }

  void run(Call& call) override {
    const auto input_names = pointers_to(model_.graph.inputs, &frontend::OnnxParameter::name);
    const auto output_names = pointers_to(model_.graph.outputs, &frontend::OnnxParameter::name);
    std::vector<const OrtValue*> inputs;
    for (size_t input = 0; input < input_names.size(); ++input) inputs.push_back(call.value_of(input));
    std::vector<OrtValue*> made(output_names.size());
    Ort::ThrowOnError(Ort::GetApi().Run(session_, call.options(), input_names.data(), inputs.data(),
                                        inputs.size(), output_names.data(), made.size(), made.data()));
    const std::vector<Ort::Value> outputs(made.begin(), made.end());
    for (size_t output = 0; output < outputs.size(); ++output)
      call.deliver(output, borrow(outputs[output].GetConst()));
  }

 private:
  /// Keeps them out of the model, which may take only 2 GB.
  std::map<std::string, std::string> lend_weights(Ort::SessionOptions& options) const {
    constexpr size_t kLeastBytes = 64 << 10;
    std::map<std::string, std::string> locations;
    std::vector<std::string> names;
    std::vector<Ort::Value> values;
    for (const auto& [name, stored] : model_.graph.initializers) {
      const Tensor tensor = stored();
      if (tensor.bytes() < kLeastBytes || tensor.dtype() == DType::String || bits_of(tensor.dtype()) < 8)
        continue;
      locations[name] = "memory";
      names.push_back(name);
      values.push_back(lend(tensor));
    }
    if (!names.empty()) options.AddExternalInitializers(names, values);
    return locations;
  }

  OnnxModel model_;
  Ort::Session session_{nullptr};
};

}  // namespace

bool is_making_inner_session() { return is_making; }

std::unique_ptr<Runner> make_host_runner(OnnxModel model, const Ort::SessionOptions& options) {
  return std::make_unique<HostRunner>(std::move(model), options);
}

std::map<std::string, Tensor> find_given_initializers(const std::set<std::string>& names,
                                                      const Ort::SessionOptions& options) {
  if (names.empty()) return {};
  Ort::Session probe =
      open_session(frontend::serialize_model(model_of_marks(names)), for_probe(derive(options)));
  const std::vector<const char*> outputs = pointers_to(names);
  std::vector<Ort::Value> values =
      probe.Run(Ort::RunOptions(), nullptr, nullptr, 0, outputs.data(), outputs.size());
  std::map<std::string, Tensor> given;
  for (size_t index = 0; index < values.size(); ++index) {
    const auto value = std::make_shared<Ort::Value>(std::move(values[index]));
    const Tensor tensor = read_constant(value->GetConst(), value);
    if (tensor.shape() != mark().shape()) given.emplace(outputs[index], tensor);
  }
  return given;
}

bool has_files_in_memory(const std::filesystem::path& file, const Ort::SessionOptions& options) {
  // If there are any, ONNX Runtime looks among them alone for the file of this empty tensor.
  try {
    const std::filesystem::path target = std::filesystem::canonical(file);
    Ort::SessionOptions own = for_probe(derive(options));
    set_entry(own, kOrtSessionOptionsModelExternalInitializersFileFolderPath, target.parent_path().c_str());
    open_session(frontend::serialize_model(model_of_marks({"mark"}), {{"mark", target.filename()}}), own);
    return false;
  } catch (const std::exception&) {
    return true;
  }
}

bool TerminateFlag::is_set(const OrtRunOptions& options) {
  const char* output = "negated";
  std::call_once(made_, [&] {
    OnnxModel model = model_of_marks({"mark"});
    model.graph.nodes.push_back(
        {.domain = frontend::kDefaultDomain, .op_type = "Neg", .inputs = {"mark"}, .outputs = {output}});
    model.graph.outputs = {{output}};
    session_ = open_session(frontend::serialize_model(model), for_probe({}));
  });
  OrtValue* made = nullptr;
  const Ort::Status status(Ort::GetApi().Run(session_, &options, nullptr, nullptr, 0, &output, 1, &made));
  const Ort::Value result(made);
  return !status.IsOK() && status.GetErrorMessage().find("terminate") != std::string::npos;
}

}  // namespace ingot::provider
