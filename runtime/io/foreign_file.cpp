#include "runtime/io/foreign_file.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <utility>

namespace ingot::runtime {
namespace {

using namespace std::string_view_literals;

/// How each kind of file starts.
constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
    {"version https://git-lfs", "it is a Git LFS pointer: fetch it with `git lfs pull`"},
    {"\x89INGOT\r\n", "it is an Ingot artifact"},
    {"\x89INGOT\n", "it is an artifact that a transfer as text has damaged"},
    {"\x89INGOT\r\r", "it is an artifact that a transfer as text has damaged"},
    {"\x93NUMPY", "it is a NumPy .npy array"},
    {"\x1f\x8b", "it is compressed with gzip"},
    {"\x89PNG", "it is a PNG image"},
    {"\xff\xd8\xff", "it is a JPEG image"},
    {"\x89HDF", "it is an HDF5 file, such as a Keras model"},
    {"GGUF", "it is a GGUF model"},
    {"\xff\xfe", "it is UTF-16 text: save it as UTF-8"},
    {"\xfe\xff", "it is UTF-16 text: save it as UTF-8"},
};

bool has_at(std::string_view contents, size_t offset, std::string_view text) {
  return offset <= contents.size() && contents.substr(offset).starts_with(text);
}

std::string_view without_leading(std::string_view characters, std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// Both of these kinds of text start with "<", after any blanks and byte order mark.
std::optional<std::string> describe_markup(std::string_view contents) {
  const std::string_view text = without_leading(" \t\r\n\xef\xbb\xbf", contents);
  if (text.size() < 2 || text[0] != '<') return std::nullopt;
  if (without_leading(" \t\r\n", text.substr(1)).starts_with("ir_version"))
    return "it is in ONNX's text syntax: convert it with onnx.parser.parse_model and onnx.save";
  if (text[1] == '!' || text[1] == '?' || std::isalpha(static_cast<uint8_t>(text[1])) != 0)
    return "it is an HTML page, perhaps saved in place of a download";
  return std::nullopt;
}

/// The name of a zip archive's first member.
std::string_view first_member(std::string_view archive) {
  constexpr size_t kLengthOffset = 26;
  constexpr size_t kNameOffset = 30;
  if (archive.size() < kNameOffset) return "";
  const auto byte_at = [&](size_t offset) { return size_t{static_cast<uint8_t>(archive[offset])}; };
  return archive.substr(kNameOffset, byte_at(kLengthOffset) + 256 * byte_at(kLengthOffset + 1));
}

}  // namespace

std::optional<std::string> describe_foreign_file(std::string_view contents) {
  if (contents.empty()) return "it is empty";
  // A safetensors file starts with a length, whose low bytes can look like any of the short signatures.
  if (has_at(contents, 6, "\0\0{\""sv)) return "it is a safetensors file, which has only weights";
  for (const auto& [signature, description] : kSignatures) {
    if (contents.starts_with(signature)) return std::string(description);
  }
  if (contents.starts_with("PK\x03\x04")) {
    if (first_member(contents).ends_with(".npy"))
      return "it is a NumPy .npz archive: pass it with no name, as --input FILE.npz, or save each array with "
             "numpy.save";
    return "it is a zip archive, such as a PyTorch checkpoint: export that with torch.onnx.export";
  }
  if (contents.size() > 1 && contents[0] == '\x80' && contents[1] >= 2 && contents[1] <= 5)
    return "it is a Python pickle, such as a PyTorch checkpoint: export that with torch.onnx.export";
  if (has_at(contents, 4, "TFL3")) return "it is a TensorFlow Lite model";
  if (has_at(contents, 4, "ORTM"))
    return "it is in ONNX Runtime's own .ort format: use the .onnx file that it was converted from";
  return describe_markup(contents);
}

}  // namespace ingot::runtime
