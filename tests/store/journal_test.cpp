#include "tune/store/journal.hpp"

#include <algorithm>
#include <vector>

#include "tests/fixtures.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/store/journal_line.hpp"

using namespace tune;
using doctest::Contains;

namespace {

std::vector<Fact> every_kind_of_fact() {
  const TrialId trial{0};
  return {
      TrialCreated{.trial = trial, .config = Config({{"lr", 0.1}, {"name", "a\nb"}})},
      TrialStarted{.trial = trial,
                   .attempt = 1,
                   .checkpoint = CheckpointId{2},
                   .donor = TrialId{1},
                   .pid = 3,
                   .gpus = "0,1"},
      ResultReported{
          .trial = trial,
          .result = {.iteration = 1, .time_total_s = 1e-6, .metrics = {{"loss", "NaN"}}}},
      CheckpointCommitted{.trial = trial, .checkpoint = {4}},
      CheckpointDropped{.trial = trial, .checkpoint = {4}},
      TrialPaused{trial},
      TrialExploited{
          .trial = trial, .donor = {1}, .checkpoint = {2}, .config = Config({{"lr", 1}})},
      TrialsWoken{{trial, {1}}},
      AttemptFailed{.trial = trial, .error = "é \"x\"", .decision = RetryDecision::retry_larger},
      NotationSeen{.aspect = NotationSeen::Aspect::comma, .value = "decimal", .line = "x=0,5"},
      WarningRaised{.topic = "leak", .text = "é \"x\""},
      LimitReached{trial},
      TrialEnded{.trial = trial,
                 .reason = EndReason::max_t,
                 .summary = Json{{"test", 1}},
                 .error = "late"},
      ExperimentRecalled{
          .source = "/earlier", .configs = {Config(Json{{"x", 1}}), Config()}, .shortfalls = {0.5}},
      TrialReopened{trial}};
}

std::string text_of(const std::vector<Fact>& facts) {
  std::string text;
  std::int64_t number = 0;
  for (const Fact& fact : facts) encode_line(text, ++number, 0.5, fact);
  return text;
}

class JournalFile {
 public:
  explicit JournalFile(const std::string& bytes) { write_file(path(), bytes); }

  [[nodiscard]] std::filesystem::path path() const { return scratch_ / "journal.jsonl"; }

  [[nodiscard]] std::vector<Fact> facts() const {
    std::vector<Fact> facts;
    read_journal(local_disk(), path(), [&](const Fact& fact, double) { facts.push_back(fact); });
    return facts;
  }

 private:
  test::Scratch scratch_;
};

}  // namespace

TEST_CASE("every kind of fact reads back as it was written") {
  const std::vector<Fact> facts = every_kind_of_fact();
  REQUIRE(facts.size() == std::variant_size_v<Fact::variant>);
  CHECK(text_of(JournalFile(text_of(facts)).facts()) == text_of(facts));
}

TEST_CASE("a journal cut at every byte opens with its whole lines, and takes new facts") {
  const std::string whole = text_of(every_kind_of_fact());
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    const std::string cut = whole.substr(0, size);
    const JournalFile file(cut);
    const JournalEnd end = read_journal(local_disk(), file.path(), [](const Fact&, double) {});
    REQUIRE(end.lines == std::ranges::count(cut, '\n'));

    JournalWriter writer(local_disk(), file.path(), end);
    writer.append(TrialPaused{{7}}, 0.5);
    writer.flush();
    std::vector<Fact> expected = every_kind_of_fact();
    expected.resize(static_cast<std::size_t>(end.lines));
    expected.emplace_back(TrialPaused{{7}});
    REQUIRE(text_of(file.facts()) == text_of(expected));
  }
}

TEST_CASE("a flipped bit in any whole line is reported with that line") {
  const std::string whole = text_of(every_kind_of_fact());
  for (std::size_t at = 0; at + 1 < whole.size(); ++at) {
    std::string bytes = whole;
    bytes[at] = static_cast<char>(static_cast<unsigned>(bytes[at]) ^ (1U << (at % 8)));
    const auto line = 1 + std::ranges::count(whole.substr(0, at), '\n');
    REQUIRE(test::error_of([&] { return JournalFile(bytes).facts(); }) ==
            Contains(("line " + std::to_string(line) + " is damaged").c_str()));
  }
}

TEST_CASE("a line that is missing is reported") {
  const std::string whole = text_of(every_kind_of_fact());
  CHECK(test::error_of([&] { return JournalFile(whole.substr(whole.find('\n') + 1)).facts(); }) ==
        Contains("line 1 is damaged: it was written as line 2"));
}
