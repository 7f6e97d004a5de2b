#include <sys/resource.h>

#include <csignal>
#include <cstring>
#include <ranges>

#include "runtime/core/text.h"
#include "runtime/platform/memory.h"
#include "tests/vm/support.h"
#include "vm/artifact/checksum.h"
#include "vm/artifact/container.h"
#include "vm/artifact/encoding.h"
#include "vm/bytecode/disassembler.h"

namespace ingot::vm {
namespace {

using namespace std::string_literals;

constexpr std::string_view kSectionNames[] = {"target", "functions", "kernels",
                                              "code",   "constants", "weights"};

Bytes bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

class Artifact : public ::testing::Test {
 protected:
  std::string save(const Program& program) const {
    Executable(program).save(path);
    return contents_of(path);
  }

  void save(const std::vector<SectionSource>& sections) const {
    runtime::AtomicFile file(path);
    write_container([&](Bytes part) { file.write(part); }, sections);
    file.commit();
  }

  /// Small enough to damage in every way.
  static Program small_program() {
    Program program = two_layers();
    program.machine_code = "code";
    return program;
  }

  const TemporaryFolder folder;
  const std::string path = folder / "model.ingot";
};

TEST_F(Artifact, RoundTripsToTheSameBytes) {
  Program program = two_layers();
  program.messages = {"a message"};
  const std::string bytes = save(program);
  for (const Executable& loaded : {load(path), load_from_memory(bytes_of(std::string(bytes)))}) {
    EXPECT_EQ(disassemble(loaded.program()), disassemble(program));
    EXPECT_EQ(loaded.program().messages, program.messages);
    EXPECT_EQ(loaded.program().call_sites[kBiasTanh].nodes.at(1).op_type, "Tanh");
    EXPECT_EQ(loaded.program().call_sites[kFail].failures, program.call_sites[kFail].failures);
    EXPECT_TRUE(save(loaded.program()) == bytes);
    const Tensor x = random_floats({3, 5});
    expect_two_layers(program, x, VirtualMachine(loaded).run({{"x", x}})[0]);
  }
}

TEST_F(Artifact, MapsLargeWeightsInPlaceOnAHugePage) {
  Program program = small_program();
  const Tensor pattern = random_floats({1009});
  for (const int64_t rows : {520, 1, 3900}) {
    const Tensor& weight = program.constants.emplace_back(Tensor::empty(DType::F32, {rows, pattern.size()}));
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(&weight.values<float>()[row * pattern.size()], pattern.data(), pattern.bytes());
    }
  }
  std::string bytes = save(program);

  const runtime::MappedFile file(path);
  const Executable loaded = load_from_memory(file.bytes(), file.owner());
  EXPECT_EQ(loaded.program().constants[0].data(), file.data() + runtime::kHugePageBytes);
  for (size_t index = 3; index < program.constants.size(); ++index) {
    const Tensor& weight = loaded.program().constants[index];
    EXPECT_EQ(std::memcmp(weight.data(), program.constants[index].data(), weight.bytes()), 0);
  }

  for (size_t position = runtime::kHugePageBytes; position < bytes.size(); position += bytes.size() / 5) {
    bytes[position] ^= 1;
    EXPECT_ERROR(load_from_memory(bytes_of(bytes)), "the checksum of section \"weights\" is wrong");
    bytes[position] ^= 1;
  }
}

TEST_F(Artifact, ReplacingTheFileLeavesALoadedOneAlone) {
  // Its weights lie past the end of the file that replaces it.
  const Program program = two_layers(9000);
  save(program);
  const Executable loaded = load(path);
  VirtualMachine machine(loaded);
  save(small_program());
  const Tensor x = random_floats({1, 9000});
  expect_two_layers(program, x, machine.run({{"x", x}})[0]);
  expect_two_layers(program, x, VirtualMachine(loaded).run({{"x", x}})[0]);
}

TEST_F(Artifact, AKillWhileSavingLeavesTheOldOne) {
  const std::string old = save(small_program());
  const auto save_until_killed = [&] {
    const rlimit limit{20'000, 20'000};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, [](int) { raise(SIGKILL); });
    save(two_layers(9000));
  };
  EXPECT_EXIT(save_until_killed(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(load(path).to_bytes() == old);
}

TEST_F(Artifact, NamesOtherKindsOfFile) {
  EXPECT_ERROR(load(folder.write("a", "version https://git-lfs")),
               "not an Ingot artifact: it is a Git LFS pointer");
  EXPECT_ERROR(load(folder.write("a", "\x08\x07")), "it looks like an ONNX model");
  EXPECT_ERROR(load(folder.write("a", "")), "it is empty");
}

TEST_F(Artifact, SkipsAnUnknownSectionButRefusesARepeatedOne) {
  const std::string bytes = save(small_program());
  const Container container(bytes_of(bytes));
  std::vector<SectionSource> sections;
  sections.emplace_back("future").add(bytes_of(bytes));
  for (const auto name : kSectionNames) sections.emplace_back(name).add(container.section(name));
  save(sections);
  EXPECT_TRUE(load(path).to_bytes() == bytes);

  sections.emplace_back("code");
  save(sections);
  EXPECT_ERROR(load(path), "it has section \"code\" twice");
}

TEST_F(Artifact, NoticesDamageToAnyByte) {
  const std::string bytes = save(small_program());
  for (size_t position = 0; position < bytes.size(); ++position) {
    std::string damaged = bytes;
    damaged[position] ^= static_cast<char>(1 << position % 8);
    const char* cause = position < 8 ? "not an Ingot artifact" : position < 12 ? "format version" : "damaged";
    EXPECT_ERROR(load_from_memory(bytes_of(damaged)), cause);
    EXPECT_ERROR(load_from_memory(bytes_of(bytes).first(position)), position < 8 ? cause : "damaged");
  }
  EXPECT_ERROR(load(folder.write("long", bytes + "x")),
               fmt::format("long\": the artifact is damaged: it has {} bytes, and should have {}",
                           bytes.size() + 1, bytes.size()));
}

// A faulty writer gives wrong records under right checksums.
TEST_F(Artifact, SurvivesWrongRecords) {
  const std::string bytes = save(small_program());
  const Container container(bytes_of(bytes));
  int refused = 0;
  for (const std::string_view victim : {"target", "functions", "constants"}) {
    const Bytes original = container.section(victim);
    for (size_t position = 0; position < original.size(); ++position) {
      std::vector<std::byte> changed(original.begin(), original.end());
      changed[position] ^= std::byte{0xc1};
      std::vector<SectionSource> sections;
      for (const auto name : kSectionNames)
        sections.emplace_back(name).add(name == victim ? changed : container.section(name));
      save(sections);
      try {
        EXPECT_FALSE(disassemble(load(path).program()).empty());
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), ::testing::ContainsRegex("the artifact is malformed|invalid program"));
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 300);
  save(std::vector<SectionSource>{});
  EXPECT_ERROR(load(path), "it has no section \"target\"");
}

// If this fails, a stored struct has changed and the format needs a new version.
TEST(Encoding, IsFixed) {
  EXPECT_EQ(encode(Instruction(op::Output{1, {{2}}, {3}})),
            "\x0b"
            "\1\0\0\0"
            "\1\0\0\0\0\0\0\0"
            "\2\0\0\0"
            "\3\0\0\0"s);
  EXPECT_EQ(encode(Dimension("n"), DType::F32),
            "\1"
            "\1\0\0\0\0\0\0\0n"
            "\x0b"s);
  // What the files of tests/compatibility do not hold.
  EXPECT_EQ(encode(Instruction(op::WriteInteger{{1}, {2}, DType::I16, {3}})),
            "\x0f\1\0\0\0\2\0\0\0\2\3\0\0\0"s);
  EXPECT_EQ(encode(Instruction(op::Observe{1, {2}, DType::I16, {3}, {}})),
            "\x14\1\0\0\0\2\0\0\0\2\3\0\0\0"s + std::string(8, 0));
  const auto dtypes =
      runtime::join(std::views::iota(0, 23), " ", [](int n) { return name_of(static_cast<DType>(n)); });
  EXPECT_EQ(dtypes,
            "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 i4 u4 i2 u2 f8e4m3fn f8e4m3fnuz f8e5m2 "
            "f8e5m2fnuz f8e8m0 f4e2m1");
  const Program program = two_layers();
  EXPECT_EQ(hash_chunk(bytes_of(encode(program.functions, program.kernels, program.call_sites))),
            10092197067392228673U);
}

}  // namespace
}  // namespace ingot::vm
