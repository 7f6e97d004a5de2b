#pragma once

// Where and how ONNX stores a model, for those who share one with another runtime.

#include <filesystem>
#include <map>
#include <string>

#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// A file leaves the default domain's name empty, and an OnnxModel spells it out.
inline std::string decode_domain(const std::string& stored) {
  return stored.empty() ? kDefaultDomain : stored;
}
inline std::string encode_domain(const std::string& name) { return name == kDefaultDomain ? "" : name; }

/// The file that a tensor's `location` names. Throws an Error if it is missing or outside the model's folder.
std::filesystem::path find_data_file(const std::filesystem::path& model, const std::string& location);

/// Bytes that lie elsewhere.
struct Bytes {
  const void* data;
  size_t size;
  std::shared_ptr<const void> owner;
};

/// From ONNX's layout, which packs elements of less than a byte. A large tensor shares the bytes if it can.
Tensor decode_tensor(DType dtype, const std::vector<int64_t>& shape, const Bytes& bytes);

/// A ModelProto, without local functions or the names of dimensions. `external` names initializers of the
/// main graph whose bytes are left out, and gives the location of each.
std::string serialize_model(const OnnxModel& model, const std::map<std::string, std::string>& external = {});

}  // namespace ingot::frontend
