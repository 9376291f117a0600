#include "tune/execution/pool/inbox.hpp"

#include <fmt/format.h>

#include <algorithm>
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

std::vector<protocol::Envelope<protocol::Message>> Inbox::take(
    std::span<const protocol::AttemptId> attempts) {
  const std::size_t most_idle_lines = 1000 + attempts.size();
  const auto awaits_answer = [](const auto& envelope) {
    return !std::holds_alternative<protocol::Tracking>(envelope.body);
  };
  std::vector<protocol::Envelope<protocol::Message>> messages;
  while (const auto line = next_line()) {
    if (++idle_lines_ > most_idle_lines) throw Error("flooded its socket");
    auto envelope = decode_or_blame(*line, protocol::decode_message);
    if (std::ranges::find(attempts, envelope.attempt) == attempts.end()) continue;
    for (const auto& earlier : messages) {
      if (earlier.attempt == envelope.attempt && awaits_answer(earlier))
        throw Error("went on sending without waiting for an answer");
    }
    if (awaits_answer(envelope)) idle_lines_ = 0;
    messages.push_back(std::move(envelope));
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
