#include <doctest/doctest.h>

#include "tests/fixtures.hpp"
#include "tune/execution/script/command_template.hpp"
#include "tune/execution/script/result_scanner.hpp"

using namespace tune;

namespace {

Json scan(std::string_view line, const std::string& metric = "loss",
          const std::optional<std::string>& pattern = std::nullopt) {
  const ScannedLine scanned = ResultScanner(metric, pattern, std::nullopt).scan(line);
  return scanned.has_metric() && !scanned.is_spaced ? scanned.metrics : Json();
}

using Words = std::vector<std::string>;

Words fill(Words words, const Json& values, std::set<std::string> drawn = {}) {
  ScriptSpec script{.words = std::move(words), .drawn = std::move(drawn)};
  for (const auto& leaf : leaves(values)) script.names.insert(leaf.first);
  return fill_in(script, values);
}

}  // namespace

TEST_CASE("a number is read however it is spelt") {
  for (const auto& spelling :
       std::vector<std::pair<std::string, Json>>{{"3", 3},
                                                 {"+3.", 3},
                                                 {"-.5", -0.5},
                                                 {"007", 7},
                                                 {"1e-3", 1e-3},
                                                 {"1E+3", 1e3},
                                                 {"2.5D-01", 0.25},
                                                 {"0x1p-2", 0.25},
                                                 {"1,234.5", 1234.5},
                                                 {"1,234,567", 1234567},
                                                 {"1_000", 1000},
                                                 {"0,125", 0.125},
                                                 {"12,5", 12.5},
                                                 {"\u22122", -2},
                                                 {"nan", "NaN"},
                                                 {"-nan(ind)", "NaN"},
                                                 {"-inf", "-Infinity"},
                                                 {"Infinity", "Infinity"},
                                                 {"1e999", "Infinity"},
                                                 {"tensor(0.5, grad_fn=<Mean>)", 0.5},
                                                 {"np.float32(0.5)", 0.5},
                                                 {"[0.5]", 0.5},
                                                 {"'0.5'", 0.5},
                                                 {"93.5%", 93.5},
                                                 {"0.5.", 0.5},
                                                 {"0.5,3", 0.5},
                                                 {"2, 3", 2},
                                                 {"2,3.5", 2},
                                                 {"1,2,3", 1},
                                                 {" np.float64(0.5)}", 0.5},
                                                 {"1,epoch=200", 1}}) {
    INFO(spelling.first);
    CHECK(scan("loss=" + spelling.first).at("loss") == spelling.second);
  }
}

TEST_CASE("a line is a result if it holds the metric, and brings its other numbers along") {
  const Json both{{"loss", 0.5}, {"epoch", 2}};
  for (const char* line :
       {"epoch=2 loss=0.5", "12:30:01 INFO: epoch: 2, loss : 0.5", R"({"loss": 0.5, "epoch": 2})",
        R"(log: {"loss": "0.5", "epoch": 2})", "{'loss': 0.5, 'epoch': 2}",
        "\x1B[32mloss\x1B[0m=\x1B[1m0.5\x1B[0m|epoch=2", "\xFF\xFE [epoch=2] - loss:0.5 \xC3"}) {
    INFO(line);
    CHECK(scan(line) == both);
  }
  CHECK(scan(R"({"loss": NaN, "note": "NaN \" Infinity", "low": -Infinity})") ==
        Json{{"loss", "NaN"}, {"note", "NaN \" Infinity"}, {"low", "-Infinity"}});
  CHECK(scan(R"({"eval": {"loss": 1}})", "eval/loss") == Json{{"eval", {{"loss", 1}}}});
  CHECK(scan("val_loss=1 loss=2").at("loss") == 2);
  CHECK(scan("[Info] Iteration:1, valid_1 l2 : 0.25", "valid_1 l2") ==
        Json{{"Iteration", 1}, {"valid_1 l2", 0.25}});
}

TEST_CASE("a line that only looks like a result is none") {
  for (const char* line :
       {"", "val_loss=1", "val-loss: 1", "train/loss=1", "loss_scale=2", "loss: information",
        "loss=", "loss 1", R"({"loss": "mse"})", R"({"train": {"loss": 1}})"}) {
    INFO(line);
    CHECK(scan(line).is_null());
  }
}

TEST_CASE("a pattern's groups are the metrics") {
  CHECK(scan("after 3 rounds 0.5 wrong", "loss", R"(([\d.]+) wrong)") == Json{{"loss", 0.5}});
  CHECK(scan("after 3 rounds 0.5 wrong", "loss", R"((?P<round>\d+) rounds (\S+))") ==
        Json{{"loss", 0.5}, {"round", 3}});
  CHECK(scan("after 3 rounds 0.5 wrong", "loss", R"((after) (?<round>\d+) rounds (?<loss>\S+))") ==
        Json{{"loss", 0.5}, {"round", 3}});
  CHECK(scan("loss=1", "loss", R"(error (\S+))").is_null());
  CHECK(scan(std::string(200'000, 'a') + " 1", "loss", R"(^.* (\d))") == Json{{"loss", 1}});
  CHECK(test::error_of([] { scan("", "loss", "("); }) ==
        doctest::Contains("no regular expression"));
  CHECK(test::error_of([] { scan("", "loss", R"((?<other>\d))"); }) ==
        doctest::Contains("no group for the metric"));
}

TEST_CASE("placeholders become values, and other braces stay") {
  const Json values{{"lr", 1e-5}, {"name", "a b; {lr}"}, {"model", {{"sizes", {1, 2}}}}};
  const Json numbers{{"drawn", 48.0}, {"written", 1.0}, {"whole", 1}, {"tiny", -1e-30}};
  CHECK(fill({"{drawn}", "{written}", "{whole}", "{tiny}"}, numbers, {"drawn"}) ==
        Words{"48", "1.0", "1", "-1e-30"});
  CHECK(fill({"--lr={lr}", "{name}", "{model/sizes}", R"({"lr":{lr}})"}, values) ==
        Words{"--lr=0.00001", "a b; {lr}", "[1,2]", R"({"lr":0.00001})"});
  CHECK(fill({"{{lr}}", "${lr}", "{}", "{print $1}", "{lr"}, values) ==
        Words{"{lr}", "${lr}", "{}", "{print $1}", "{lr"});
  CHECK(fill({"run", "--beta", "{beta}", "-v", "--gamma={gamma}", "{delta}", "end"}, values) ==
        Words{"run", "-v", "end"});
}

TEST_CASE("lists, null and odd names reach their arguments") {
  const Json values{{"layers", {64, 32}},
                    {"none", Json::array()},
                    {"depth", nullptr},
                    {"top k%", 3},
                    {"a...", 1}};
  CHECK(fill({"--layers", "{layers...}", "{layers/1}", "-w={layers...}"}, values) ==
        Words{"--layers", "64", "32", "32", "-w=64", "-w=32"});
  CHECK(fill({"--none", "{none...}", "--depth", "{depth?}", "-d", "{depth...}", "{depth}"},
             values) == Words{"--none", "null"});
  CHECK(fill({"{top k%}", "{top k%?}", "{{top k%}}", "{a...}"}, values) ==
        Words{"3", "3", "{top k%}", "1"});
  CHECK(test::error_of([&] { fill({"{top k%},{beta}"}, values); }) ==
        doctest::Contains("would lose {top k%}"));
}

TEST_CASE("a number's unit and comma are noted") {
  const auto unit = [](std::string_view text) {
    return leading_number(text).value().unit.value_or("none");
  };
  for (const auto& spelling :
       std::vector<std::pair<std::string, std::string>>{{"950ms", "ms"},
                                                        {"950 ms, x=1", "ms"},
                                                        {"1.2M", "M"},
                                                        {"85%", "%"},
                                                        {"3it/s", "it/s"},
                                                        {"nan", "none"},
                                                        {"0.5 acc=1", ""},
                                                        {"0.5 s=1", ""},
                                                        {"0.5 done", ""},
                                                        {"1e-3", ""},
                                                        {"95/100", ""}}) {
    INFO(spelling.first);
    CHECK(unit(spelling.first) == spelling.second);
  }
  CHECK(leading_number("1,234").value().comma == "thousands");
  CHECK(leading_number("0,987").value().comma == "decimal");
  CHECK_FALSE(leading_number("2, 3").value().comma);
  CHECK_FALSE(leading_number("0.5 n=1,000").value().comma);
}
