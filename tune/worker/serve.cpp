#include "tune/worker/serve.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "tune/core/text.hpp"
#include "tune/worker/attempt.hpp"
#include "tune/worker/lane_worker.hpp"

namespace tune {
namespace {

// The trainable's own child processes get neither the socket nor the variable.
Descriptor claim_socket(const char* number) {
  Descriptor socket(static_cast<int>(std::strtol(number, nullptr, 10)), "the socket to tune");
  ::unsetenv(protocol::descriptor_variable);
  socket.check(::fcntl(socket.number(), F_SETFD, FD_CLOEXEC), "use");
  return socket;
}

void run_trials(Descriptor socket, const protocol::Hello& hello,
                std::map<std::string, TrainFunction>& lent) {
  worker::Channel channel(std::move(socket));
  worker::Cache cache;
  // Destroyed before the cache, which a class trainable's destructor may still use.
  const auto trainables = std::move(lent);
  channel.send(protocol::encode(hello));
  std::optional<worker::LaneWorker> lanes;
  while (auto order = channel.receive()) {
    auto* start = std::get_if<protocol::Start>(&order->body);
    if (start != nullptr && start->is_lane && !lanes)
      lanes.emplace(channel, cache, *trainables.at(start->trainable).stackable());
    if (lanes) {
      lanes->obey(std::move(*order));
      continue;
    }
    if (start == nullptr) continue;
    const TrainFunction& train = trainables.at(start->trainable);
    const auto attempt =
        std::make_shared<worker::Attempt>(channel, cache, order->attempt, std::move(*start));
    if (!attempt->run(train)) return;
    cache.process().after_trial();
  }
}

}  // namespace

bool is_worker() { return std::getenv(protocol::descriptor_variable) != nullptr; }

int serve(int argc, char** argv, std::map<std::string, TrainFunction> trainables) {
  const char* program = argc > 0 ? argv[0] : "PROGRAM";
  protocol::Hello hello{.protocol = protocol::version, .trainables = keys_of(trainables)};
  for (const auto& [name, train] : trainables) {
    if (train.stackable() == nullptr) continue;
    if (!hello.stacks) hello.stacks = Json::object();
    (*hello.stacks)[name] = train.stackable()->shared();
  }

  const char* socket = std::getenv(protocol::descriptor_variable);
  if (socket == nullptr) {
    fmt::print(stderr,
               "{0} runs trials for tune, which starts it. It offers {1}.\n"
               "Give `tune run` a config with \"trainable\": {{\"command\": [\"{0}\"], \"name\": "
               "\"{2}\"}}\n",
               program, quoted_list(hello.trainables),
               trainables.empty() ? "NAME" : trainables.begin()->first);
    return 2;
  }
  try {
    run_trials(claim_socket(socket), hello, trainables);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", program, error.what());
    return 1;
  }
}

}  // namespace tune
