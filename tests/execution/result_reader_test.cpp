#include "tune/execution/script/result_reader.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "tests/fixtures.hpp"

using namespace tune;

namespace {

using Losses = std::vector<double>;

// The script was started as `train --lr 0.1 --loss 7`. Each result is taken as soon as it is known.
Losses read(std::string_view output, const std::optional<std::string>& counter = std::nullopt) {
  const ScriptSpec script{.metric = "loss", .counter = counter};
  ResultReader reader(script, {"train", "--lr", "0.1", "--loss", "7"}, Json::object());
  Losses losses;
  const auto take_results = [&] {
    while (const auto result = reader.next()) losses.push_back(result->metrics.at("loss"));
  };
  for (std::size_t end = 0; (end = output.find_first_of("\r\n")) != std::string_view::npos;) {
    reader.take({.text = std::string(output.substr(0, end)), .is_redraw = output[end] == '\r'});
    take_results();
    output.remove_prefix(end + 1);
  }
  reader.finish(true);
  take_results();
  return losses;
}

std::string bar(std::string_view name, int percent, std::string_view postfix = "") {
  return fmt::format("\r{}: {:3}%|##  | {}/100 [00:01<00:02, 9.5it/s{}]", name, percent, percent,
                     postfix);
}

}  // namespace

TEST_CASE("only the last redraw of a line is a result") {
  CHECK(read("loss=3\rloss=2\rloss=1\nloss=5\r\nloss=7.5\rdone\n") == Losses{1, 5, 7.5});
  CHECK(read("loss=3\r      \rloss=2\r") == Losses{2});
  CHECK(read("epoch=1 loss=3\repoch=1 loss=2\repoch=2 loss=1\r", "epoch") == Losses{2, 1});
}

TEST_CASE("a tqdm bar gives one result, however it ends") {
  for (const char* end : {"\n", "\r     \r", "\x1B[A\n"}) {
    std::string output;
    for (const int epoch : {1, 2}) {
      const std::string name = fmt::format("epoch {}", epoch);
      output += bar(name, 0, ", loss=9") + bar(name, 40, ", loss=8") + end + "a note\n";
      output += bar(name, 90, fmt::format(", loss={}", epoch)) + end + bar("validating", 0) + end;
    }
    CHECK(read(output) == Losses{1, 2});
  }
}

TEST_CASE("a bar's percentage is no metric, and a line of its own comes before a bar") {
  CHECK(read(bar("loss", 0) + bar("loss", 100) + "\nloss: 4it [00:01, 2it/s]\nloss: 71.5%\n") ==
        Losses{71.5});
  const std::string epoch = bar("train", 0) + bar("train", 100, ", loss=9") + '\n';
  CHECK(read(epoch + "val loss: 2\n" + epoch + "val loss: 1\n") == Losses{2, 1});
}

TEST_CASE("an echo of the settings is no result") {
  for (const char* echo :
       {"Namespace(lr=0.1, loss=3)", "config: seed=1 loss=3", "{'lr': 0.1, 'loss': 3}", "loss: 7",
        "loss: 7\nloss: 7", "+ train loss=3", "Settings(loss=3)"}) {
    INFO(echo);
    CHECK(read(echo + std::string("\nloss=2\nloss=1\n")) == Losses{2, 1});
  }
  CHECK(read("Namespace(loss=3)\n").empty());
}

TEST_CASE("a result that looks like an echo still counts") {
  CHECK(read("params: lr=0.1 loss=2\n") == Losses{2});
  CHECK(read("params: lr=0.1 loss=2\nparams: lr=0.1 loss=1\n") == Losses{2, 1});
  CHECK(read("lr=0.1 loss=2\nlr=0.05 loss=1\n") == Losses{2, 1});
  CHECK(read("loss=7\nloss=7\nloss=7\n") == Losses{7, 7, 7});
}

TEST_CASE("source that Python quotes is no result") {
  CHECK(read("a.py:3: RuntimeWarning: invalid\nvalue\n  loss = 0.5\nloss=2\n  loss=1\n") ==
        Losses{2, 1});
  CHECK(read("  File \"a.py\", line 3, in f\n    g(loss=1)\n    loss = 0.5 * x\nloss=2\n") ==
        Losses{2});
}

TEST_CASE("a recap is no result, unless it is news") {
  CHECK(read("loss=0.312\nloss=0.4\nBest loss: 0.31\nFinal loss: 0.4\n") == Losses{0.312, 0.4});
  CHECK(read("best loss: 9\nloss=2 best loss=1\nNew best loss: 2\n") == Losses{2});
  CHECK(read("epoch 1 new best loss=2\nepoch 2 loss=3\nepoch 3 new best loss=1\n") ==
        Losses{2, 3, 1});
  CHECK(read("Best loss: 2\n") == Losses{2});
  CHECK(read("epoch 1 loss 1\nepoch 2 loss 2\nBest loss: 1\nbest epoch 1 loss 1\n", "epoch") ==
        Losses{1, 2});
}

TEST_CASE("lines with one count are one result") {
  CHECK(read("loss of 2\nepoch 1 loss 3\nepoch 1 loss 2\nepoch 2 lr 1\nepoch 3 loss: 1\n",
             "epoch") == Losses{2, 1});
  CHECK(read("Epoch 1/2\n1/9 - loss: 5\r9/9 - loss: 2\nEpoch 2/2\n9/9 - loss: 1\n", "Epoch") ==
        Losses{2, 1});
}

TEST_CASE("output with two readings is refused, with the lines and the cure") {
  const auto refusal = [](const std::string& output,
                          const std::optional<std::string>& counter = std::nullopt) {
    return test::error_of([&] { read(output, counter); });
  };
  const doctest::Contains name_it(R"("metric": "val loss")");
  CHECK(refusal("train loss: 1\nval loss: 2\n") == name_it);
  CHECK(refusal("loss: 1 val loss: 2\n") == name_it);
  CHECK(refusal("epoch 1 val loss 2\nepoch 1 train loss 1\n", "epoch") == name_it);
  CHECK(refusal("policy loss: 1\nvalue loss: 2\n") ==
        doctest::Contains("  policy loss: 1\n  value loss: 2\n"));
  for (const std::string& output :
       {std::string("[train] loss=1\n[test] loss=2\n"),
        std::string("Train Epoch: 1 loss: 1\nTest set: Average loss: 2\n"),
        std::string("{\"loss\": 1, \"phase\": \"train\"}\n{\"loss\": 2, \"phase\": \"val\"}\n"),
        bar("a", 50, ", loss=1") + bar("b", 50, ", loss=2") + '\n',
        bar("a", 50, ", loss=1") + bar("a", 0) + "\nloss=2\n"}) {
    INFO(output);
    CHECK(refusal(output) == doctest::Contains(R"("pattern")"));
  }
  CHECK(refusal("loss=1m30s\n") == doctest::Contains("several parts"));
  CHECK(refusal("epoch 2 loss 1\nepoch 1 loss 1\n", "epoch") == doctest::Contains("gone back"));
  CHECK(refusal("loss=2\nepoch 1\nloss=1\nepoch 2\n", "epoch") ==
        doctest::Contains("counter first"));
  CHECK(read("INFO loss=1\nWARNING loss=2\nopt=sgd loss=3\ntrain: 3s loss=4\n") ==
        Losses{1, 2, 3, 4});
}

TEST_CASE("a log line that is glued to a bar is a line of its own") {
  const std::string output = bar("all", 0) + "INFO epoch=1 loss=2\n" +
                             bar("all", 50, ", loss=[9]") + "INFO epoch=2 loss=1\n";
  CHECK(read(output) == Losses{2, 1});
  CHECK(read(output, "epoch") == Losses{2, 1});
}

TEST_CASE("a bar and a line may share the counter and the metric") {
  const auto epoch = [](const std::string& name, const char* postfix) {
    return bar(name, 0) + bar(name, 100, postfix) + '\n';
  };
  CHECK(read(epoch("epoch 1", ", loss=9") + "val loss: 2\n" + epoch("epoch 2", ", loss=9") +
                 "val loss: 1\n",
             "epoch") == Losses{2, 1});
  CHECK(read("epoch 1\n" + epoch("a", ", loss=2") + "epoch 2\n" + epoch("a", ", loss=1"),
             "epoch") == Losses{2, 1});
  CHECK(read(epoch("a", ", loss=2") + epoch("a", ", loss=1") + "Final loss: 1\n") == Losses{2, 1});
  CHECK(read(bar("a", 0) + bar("a", 0, ", loss=2") + bar("a", 0) + bar("a", 0, ", loss=1") +
             '\r') == Losses{2, 1});
}

TEST_CASE("what a script prints around its epochs changes no result") {
  for (const char* extra :
       {"Saved model with loss=0.2", "Min loss: 0.24", "loss: 0.31 -> 0.24",
        "time per epoch: 15.0s", "Early stopping, best iteration is:\n[2] loss: 0.24",
        "Training finished. loss=0.24"}) {
    INFO(extra);
    const std::string output = fmt::format("epoch=1 loss=0.31\nepoch=2 loss=0.24\n{}\n", extra);
    CHECK(read(output) == Losses{0.31, 0.24});
    CHECK(read(output, "epoch") == Losses{0.31, 0.24});
  }
  CHECK(read("weights:\n  loss: 0.01\nloss = 2\n  loss = 1 - acc = 0.9\n") == Losses{2, 1});
  CHECK(read("Epoch 1/2\nloss: 2\nEpoch 2/2\nloss: 1\nloss: 9\n", "Epoch") == Losses{2, 1});
  CHECK(read("Epoch: [0][1/5] loss 9.5 (9.0)\n * loss 2.5\n", "Epoch") == Losses{2.5});
}

TEST_CASE("a second reading is found under a heading, after a space, or in a meter") {
  const auto unnamed = [](int total) {
    return fmt::format("\r100%|##| {0}/{0} [00:01<00:00, loss=1]\n", total);
  };
  for (const std::string& output :
       {std::string("Train:\n  loss: 1\nValidation:\n  loss: 2\n"),
        std::string("\"train\": {\n  \"loss\": 1\n},\n\"val\": {\n  \"loss\": 2\n}\n"),
        std::string("inner | loss=1\n| valid | loss 2.5\n"),
        std::string("Test: [ 3/50] loss: 60.0 ( 71.0)\n"), unnamed(8) + unnamed(3)}) {
    INFO(output);
    CHECK(test::error_of([&] { read(output); }) == doctest::Contains(R"("pattern")"));
  }
}
