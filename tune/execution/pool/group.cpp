#include "tune/execution/pool/group.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <utility>

#include "tune/execution/pool/inbox.hpp"
#include "tune/execution/local/process_tree.hpp"
#include "tune/execution/pool/wait_alarm.hpp"

namespace tune {
namespace {

using protocol::Finished;
using protocol::Message;

std::string folder_of(std::size_t rank) { return fmt::format(".rank_{}", rank); }

std::string_view deed_of(const Message& message) {
  constexpr std::array deeds{"tracked state", "reported", "returned", "saved", "returned"};
  return deeds.at(message.index());
}

class Group final : public Process {
 public:
  Group(Launcher& launcher, Loop& loop, Disk& disk, std::vector<Rank> ranks, ProcessEvents events)
      : launcher_(&launcher),
        disk_(&disk),
        ranks_(std::move(ranks)),
        events_(std::move(events)),
        members_(ranks_.size()),
        alarm_(loop, [this](double waited_s) { warn_of_waiting(waited_s); }) {
    describe_ranks(ranks_);
    launch(0);
  }

  [[nodiscard]] std::int64_t pid() const override { return members_.front().process->pid(); }

  bool send(std::string line) override {
    if (cause_) return true;
    line.pop_back();
    const auto [attempt, order] = protocol::decode_order(line);
    if (std::exchange(attempt_, attempt) != attempt) {
      for (Member& member : members_) member.tracks = false;
      has_told_of_tracking_ = false;
    }
    bool is_read = true;
    for (std::size_t rank = 0; rank < members_.size(); ++rank) {
      is_read = members_[rank].process->send(protocol::encode(attempt, order_for(rank, order))) &&
                is_read;
    }
    return is_read;
  }

  void drain_output() override {
    for_each_alive(&Process::drain_output);
    for (std::size_t rank = 0; rank < members_.size(); ++rank) end_line(rank);
  }

  void hang_up() override {
    is_leaving_ = true;
    for_each_alive(&Process::hang_up);
  }

  void kill(bool is_forced) override {
    is_leaving_ = true;
    for_each_alive([&](Process& process) { process.kill(is_forced); });
  }

 private:
  struct Member {
    std::unique_ptr<Process> process;
    bool is_alive = false;
    Inbox inbox;
    std::optional<protocol::Hello> hello;
    bool tracks = false;
    // What it has said that the others have yet to.
    std::optional<Message> message;
    LineBuffer output;
  };

  // One that is needs_restart exits then, without waiting for the others.
  static bool has_finished(const Member& member) {
    return member.message && std::holds_alternative<Finished>(*member.message);
  }

  void launch(std::size_t rank) {
    members_[rank].process = launcher_->launch(
        ranks_[rank].launch,
        {.on_input = [this, rank](std::string_view bytes) { on_input(rank, bytes); },
         .on_output = [this, rank](std::string_view bytes) { on_output(rank, bytes); },
         .on_exit = [this, rank](const std::string& how) { on_exit(rank, how); },
         .on_address = [this](const std::string& address,
                              std::int64_t port) { on_address(address, port); }});
    members_[rank].is_alive = true;
  }

  void on_address(const std::string& address, std::int64_t port) {
    for (std::size_t rank = 1; rank < ranks_.size() && !is_leaving_; ++rank) {
      ranks_[rank].launch.environment["MASTER_ADDR"] = address;
      ranks_[rank].launch.environment["MASTER_PORT"] = std::to_string(port);
      launch(rank);
    }
  }

  [[nodiscard]] protocol::Order order_for(std::size_t rank, protocol::Order order) const {
    if (auto* start = std::get_if<protocol::Start>(&order)) {
      start->rank = rank;
      start->world_size = ranks_.size();
      start->master_port = master_port_;
      start->device = ranks_[rank].device;
      if (start->checkpoint && disk_->holds(*start->checkpoint, folder_of(rank))) {
        *start->checkpoint += '/' + folder_of(rank);
      } else if (rank > 0 && start->reason == StartReason::resumed) {
        // Saved by a smaller group: it takes rank 0's state, but not its generators.
        start->reason = StartReason::cloned;
      }
    } else if (auto* save = std::get_if<protocol::Save>(&order); save != nullptr && rank > 0) {
      save->dir += '/' + folder_of(rank);
    }
    return order;
  }

  void on_input(std::size_t rank, std::string_view bytes) {
    if (cause_) return;
    Member& member = members_[rank];
    if (bytes.empty()) {
      if (!has_finished(member)) events_.on_input({});
      return;
    }
    std::vector<Message> messages;
    try {
      member.inbox.append(bytes);
      if (!member.hello) member.hello = member.inbox.take_hello();
      if (member.hello) messages = member.inbox.take(attempt_);
    } catch (const Error& error) {
      fail(fmt::format("of rank {} {}", rank, error.what()));
    }
    for (Message& message : messages) hear(rank, std::move(message));
    if (!cause_) has_greeted_ ? speak() : greet();
  }

  void hear(std::size_t rank, Message message) {
    Member& member = members_[rank];
    const auto* finished = std::get_if<Finished>(&message);
    if (std::holds_alternative<protocol::Tracking>(message)) {
      member.tracks = true;
    } else if (member.message) {
      fail(fmt::format("of rank {} went on sending without waiting for an answer", rank));
    } else if (finished != nullptr && finished->error) {
      fail_attempt(fmt::format("rank {}: {}", rank, *finished->error));
    } else {
      // Rank 0 often has more to save than the others.
      if (!std::holds_alternative<protocol::Saved>(message)) alarm_.begin_wait();
      member.message = std::move(message);
    }
  }

  // To report from rank 0 alone, or once more there, is a common habit, and would wait for ever.
  void warn_of_waiting(double waited_s) const {
    if (is_leaving_) return;
    std::vector<std::size_t> waiting;
    std::vector<std::size_t> awaited;
    for (std::size_t rank = 0; rank < members_.size(); ++rank)
      (members_[rank].message ? waiting : awaited).push_back(rank);
    events_.on_warning(
        fmt::format("rank {} of trial {} has waited {:.0f} s for rank {}. Unless that is only "
                    "slower, the group is stuck: every rank must call report() equally often.",
                    waiting.front(), attempt_.value().trial, waited_s, fmt::join(awaited, ", ")));
  }

  void greet() {
    // One that could not start speaks for all, since the others may be waiting for it.
    const auto troubled = std::ranges::find_if(
        members_, [](const Member& member) { return member.hello && member.hello->error; });
    const auto has_greeted = [](const Member& member) { return member.hello.has_value(); };
    if (troubled == members_.end() && !std::ranges::all_of(members_, has_greeted)) return;
    has_greeted_ = true;
    events_.on_input(protocol::encode(
        (troubled != members_.end() ? *troubled : members_.front()).hello.value()));
  }

  void speak() {
    if (!std::ranges::all_of(members_,
                             [](const Member& member) { return member.message.has_value(); }))
      return;
    alarm_.end_wait();
    Message joint = std::exchange(members_.front().message, {}).value();
    for (std::size_t rank = 1; rank < members_.size(); ++rank) {
      const Message own = std::exchange(members_[rank].message, {}).value();
      if (members_[rank].tracks != members_.front().tracks) {
        fail_attempt(fmt::format(
            "only one of ranks 0 and {} tracks state. Every rank must call track().", rank));
      } else if (own.index() != joint.index()) {
        fail_attempt(
            fmt::format("rank {} {} where rank 0 {}. Every rank must report equally often.", rank,
                        deed_of(own), deed_of(joint)));
      } else if (auto* finished = std::get_if<Finished>(&joint)) {
        merge(*finished, std::get<Finished>(own));
        if (finished->master_port) master_port_ = finished->master_port;
      }
    }
    if (cause_) return;
    const bool tells_of_tracking =
        members_.front().tracks && !std::exchange(has_told_of_tracking_, true);
    events_.on_input(
        (tells_of_tracking ? protocol::encode(attempt_.value(), protocol::Tracking{}) : "") +
        protocol::encode(attempt_.value(), joint));
  }

  static void merge(Finished& all, const Finished& one) {
    all.needs_restart = all.needs_restart.value_or(false) || one.needs_restart.value_or(false);
    all.host_bytes = std::max(all.host_bytes, one.host_bytes);
    all.device_bytes = std::max(all.device_bytes, one.device_bytes);
  }

  // By whole lines, or those of several ranks would run into each other.
  void on_output(std::size_t rank, std::string_view bytes) {
    constexpr std::size_t longest = 4096;
    LineBuffer& lines = members_[rank].output;
    lines.append(bytes);
    std::string labelled;
    while (const auto line = lines.next()) labelled += fmt::format("[rank {}] {}\n", rank, *line);
    if (!labelled.empty()) events_.on_output(labelled);
    if (lines.rest().size() > longest) end_line(rank);
  }

  void end_line(std::size_t rank) {
    if (!members_[rank].output.rest().empty()) on_output(rank, "\n");
  }

  // Nothing is told until all are gone: none then writes any more, and if the first cause was a
  // node that was lost, that is known by then.
  void on_exit(std::size_t rank, const std::string& how) {
    members_[rank].is_alive = false;
    if (has_finished(members_[rank])) {
      std::get<Finished>(members_[rank].message.value()).needs_restart = true;
    } else if (!is_leaving_) {
      fail(fmt::format("of rank {} {}", rank, how));
    } else if (error_ && how != describe_exit(SIGKILL) && how != describe_exit(0)) {
      // The error may have been no more than this one's connection closing.
      *error_ += fmt::format("\nThe worker of rank {} {}.", rank, how);
    }
    if (std::ranges::any_of(members_, &Member::is_alive)) return;
    if (error_) {
      events_.on_input(
          protocol::encode(attempt_.value(), Finished{.error = error_, .needs_restart = true}));
    }
    // The listener destroys this.
    const auto tell = events_.on_exit;
    tell(cause_.value_or(how));
  }

  void fail_attempt(std::string error) {
    if (!cause_) error_ = std::move(error);
    fail("failed");
  }

  // The others may be stuck in a collective operation, and hear nothing else.
  void fail(std::string cause) {
    if (cause_) return;
    cause_ = std::move(cause);
    kill(true);
  }

  void for_each_alive(const std::function<void(Process&)>& act) {
    for (Member& member : members_) {
      if (member.is_alive) act(*member.process);
    }
  }

  Launcher* launcher_;
  Disk* disk_;
  std::vector<Rank> ranks_;
  ProcessEvents events_;
  std::vector<Member> members_;
  std::optional<protocol::AttemptId> attempt_;
  std::optional<std::int64_t> master_port_;
  WaitAlarm alarm_;
  bool has_greeted_ = false;
  bool has_told_of_tracking_ = false;
  bool is_leaving_ = false;
  // Completes "the worker …".
  std::optional<std::string> cause_;
  std::optional<std::string> error_;
};

}  // namespace

std::unique_ptr<Process> launch_group(Launcher& launcher, Loop& loop, Disk& disk,
                                      std::vector<Rank> ranks, ProcessEvents events) {
  return std::make_unique<Group>(launcher, loop, disk, std::move(ranks), std::move(events));
}

}  // namespace tune
