// The library's two exports, by which ONNX Runtime learns of the provider.

#include <cstdio>

#include "provider/provider.h"

namespace ingot::provider {
namespace {

/// The provider serves the computer's CPU, in the memory that ONNX Runtime's own kernels use.
OrtStatus* find_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware,
                        size_t hardware_count, OrtEpDevice** devices, size_t most, size_t* count) noexcept {
  *count = 0;
  for (const OrtHardwareDevice* device : std::span(hardware, most == 0 ? 0 : hardware_count)) {
    if (Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
    *count = 1;
    return Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, devices);
  }
  return nullptr;
}

OrtEpFactory make_factory() {
  OrtEpFactory factory{.ort_version_supported = ORT_API_VERSION};
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Ingot"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return INGOT_VERSION; };
  factory.GetSupportedDevices = find_devices;
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                        size_t, const OrtSessionOptions* options, const OrtLogger* logger,
                        OrtEp** made) noexcept {
    return status_of([&] { *made = new Provider(*options, *logger); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** none) noexcept -> OrtStatus* {
    *none = nullptr;
    return nullptr;
  };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** none) noexcept -> OrtStatus* {
    *none = nullptr;
    return nullptr;
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace ingot::provider

extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t most,
                                        size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    const std::string message = fmt::format("Ingot needs ONNX Runtime 1.{} or later, and this is {}",
                                            ORT_API_VERSION, base->GetVersionString());
    return base->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
  }
  Ort::InitApi(api);
  std::sscanf(base->GetVersionString(), "1.%d", &ingot::provider::onnxruntime_version);
  return ingot::provider::status_of([&] {
    *count = 0;
    if (most > 0) factories[(*count)++] = new OrtEpFactory(ingot::provider::make_factory());
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
