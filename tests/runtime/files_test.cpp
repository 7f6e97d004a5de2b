// Reading and writing files, .npy among them.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <random>

#include "runtime/core/shape.h"
#include "runtime/io/foreign_file.h"
#include "runtime/io/input_file.h"
#include "runtime/io/npy.h"
#include "runtime/platform/memory.h"
#include "tests/runtime/support.h"

namespace ingot::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::ExitedWithCode;
using ::testing::HasSubstr;
using ::testing::KilledBySignal;
using ::testing::Optional;
using namespace std::string_literals;

TEST(MappedFile, IsFollowedByZeros) {
  const TemporaryFolder folder;
  for (const size_t bytes : {0, 5, 4096}) {
    const MappedFile file(folder.write("file", std::string(bytes, 'x')));
    EXPECT_EQ(file.text(), std::string(bytes, 'x'));
    EXPECT_EQ(file.data()[bytes + kAlignment - 1], std::byte{0});
  }
}

TEST(InputFile, SaysIfItIsCutShort) {
  const TemporaryFolder folder;
  const InputFile file(folder.write("file", "abcdef"));
  std::string part(3, ' ');
  file.read(2, std::as_writable_bytes(std::span(part)));
  EXPECT_EQ(part, "cde");
  std::filesystem::resize_file(folder / "file", 4);
  EXPECT_ERROR(file.read(2, std::as_writable_bytes(std::span(part))), "cut short while it was being read");
}

TEST(MappedFile, NamesTheCause) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_ERROR(contents_of(folder / "absent"), "absent\": No such file");
  EXPECT_ERROR(contents_of(folder.path()), "it is a directory");
  EXPECT_ERROR(contents_of(folder / "pipe"), "it is not a regular file");
}

TEST(AtomicFile, ReplacesOnlyOnCommit) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  const MappedFile before(path);
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_EQ(folder.count_entries(), 1);

  write_file(path, "new");
  EXPECT_EQ(contents_of(path), "new");
  EXPECT_EQ(before.text(), "old");
}

TEST(AtomicFile, WritesThroughLinks) {
  const TemporaryFolder folder;
  std::filesystem::create_symlink("a link", folder / "first");
  std::filesystem::create_symlink(folder / "file", folder / "a link");
  for (const char* contents : {"made", "replaced"}) {
    write_file(folder / "first", contents);
    EXPECT_EQ(contents_of(folder / "file"), contents);
  }
  EXPECT_EQ(folder.count_entries(), 3);
}

TEST(AtomicFile, KeepsPermissions) {
  const TemporaryFolder folder;
  const std::string path = folder.write("file", "old");
  for (const auto permissions : {std::filesystem::perms{0600}, std::filesystem::perms{0777}}) {
    std::filesystem::permissions(path, permissions);
    write_file(path, "new");
    EXPECT_EQ(std::filesystem::status(path).permissions(), permissions);
  }
}

// As /dev/stdout is when the output goes to a file, which may have been deleted.
TEST(AtomicFile, AddsToWhatADescriptorHasWritten) {
  const TemporaryFolder folder;
  const FileDescriptor log(open((folder / "log").c_str(), O_WRONLY | O_CREAT, 0600));
  const std::string descriptor = fmt::format("/dev/fd/{}", log.number());
  std::filesystem::create_symlink(descriptor, folder / "stdout");
  ASSERT_EQ(write(log.number(), "a", 1), 1);
  write_file(folder / "stdout", "b");
  std::filesystem::remove(folder / "log");
  write_file(folder / "stdout", "c");
  ASSERT_EQ(write(log.number(), "d", 1), 1);
  EXPECT_EQ(contents_of(descriptor), "abcd");
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "stdout"));
}

TEST(AtomicFile, NamesTheCause) {
  const TemporaryFolder folder;
  std::filesystem::create_symlink("circle", folder / "circle");
  EXPECT_ERROR(write_file(folder / "absent/file", ""), "absent/file\": No such file");
  EXPECT_ERROR(write_file(folder.path(), ""), "Is a directory");
  EXPECT_ERROR(write_file(folder / "circle", ""), "Too many levels of symbolic links");
  EXPECT_ERROR(write_file("/dev/full", "x"), "No space left on device");
  EXPECT_ERROR(AtomicFile(""), "No such file");
}

/// Makes a system call of this process fail for good, where its third argument has all of `flags`.
void refuse(uint32_t call, uint32_t flags, uint32_t cause) {
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, flags),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | cause),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter{std::size(steps), steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    std::abort();
}

void limit_file_size(sighandler_t on_reaching_it) {
  const rlimit limit{5000, 5000};
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, on_reaching_it);
}

/// Each write is in a child process. The parameter is whether files can be made with no name, as on NFS they
/// cannot.
class TroubledWrite : public ::testing::TestWithParam<bool> {
 protected:
  [[noreturn]] void write_and_exit(void (*make_trouble)()) const {
    if (!GetParam()) refuse(SYS_openat, O_TMPFILE, EOPNOTSUPP);
    make_trouble();
    try {
      write_file(path, fresh);
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
      _exit(1);
    }
    _exit(0);
  }

  const TemporaryFolder folder;
  const std::string path = folder.write("a filé", "old");
  const std::string fresh = std::string(10'000, 'x');
};

TEST_P(TroubledWrite, AFullDiskLeavesOnlyTheOldFile) {
  EXPECT_EXIT(write_and_exit([] { limit_file_size(SIG_IGN); }), ExitedWithCode(1), "File too large");
  // Some file systems find out only when the bytes leave the cache.
  EXPECT_EXIT(write_and_exit([] { refuse(SYS_fsync, 0, ENOSPC); }), ExitedWithCode(1), "No space left");
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_EQ(folder.count_entries(), 1);
}

TEST_P(TroubledWrite, AKillHalfwayLeavesTheOldFile) {
  EXPECT_EXIT(write_and_exit([] { limit_file_size([](int) { raise(SIGKILL); }); }), KilledBySignal(SIGKILL),
              "");
  EXPECT_EQ(contents_of(path), "old");
  const bool has_no_name =
      GetParam() && FileDescriptor(open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0)).is_open();
  EXPECT_EQ(folder.count_entries(), has_no_name ? 1 : 2);

  EXPECT_EXIT(write_and_exit([] {}), ExitedWithCode(0), "");
  EXPECT_TRUE(contents_of(path) == fresh);
}

INSTANTIATE_TEST_SUITE_P(AtomicFile, TroubledWrite, ::testing::Bool());

TEST(ForeignFile, IsNamedByItsStart) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"\xef\xbb\xbf\r\n<!DOCTYPE html>", "HTML page"},
      {"<\n   ir_version: 8,", "ONNX's text syntax"},
      {"PK\3\4", "PyTorch checkpoint"},
      {"PK\3\4" + std::string(22, 0) + "\5\0\0\0x.npy and more"s, ".npz archive"},
      {"\x80\2}q", "pickle"},
      // Its length starts as a pickle does.
      {"\x80\2\0\0\0\0\0\0{\"w\":"s, "safetensors"},
      {"\x89INGOT\n", "transfer as text"},
      {"\x14\0\0\0ORTM"s, ".ort format"},
      {"\x1c\0\0\0TFL3"s, "TensorFlow Lite"}};
  for (const auto& [contents, kind] : cases)
    EXPECT_THAT(describe_foreign_file(contents), Optional(HasSubstr(kind)));
  for (const char* contents : {"<", "< 3", "\x80", " ", "\x08\x07", "func f() {}"})
    EXPECT_EQ(describe_foreign_file(contents), std::nullopt) << contents;
}

std::string npy(const std::string& header, const std::string& data = "", char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::vector<int64_t> integers_of(const Tensor& tensor) {
  std::vector<int64_t> values(tensor.size());
  for (size_t position = 0; position < values.size(); ++position)
    values[position] = tensor.integer_at(position);
  return values;
}

TEST(Npy, ReadsEveryVersionAndOrder) {
  for (const char version : {1, 2, 3}) {
    const Tensor tensor = parse_npy(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n",
                                        "\0\1\0\4\0\2\0\5\0\3\1\6"s, version));
    EXPECT_EQ(tensor.type_name(), "i16[2, 3]");
    EXPECT_THAT(integers_of(tensor), ElementsAre(1, 2, 3, 4, 5, 262));
  }
  const Tensor flags = parse_npy(npy(R"({"shape":(2L,),"fortran_order":False,"descr":"|b1"})", "\0\7"s));
  EXPECT_EQ(std::memcmp(flags.data(), "\0\1", 2), 0);
}

TEST(Npy, RoundTrips) {
  const TemporaryFolder folder;
  std::mt19937 generator;
  for (int number = 0; number <= static_cast<int>(DType::F64); ++number) {
    for (const std::vector<int64_t>& shape :
         {std::vector<int64_t>{}, {5}, {2, 0}, {2, 3, 4}, std::vector<int64_t>(kLargestRank, 1)}) {
      const Tensor tensor = Tensor::empty(static_cast<DType>(number), shape);
      std::generate_n(static_cast<uint8_t*>(tensor.data()), tensor.bytes(),
                      [&] { return generator() % (tensor.dtype() == DType::Bool ? 2 : 256); });
      write_npy(folder / "a.npy", tensor);
      const Tensor again = read_npy(folder / "a.npy");
      ASSERT_EQ(again.type_name(), tensor.type_name());
      EXPECT_EQ(std::memcmp(again.data(), tensor.data(), tensor.bytes()), 0);
      EXPECT_EQ((contents_of(folder / "a.npy").size() - tensor.bytes()) % 64, 0);
    }
  }
  EXPECT_ERROR(write_npy(folder / "a.npy", Tensor::zeros(DType::I4, {1})), "NumPy has no type for i4");
  const Tensor deep = Tensor::zeros(DType::U8, std::vector<int64_t>(kLargestRank + 1, 1));
  EXPECT_ERROR(write_npy(folder / "a.npy", deep), "more than 32 axes");
}

TEST(Npy, RejectsBadFiles) {
  const auto with = [](const std::string& type, const std::string& shape) {
    return npy("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}");
  };
  std::string too_many_axes;
  for (size_t axis = 0; axis <= kLargestRank; ++axis) too_many_axes += "1,";
  const std::pair<std::string, std::string> cases[] = {
      {"1, 2, 3", "not a .npy file"},
      {"version https://git-lfs", "not a .npy file: it is a Git LFS pointer"},
      {npy("{}", "", 4), "version 4"},
      {npy("{}"), "header is malformed"},
      {with("'<f4'", "(two,)"), "header is malformed"},
      {with("'<f4'", "(2 3)"), "header is malformed: expected )"},
      {with("'<f4'", "(9223372036854775808,)"), "a size of under 64 bits"},
      {with("'<f4'", "(4294967296, 4294967296)"), "too large"},
      {with("'<f4'", "(0, 4294967296, 4294967296)"), "too large"},
      // The header's length takes in the first element.
      {with("'|u1'", "(1,)}\n\7") + "\7", "it goes on past its }"},
      {with("'<f4'", "(" + too_many_axes + ")"), "more than 32 axes"},
      {with("'\x1b[2J'", "()"), "dtype '?[2J' is not supported"},
      {with("'|O'", "()"), "dtype '|O' is not supported"},
      {with("''", "()"), "dtype '' is not supported"},
      {with("[('a', '<f4')]", "()"), "records are not supported"},
      {with("'<f4'", "(-1,)"), "negative dimension"},
      {with("'<f4'", "(1000000000000,)"),
       "cut short: f32[1000000000000] takes 4000000000000 bytes, and it has 0"}};
  for (const auto& entry : cases) EXPECT_ERROR(parse_npy(entry.first), entry.second);

  const std::string whole = with("'|u1'", "(1,)") + "x";
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_THROW(parse_npy(whole.substr(0, length)), Error);
}

}  // namespace
}  // namespace ingot::runtime
