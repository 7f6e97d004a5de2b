#include "tir/database/database.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <thread>

#include "tests/tune/support.h"
#include "tir/database/summary.h"
#include "tir/text/parser.h"

namespace ingot::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using tir::Record;
using Stage = Record::Stage;

const tir::Machine kMachine{"znver3", 2};

Record record_of(std::string trace, Stage stage, double gain, int64_t time = 0, std::string sizes = "") {
  return {.kernel = "k",
          .name = "conv",
          .machine = kMachine,
          .knobs = {{"product.rows", 4}},
          .usual = {{"product.rows", 6}},
          .program = "p",
          .trace = std::move(trace),
          .stage = stage,
          .time = time,
          .timings = {{std::move(sizes), 1, gain}},
          .features = {1.5, 2}};
}

std::string line_of(const std::string& trace) { return to_line(record_of(trace, Stage::Trial, 1)); }

/// The traces of the records in a file with this text, and then the warnings.
std::vector<std::string> read(const std::string& text) {
  const ScratchFile file(text);
  std::vector<std::string> warnings;
  std::vector<std::string> found;
  for (const Record& record :
       tir::read_database(file.path, [&](const std::string& why) { warnings.push_back(why); }))
    found.push_back(record.trace);
  found.insert(found.end(), warnings.begin(), warnings.end());
  return found;
}

/// It must be the same in every order of the lines.
std::string winner_of(std::vector<Record> records) {
  const auto winner = [&] {
    const auto winners = tir::find_winners(records, kMachine);
    return winners.empty() ? "none" : winners.at("k").trace;
  };
  const std::string first = winner();
  std::ranges::sort(records, {}, tir::to_line);
  do {
    EXPECT_EQ(winner(), first);
  } while (std::ranges::next_permutation(records, {}, tir::to_line).found);
  return first;
}

TEST(Knobs, TakeTheNearestOptionAndNoteWhatIsTurned) {
  tir::Knobs knobs({{"rows", 7}, {"rows.2", 1}, {"unknown", 3}});
  EXPECT_EQ(knobs.choose("rows", 3, {8, 2, 4}), 8);
  EXPECT_EQ(knobs.choose("rows", 1, {1, 2}), 1);
  EXPECT_TRUE(knobs.toggle("prefetch", true));
  EXPECT_THAT(knobs.asked()[0].options, ElementsAre(2, 3, 4, 8));
  EXPECT_EQ(knobs.turned(), (tir::Settings{{"rows", 8}}));
}

TEST(Database, HashesAKernelByItsTextAlone) {
  const auto hash = [](const std::string& name, int extent) {
    return tir::hash_of(tir::parse_function(copy_program(name, extent)));
  };
  EXPECT_EQ(hash("first", 8), hash("second", 8));
  EXPECT_NE(hash("first", 8), hash("first", 9));
  // A change of this value orphans every database there is.
  EXPECT_EQ(hash("first", 8), "d1427976be9a4da4");
}

TEST(Database, KeepsEveryFieldOfARecord) {
  Record record =
      record_of("i0, i1 = split(i, 8)\nannotate(i0, \"peel\", \"true\")\n", Stage::Model, 1.25, 7, "n=3");
  record.failure = "it crashed";
  const std::string line = to_line(record);
  EXPECT_EQ(line.find('\n'), std::string::npos);
  const Record same = tir::parse_record(line).value();
  EXPECT_EQ(to_line(same), line);
  EXPECT_EQ(same.trace, record.trace);
  EXPECT_EQ(same.machine, kMachine);
  EXPECT_EQ(same.knobs, record.knobs);
  EXPECT_EQ(same.timings[0].default_ms, 1.25);
}

TEST(Database, ReadsPastWhatEditorsAndCrashesLeave) {
  const std::string a = line_of("a");
  const std::string b = line_of("b");
  const std::string mark = "\xef\xbb\xbf";
  EXPECT_THAT(read(""), IsEmpty());
  EXPECT_THAT(read(mark + a + "\r\n\r\n  \n" + mark + b + "\r\n"), ElementsAre("a", "b"));
  EXPECT_THAT(read(a + b), ElementsAre("a", "b"));
  for (size_t length = 1; length < b.size(); length += 7) {
    SCOPED_TRACE(length);
    EXPECT_THAT(read(a + "\n" + b.substr(0, length)), ElementsAre("a"));
    EXPECT_THAT(read(b.substr(0, length) + a + "\n"), ElementsAre("a", HasSubstr("torn")));
  }
  EXPECT_THAT(read(a + "\n{\"version\":2}\n"), ElementsAre("a", HasSubstr("format version 2")));
  EXPECT_THAT(read(to_line(record_of("a", Stage::Repeat, -1)) + "\n"), ElementsAre(HasSubstr("damaged")));
  EXPECT_THAT([] { read("{\"name\": \"notes\"}\n"); },
              testing::ThrowsMessage<Error>(HasSubstr("not a tuning database")));
}

TEST(Database, SkipsARecordWithAFieldThatNoTunerWrites) {
  const auto with = [](const std::string& field, const std::string& replacement) {
    std::string line = line_of("a");
    return line.replace(line.find(field), field.size(), replacement) + "\n";
  };
  EXPECT_THAT(read(with("\"threads\":2", "\"threads\"\t: 2.0")), ElementsAre("a"));
  const std::pair<std::string, std::string> cases[] = {
      {"\"threads\":2", "\"threads\":4294967298"},
      {"\"threads\":2", "\"threads\":true"},
      {"\"threads\":2", "\"threads\":-2"},
      {"\"version\":1", "\"version\":1.5"},
      {"\"time\":0", "\"time\":1e300"},
      {"\"product.rows\":4", "\"product.rows\":18446744073709551615"},
      {"[1.5,2.0]", "[1e300]"},
      {"[1.5,2.0]", std::string(100'000, '[') + std::string(100'000, ']')},
      {"\"conv\"", "null"},
  };
  for (const auto& [field, replacement] : cases)
    EXPECT_THAT(read(with(field, replacement)), ElementsAre(HasSubstr("damaged")))
        << replacement.substr(0, 40);
}

TEST(Database, IsToldFromOtherFiles) {
  EXPECT_THAT(read("{\n" + line_of("a")), ElementsAre("a", HasSubstr("torn")));
  const std::pair<std::string, std::string> cases[] = {
      {"{\n  \"name\": \"notes\"\n}\n", "is not a tuning database"},
      {"{\"version\":\"1.0\",\"model\":{}}", "is not a tuning database"},
      {"version https://git-lfs.github.com/spec/v1\n", "is not a tuning database: it is a Git LFS pointer"},
      {"<html>", "is not a tuning database: it is an HTML page"},
  };
  for (const auto& each : cases)
    EXPECT_THAT([&] { read(each.first); }, testing::ThrowsMessage<Error>(HasSubstr(each.second)));
}

TEST(Database, TakesRecordsFromSeveralWritersAfterATornLine) {
  const ScratchFile file(line_of("torn").substr(0, 50));
  std::vector<std::jthread> writers;
  for (const char letter : {'a', 'b', 'c'}) {
    writers.emplace_back([&, letter] {
      const Record record = record_of(std::string(10'000, letter), Stage::Trial, 1);
      for (int i = 0; i < 20; ++i) tir::append_to_database(file.path, {&record, 1});
    });
  }
  writers.clear();
  EXPECT_EQ(tir::read_database(file.path).size(), 60);
}

TEST(Database, FollowsOnlyWhatWonASecondMeasurement) {
  EXPECT_EQ(winner_of({record_of("a", Stage::Trial, 2)}), "none");
  EXPECT_EQ(winner_of({record_of("a", Stage::Repeat, 1.005)}), "none");
  EXPECT_EQ(winner_of({record_of("a", Stage::Repeat, 1.2, 1), record_of("b", Stage::Repeat, 1.1, 2),
                       record_of("c", Stage::Trial, 2, 3)}),
            "a");
  // The model overrules what came before it, and not what comes after.
  std::vector records{record_of("a", Stage::Repeat, 1.1, 1), record_of("b", Stage::Repeat, 1.2, 2),
                      record_of("b", Stage::Model, 0.9, 3)};
  EXPECT_EQ(winner_of(records), "none");
  records.push_back(record_of("c", Stage::Repeat, 1.05, 4));
  EXPECT_EQ(winner_of(records), "c");
  EXPECT_EQ(
      winner_of({record_of("a", Stage::Repeat, 2, 1, "n=1"), record_of("b", Stage::Repeat, 1.1, 2, "n=64")}),
      "b");

  Record uneven = record_of("a", Stage::Repeat, 2, 1, "n=1");
  uneven.timings.push_back({"n=64", 1, 0.9});
  EXPECT_EQ(winner_of({uneven}), "none");
  Record foreign = record_of("a", Stage::Repeat, 2);
  foreign.machine.threads = 1;
  EXPECT_EQ(winner_of({foreign}), "none");
}

TEST(Database, IsSummarisedByKernel) {
  std::vector records{record_of("a", Stage::Trial, 1.3), record_of("b", Stage::Trial, 1),
                      record_of("a", Stage::Repeat, 1.25)};
  records[1].failure = "it crashed";
  const std::string text = to_string(tir::summarize(records), 120);
  EXPECT_THAT(text, HasSubstr("znver3 on 2 threads: 1 of 1 kernels"));
  EXPECT_THAT(text, testing::ContainsRegex("conv +k +2 +1 +1.2500 +1.25x +product.rows=4"));
}

}  // namespace
}  // namespace ingot::test
