#include "tools/npz.h"

#include <minizip/unzip.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "runtime/io/mapped_file.h"
#include "runtime/io/npy.h"

namespace ingot::tools {
namespace {

std::string name_of_entry(unzFile archive) {
  unz_file_info64 entry;
  std::string name(UINT16_MAX, '\0');
  if (unzGetCurrentFileInfo64(archive, &entry, name.data(), name.size(), nullptr, 0, nullptr, 0) != UNZ_OK)
    throw Error("its directory is damaged");
  name.resize(entry.size_filename);
  return name;
}

/// Memory grows only with the bytes that are really there, whatever size the entry claims.
std::string contents_of_entry(unzFile archive) {
  if (unzOpenCurrentFile(archive) != UNZ_OK)
    throw Error("it is damaged, or compressed in a way that NumPy never does");
  std::string contents;
  std::string piece(1 << 16, '\0');
  int count = 0;
  while ((count = unzReadCurrentFile(archive, piece.data(), piece.size())) > 0)
    contents.append(piece, 0, count);
  if (unzCloseCurrentFile(archive) != UNZ_OK || count < 0) throw Error("it is damaged");
  return contents;
}

}  // namespace

vm::Inputs read_npz(const std::string& path) {
  const runtime::MappedFile file(path);
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive) {
    throw Error("\"{}\" is not a NumPy .npz archive{}", path,
                runtime::is_npy(file.text()) ? ": it is one array, with no name" : "");
  }
  vm::Inputs arrays;
  for (int found = unzGoToFirstFile(archive.get()); found != UNZ_END_OF_LIST_OF_FILE;
       found = unzGoToNextFile(archive.get())) {
    std::string name;
    try {
      if (found != UNZ_OK) throw Error("its directory is damaged");
      name = name_of_entry(archive.get());
      const Tensor array = runtime::parse_npy(contents_of_entry(archive.get()));
      if (name.ends_with(".npy")) name.resize(name.size() - 4);
      if (!arrays.emplace(name, array).second) throw Error("it is there twice");
    } catch (const Error& error) {
      throw Error("cannot read {}\"{}\": {}", name.empty() ? "" : fmt::format("\"{}\" in ", name), path,
                  error.what());
    }
  }
  return arrays;
}

std::vector<std::string> find_npz_files(const std::string& directory) {
  std::error_code failure;
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory, failure)) {
    // macOS leaves a hidden file of the same name beside each that it copies.
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == ".npz" && !is_hidden) paths.push_back(entry.path());
  }
  if (failure) throw Error("cannot read the folder \"{}\": {}", directory, failure.message());
  if (paths.empty())
    throw Error("\"{}\" holds no .npz file; numpy.savez writes one, with an array for each input", directory);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace ingot::tools
