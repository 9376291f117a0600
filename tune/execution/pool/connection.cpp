#include "tune/execution/pool/connection.hpp"

#include <optional>
#include <utility>
#include <vector>

#include "tune/execution/pool/inbox.hpp"

namespace tune {
namespace {

class ProcessConnection final : public Connection {
 public:
  ProcessConnection(Launcher& launcher, const Launch& launch, Events events)
      : events_(std::move(events)),
        process_(launcher.launch(launch,
                                 {.on_input = [this](std::string_view bytes) { on_input(bytes); },
                                  .on_output = events_.on_output,
                                  .on_exit = events_.on_exit,
                                  .on_address = events_.on_address})) {}

  [[nodiscard]] std::int64_t pid() const override { return process_->pid(); }
  bool send(protocol::AttemptId attempt, const protocol::Order& order) override {
    if (std::holds_alternative<protocol::Start>(order)) attempts_.push_back(attempt);
    return process_->send(protocol::encode(attempt, order));
  }
  void drain_output() override { process_->drain_output(); }
  void hang_up() override { process_->hang_up(); }
  void kill(bool is_forced) override { process_->kill(is_forced); }

 private:
  void on_input(std::string_view bytes) {
    if (is_broken_) return;
    if (bytes.empty()) {
      events_.on_closed();
      return;
    }
    std::optional<protocol::Hello> hello;
    std::vector<protocol::Envelope<protocol::Message>> messages;
    try {
      inbox_.append(bytes);
      if (!has_greeted_) hello = inbox_.take_hello();
      has_greeted_ = has_greeted_ || hello;
      if (has_greeted_) messages = inbox_.take(attempts_);
    } catch (const Error& error) {
      is_broken_ = true;
      events_.on_protocol_error(error.what());
      return;
    }
    if (hello) events_.on_hello(*hello);
    for (auto& [attempt, message] : messages) {
      if (std::holds_alternative<protocol::Finished>(message)) std::erase(attempts_, attempt);
      events_.on_message(attempt, std::move(message));
    }
  }

  Events events_;
  Inbox inbox_;
  // Those that have started here, and not finished.
  std::vector<protocol::AttemptId> attempts_;
  bool has_greeted_ = false;
  bool is_broken_ = false;
  std::unique_ptr<Process> process_;
};

}  // namespace

std::unique_ptr<Connection> launch_worker(Launcher& launcher, const Launch& launch,
                                          Connection::Events events) {
  return std::make_unique<ProcessConnection>(launcher, launch, std::move(events));
}

}  // namespace tune
