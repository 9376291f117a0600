#include "tune/commands/run/piped_link.hpp"

#include <cerrno>
#include <utility>

#include "tune/core/json_text.hpp"

namespace tune {

// A driver that is gone is noticed at the other pipe.
void PipedLink::tell(const Json& event) try {
  pipes_->to_driver.write(to_text(event) + '\n');
} catch (const SystemError& error) {
  if (error.code() != EPIPE) throw;
}

void PipedLink::ask(Json question, Listener on_answer) {
  question["id"] = asked_;
  questions_[asked_++] = std::move(on_answer);
  tell(question);
  if (is_gone_) host_->soon([this] { abort_questions(); });
}

void PipedLink::listen(Listener listener) {
  listener_ = std::move(listener);
  host_->on_input(pipes_->from_driver.number(), [this](std::string_view bytes) { take(bytes); });
}

void PipedLink::take(std::string_view bytes) {
  if (bytes.empty()) {
    is_gone_ = true;
    listener_({{"abort", true}});
    abort_questions();
    return;
  }
  input_.append(bytes);
  while (const auto line = input_.next()) {
    const Json message = parse_json(*line);
    const auto question = questions_.extract(message.value("id", std::int64_t{-1}));
    (question ? question.mapped() : listener_)(message);
  }
}

void PipedLink::abort_questions() {
  for (const auto& [id, on_answer] : std::exchange(questions_, {})) on_answer({{"abort", true}});
}

}  // namespace tune
