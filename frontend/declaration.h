#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// What a model shows to those who call it, in ONNX's own terms. None of it is checked.
struct Declaration {
  std::vector<OnnxParameter> inputs;
  std::vector<OnnxParameter> outputs;
  /// The files that an import may read its external data from, by their location in the model.
  std::map<std::string, std::filesystem::path> data_files;

  std::string producer_name;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  int64_t version = 0;
  std::map<std::string, std::string> metadata;
};

/// These open no external data. They throw an Error if what they are given is no model.
Declaration read_declaration(const std::string& path);
Declaration read_declaration(std::span<const std::byte> bytes);

}  // namespace ingot::frontend
