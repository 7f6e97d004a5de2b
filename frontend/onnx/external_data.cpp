// Tensors whose bytes lie in files beside the model. A model comes from a stranger, and what it reads ends up
// in its artifact and its outputs, so it must not reach the user's other files.

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <functional>

#include "frontend/onnx/protos.h"
#include "runtime/io/foreign_file.h"
#include "runtime/io/mapped_file.h"

namespace ingot::frontend {
namespace {

namespace fs = std::filesystem;

/// With every link followed.
fs::path resolve(const fs::path& path) {
  std::error_code failure;
  fs::path resolved = fs::canonical(path, failure);
  if (failure == std::errc::no_such_file_or_directory)
    throw Error(R"(its data file "{}" is missing)", path.string());
  if (failure) throw Error(R"(cannot read "{}": {})", path.string(), failure.message());
  return resolved;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

/// In a Hugging Face cache, CACHE/REPOSITORY/snapshots/REVISION has links to the repository's own blobs, and
/// those of large files lead on to the blobs that all repositories share. Empty for a model that is no such
/// link.
std::vector<fs::path> blob_folders(const fs::path& folder, const fs::path& resolved_model) {
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (above.parent_path().filename() != "snapshots") continue;
    const fs::path repository = above.parent_path().parent_path();
    const std::vector folders{repository / "blobs", repository.parent_path() / "blobs"};
    if (std::ranges::any_of(folders, std::bind_front(is_inside, resolved_model))) return folders;
  }
  return {};
}

/// Where links may lead: the model's folder, that of the model's own target, and the blobs of its cache.
std::vector<fs::path> permitted_folders(const fs::path& model) {
  const fs::path folder = resolve(fs::absolute(model).parent_path());
  const fs::path target = resolve(model);
  std::vector<fs::path> folders = blob_folders(folder, target);
  folders.insert(folders.end(), {folder, target.parent_path()});
  return folders;
}

/// Weights can start with any short signature, so only the long ones of a failed download count.
bool is_failed_download(std::string_view contents) {
  for (const char* start : {"version https://git-lfs", "<!DOCTYPE html", "<!doctype html", "<html>"}) {
    if (contents.starts_with(start)) return true;
  }
  return false;
}

Bytes map_data_file(const fs::path& model, const std::string& location) {
  const runtime::MappedFile file(find_data_file(model, location).string());
  if (is_failed_download(file.text())) {
    throw Error(R"(its data file "{}" holds no weights: {})", location,
                runtime::describe_foreign_file(file.text()).value());
  }
  return {file.data(), file.size(), file.owner()};
}

size_t parse_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  size_t count = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (failure != std::errc() || end != text.data() + text.size()) {
    throw Error(R"(the {} of its external data is "{}", not a count of bytes)", entry.key(), text);
  }
  return count;
}

}  // namespace

fs::path find_data_file(const fs::path& model, const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos)
    throw Error("the location of its external data is not the name of a file");
  const auto refusal = [&] {
    return Error(R"(its data file "{}" lies outside the model's folder)", location);
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") throw refusal();
  fs::path file = resolve(model.parent_path() / relative);
  if (std::ranges::none_of(permitted_folders(model), std::bind_front(is_inside, file))) throw refusal();
  return file;
}

Source file_source(const std::string& path, std::shared_ptr<const void> owner) {
  const auto files = std::make_shared<std::map<std::string, Bytes>>();
  return {std::move(owner), [path, files](const std::string& location) {
            if (!files->contains(location)) files->emplace(location, map_data_file(path, location));
            return files->at(location);
          }};
}

Bytes external_bytes(const onnx::TensorProto& proto, const Source& source, size_t expected) {
  std::string location;
  size_t offset = 0;
  size_t length = expected;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_count(entry);
    if (entry.key() == "length") length = parse_count(entry);
  }
  if (length == 0) length = expected;  // Some exporters write 0 for a length that they did not work out.
  if (!source.open_external) {
    throw Error(R"(its data is in the file "{}", so the model must be given by its path)", location);
  }
  const Bytes file = source.open_external(location);
  if (offset > file.size || length > file.size - offset) {
    throw Error(R"(its data file "{}" is cut short: it has {} bytes, but {} are needed from offset {})",
                location, file.size, length, offset);
  }
  return {static_cast<const std::byte*>(file.data) + offset, length, file.owner};
}

}  // namespace ingot::frontend
