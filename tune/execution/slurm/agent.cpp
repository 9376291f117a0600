#include "tune/execution/slurm/agent.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <thread>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/execution/local/local_host.hpp"
#include "tune/execution/slurm/frames.hpp"
#include "tune/execution/slurm/outbox.hpp"
#include "tune/execution/slurm/step.hpp"

namespace tune::cluster {
namespace {

// Well beyond the controller's own patience.
constexpr int most_silent_pulses = 120;
// When Slurm takes a node it signals the processes one by one. If a worker was only the first, the
// controller must hear of the node and not of it.
constexpr double grace_s = 0.5;

// NFS may go on for a while with what it last knew of a folder. Listing it makes it ask again.
bool can_see(const std::filesystem::path& file) {
  for (int tries = 0; tries < 30; ++tries) {
    std::error_code ignored;
    const std::filesystem::directory_iterator listing(file.parent_path(), ignored);
    if (std::filesystem::exists(file, ignored)) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return false;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

class Agent {
 public:
  void run(const std::filesystem::path& probe, bool wants_gpus) {
    if (!can_see(probe)) {
      outbox_.say({.kind = Kind::refusal});
      outbox_.flush();
      return;
    }
    outbox_.say({.kind = Kind::offer, .payload = encode(node_of_this_step(wants_gpus))});
    host_->set_address(host_name());
    // The trials are to save first, so it is for the controller to end this.
    host_->on_interrupt([this](int) { outbox_.say({.kind = Kind::leaving}); });
    host_->on_input(STDIN_FILENO, [this](std::string_view bytes) { on_orders(bytes); });
    pulse();
    host_->run();
  }

 private:
  struct Child {
    std::unique_ptr<Process> process;
    bool awaits_order = false;
    bool is_told_to_end = false;
  };

  void on_orders(std::string_view bytes) {
    if (bytes.empty()) host_->stop();
    silent_pulses_ = 0;
    reader_.append(bytes);
    while (const auto frame = reader_.next()) {
      if (frame->kind == Kind::pulse && is_any_waiting()) outbox_.say({.kind = Kind::echo});
      if (frame->kind == Kind::launch) launch(frame->id, decode_launch(frame->payload));
      if (const auto found = children_.find(frame->id); found != children_.end())
        obey(*frame, found->second);
    }
  }

  [[nodiscard]] bool is_any_waiting() const {
    return std::ranges::any_of(children_,
                               [](const auto& entry) { return entry.second.awaits_order; });
  }

  static void obey(const Frame& frame, Child& child) {
    child.awaits_order = false;
    if (frame.kind == Kind::order && !child.process->send(std::string(frame.payload)))
      child.process->kill(true);
    if (frame.kind == Kind::hang_up) child.process->hang_up();
    if (frame.kind == Kind::terminate || frame.kind == Kind::kill)
      child.process->kill(frame.kind == Kind::kill);
    if (frame.kind != Kind::launch && frame.kind != Kind::order) child.is_told_to_end = true;
  }

  void launch(std::int64_t id, const Launch& launch) {
    has_launched_ = true;
    const auto tell = [this, id](Kind kind, std::string_view payload) {
      outbox_.say({.kind = kind, .id = id, .payload = payload});
    };
    ProcessEvents events{.on_input =
                             [this, id, tell](std::string_view bytes) {
                               // So that all that a trial printed has arrived when it ends.
                               children_.at(id).process->drain_output();
                               if (!bytes.empty()) {
                                 children_.at(id).awaits_order = true;
                                 tell(Kind::input, bytes);
                                 return;
                               }
                               host_->after(grace_s, [this, id, tell] {
                                 if (children_.contains(id)) tell(Kind::input, "");
                               });
                             },
                         .on_output = [tell](std::string_view bytes) { tell(Kind::output, bytes); },
                         .on_exit =
                             [this, id, tell](const Exit& exit) {
                               const auto child = children_.extract(id);
                               host_->after(child.mapped().is_told_to_end ? 0 : grace_s,
                                            [tell, exit] { tell(Kind::exit, encode(exit)); });
                             },
                         .on_address =
                             [tell](const std::string& address, std::int64_t port) {
                               tell(Kind::address, fmt::format("{} {}", port, address));
                             }};
    auto& process = children_[id].process = host_->launch(launch, std::move(events));
    tell(Kind::started, std::to_string(process->pid()));
  }

  void pulse() {
    // Until its first launch the controller may be busy with a long journal.
    if (has_launched_ && ++silent_pulses_ > most_silent_pulses) host_->stop();
    outbox_.pulse_if_silent();
    host_->after(pulse_s, [this] { pulse(); });
  }

  std::unique_ptr<LocalHost> host_ = LocalHost::create();
  Descriptor output_{STDOUT_FILENO, "the channel to the controller"};
  FrameReader reader_;
  std::map<std::int64_t, Child> children_;
  // It blocks while the controller is behind, which holds back a worker that floods its output.
  Outbox outbox_{*host_,
                 [this](const std::string& bytes) {
                   output_.write(bytes);
                   return true;
                 },
                 std::string(greeting)};
  bool has_launched_ = false;
  int silent_pulses_ = 0;
};

}  // namespace

void run_agent(const std::filesystem::path& probe, bool wants_gpus) {
  Agent().run(probe, wants_gpus);
}

}  // namespace tune::cluster
