// Runs a model of float inputs in ONNX Runtime, with Ingot as its provider. It uses nothing of Ingot's but
// the path of the library.
//
//   onnxruntime_provider LIBONNXRUNTIME LIBINGOT_PROVIDER MODEL.onnx

#include <dlfcn.h>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <iostream>

namespace {

constexpr const char* kIngot = "IngotExecutionProvider";

/// A program that links to ONNX Runtime needs neither this nor ORT_API_MANUAL_INIT.
void load_onnxruntime(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  Ort::InitApi(get_base()->GetApi(ORT_API_VERSION));
}

Ort::Session open_with_ingot(Ort::Env& environment, const char* model) {
  std::vector<Ort::ConstEpDevice> devices = environment.GetEpDevices();
  std::erase_if(devices, [](Ort::ConstEpDevice device) { return std::string(device.EpName()) != kIngot; });
  const std::unordered_map<std::string, std::string> provider_options{{"report", "1"}};
  Ort::SessionOptions options;
  options.AppendExecutionProvider_V2(environment, devices, provider_options);
  return {environment, model, options};
}

/// Feeds ones, with a size of 1 wherever the model leaves it open.
void run(Ort::Session session) {
  Ort::IoBinding binding(session);
  const Ort::AllocatorWithDefaultOptions allocator;
  const std::vector<std::string> inputs = session.GetInputNames();
  for (size_t index = 0; index < inputs.size(); ++index) {
    std::vector<int64_t> shape = session.GetInputTypeInfo(index).GetTensorTypeAndShapeInfo().GetShape();
    std::ranges::replace(shape, -1, 1);
    Ort::Value value = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
    std::fill_n(value.GetTensorMutableData<float>(), value.GetTensorTypeAndShapeInfo().GetElementCount(),
                1.0F);
    binding.BindInput(inputs[index].c_str(), value);
  }
  const std::vector<std::string> outputs = session.GetOutputNames();
  for (const std::string& name : outputs) binding.BindOutput(name.c_str(), allocator.GetInfo());
  session.Run(Ort::RunOptions(), binding);
  const std::vector<Ort::Value> results = binding.GetOutputValues();
  for (size_t index = 0; index < outputs.size(); ++index)
    std::cout << outputs[index] << ": " << results[index].GetTensorTypeAndShapeInfo().GetElementCount()
              << " elements\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4)
    throw std::runtime_error("give the paths of ONNX Runtime's library, the provider's and a model");
  load_onnxruntime(argv[1]);
  Ort::Env environment;
  environment.DisableTelemetryEvents();
  environment.RegisterExecutionProviderLibrary(kIngot, argv[2]);
  run(open_with_ingot(environment, argv[3]));
  environment.UnregisterExecutionProviderLibrary(kIngot);  // Only once its sessions are gone.
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
