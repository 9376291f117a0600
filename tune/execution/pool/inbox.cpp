#include "tune/execution/pool/inbox.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/core/text.hpp"

namespace tune {
namespace {

template <class Decode>
auto decode_or_blame(std::string_view line, Decode decode) {
  try {
    return decode(line);
  } catch (const Error& error) {
    throw Error(fmt::format("sent a line that is not a message ({}): {}", error.what(),
                            printable(line, 80)));
  }
}

}  // namespace

std::optional<protocol::Hello> Inbox::take_hello() {
  const auto line = next_line();
  if (!line) return std::nullopt;
  return decode_or_blame(*line, protocol::decode_hello);
}

std::vector<protocol::Message> Inbox::take(std::optional<protocol::AttemptId> attempt) {
  constexpr int most_idle_lines = 1000;
  std::vector<protocol::Message> messages;
  bool awaits_answer = false;
  while (const auto line = next_line()) {
    if (++idle_lines_ > most_idle_lines) throw Error("flooded its socket");
    auto envelope = decode_or_blame(*line, protocol::decode_message);
    if (envelope.attempt != attempt) continue;
    if (awaits_answer) throw Error("went on sending without waiting for an answer");
    awaits_answer = !std::holds_alternative<protocol::Tracking>(envelope.body);
    if (awaits_answer) idle_lines_ = 0;
    messages.push_back(std::move(envelope.body));
  }
  return messages;
}

std::optional<std::string_view> Inbox::next_line() {
  const auto line = lines_.next();
  if (line.value_or(lines_.rest()).size() > protocol::max_message_bytes) {
    throw Error("sent a message over the limit of 1 MiB");
  }
  return line;
}

}  // namespace tune
