#include "tune/execution/slurm/link.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/core/error.hpp"
#include "tune/core/text.hpp"

namespace tune::cluster {
namespace {

constexpr int most_silent_pulses = 30;
// A site's prolog runs first.
constexpr int most_pulses_to_connect = 300;

Exit lost_with_node() { return {.description = "was lost with its node"}; }

}  // namespace

class Link::Remote final : public Process {
 public:
  Remote(Link& link, std::int64_t id, ProcessEvents its_events)
      : events(std::move(its_events)), link_(&link), id_(id) {
    link.remotes_[id] = this;
  }
  Remote(const Remote&) = delete;
  Remote& operator=(const Remote&) = delete;
  ~Remote() override {
    if (link_->remotes_.erase(id_) > 0) link_->say({.kind = Kind::kill, .id = id_});
  }

  [[nodiscard]] std::int64_t pid() const override { return remote_pid; }
  bool send(std::string line) override {
    link_->say({.kind = Kind::order, .id = id_, .payload = line});
    return true;
  }
  // The agent sends the output ahead of each message.
  void drain_output() override {}
  void hang_up() override { link_->say({.kind = Kind::hang_up, .id = id_}); }
  void kill(bool is_forced) override {
    link_->say({.kind = is_forced ? Kind::kill : Kind::terminate, .id = id_});
  }

  ProcessEvents events;
  std::int64_t remote_pid = 0;

 private:
  Link* link_;
  std::int64_t id_;
};

Link::Link(LocalHost& host, std::string name, const std::vector<std::string>& command,
           std::function<void()> on_change)
    : host_(&host), node_{.name = std::move(name)}, on_change_(std::move(on_change)) {
  // srun exits with 0 when it loses its node, so any exit is a loss.
  channel_ = host.launch_piped(
      command, {.on_input = [this](std::string_view bytes) { on_bytes(bytes); },
                .on_output =
                    [this](std::string_view bytes) {
                      complaints_ = (complaints_ + std::string(bytes)).substr(0, 1000);
                    },
                .on_exit =
                    [this](const Exit& exit) {
                      mark_lost(complaints_.empty() ? "ended: srun " + exit.description
                                                    : "ended: " + headline(complaints_));
                    }});
  host.after(pulse_s, [this] { pulse(); });
}

std::unique_ptr<Process> Link::launch(const Launch& launch, ProcessEvents events) {
  const std::int64_t id = ++next_id_;
  say({.kind = Kind::launch, .id = id, .payload = encode(launch)});
  if (stage_ == Stage::lost) host_->soon([this, id] { report_exit(id, lost_with_node()); });
  return std::make_unique<Remote>(*this, id, std::move(events));
}

void Link::on_bytes(std::string_view bytes) {
  if (stage_ == Stage::lost || bytes.empty()) return;
  silent_pulses_ = 0;
  if (preamble_) {
    const std::size_t at = preamble_->append(bytes).find(greeting);
    if (at == std::string::npos) return;
    reader_.append(std::exchange(preamble_, {}).value().substr(at + greeting.size()));
  } else {
    reader_.append(bytes);
  }
  bool needs_answer = true;
  while (stage_ != Stage::lost) {
    std::optional<Frame> frame;
    try {
      frame = reader_.next();
    } catch (const Error& error) {
      mark_lost(error.what());
    }
    if (!frame) break;
    needs_answer = frame->kind != Kind::echo;
    take(*frame);
  }
  // Slurm's sockets hold a small write back until the one before is acknowledged, which takes 40 ms
  // unless data comes the other way. So whatever comes is answered. An order may in turn be held
  // behind that answer, until the agent's echo.
  if (needs_answer && outbox_.is_empty()) say({.kind = Kind::pulse});
}

void Link::take(const Frame& frame) {
  if (frame.kind == Kind::offer) {
    Node offered = decode_node(frame.payload);
    offered.name = node_.name;
    node_ = std::move(offered);
    enter(Stage::up);
  } else if (frame.kind == Kind::refusal) {
    has_refused_ = true;
    mark_lost("does not see the experiment's directory");
  } else if (frame.kind == Kind::leaving) {
    enter(Stage::leaving);
  } else if (frame.kind == Kind::exit) {
    report_exit(frame.id, decode_exit(frame.payload));
  } else if (const auto found = remotes_.find(frame.id); found != remotes_.end()) {
    Remote& remote = *found->second;
    if (frame.kind == Kind::input) remote.events.on_input(frame.payload);
    if (frame.kind == Kind::output) remote.events.on_output(frame.payload);
    if (frame.kind == Kind::started) remote.remote_pid = std::stoll(std::string(frame.payload));
    if (frame.kind == Kind::address) {
      const std::string both(frame.payload);
      remote.events.on_address(both.substr(both.find(' ') + 1), std::stoll(both));
    }
  }
}

// The listener may destroy the process.
void Link::report_exit(std::int64_t id, const Exit& exit) {
  const auto entry = remotes_.extract(id);
  if (!entry) return;
  const auto on_exit = entry.mapped()->events.on_exit;
  on_exit(exit);
}

void Link::say(const Frame& frame) {
  if (stage_ != Stage::lost) outbox_.say(frame);
}

void Link::pulse() {
  const int most = stage_ == Stage::connecting ? most_pulses_to_connect : most_silent_pulses;
  if (++silent_pulses_ > most) mark_lost(fmt::format("has been silent for {} s", most * pulse_s));
  if (stage_ == Stage::lost) return;
  outbox_.pulse_if_silent();
  host_->after(pulse_s, [this] { pulse(); });
}

void Link::enter(Stage stage) {
  if (std::exchange(stage_, stage) != stage) on_change_();
}

void Link::mark_lost(std::string cause) {
  if (stage_ == Stage::lost) return;
  cause_ = std::move(cause);
  enter(Stage::lost);
  channel_->kill(false);
  while (!remotes_.empty()) report_exit(remotes_.begin()->first, lost_with_node());
}

}  // namespace tune::cluster
