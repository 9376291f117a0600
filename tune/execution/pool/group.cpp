#include "tune/execution/pool/group.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "tune/core/line_buffer.hpp"
#include "tune/execution/pool/wait_alarm.hpp"

namespace tune {
namespace {

using protocol::Finished;
using protocol::Message;

std::string folder_of(std::size_t rank) { return fmt::format(".rank_{}", rank); }

std::string_view verb_for(const Message& message) {
  constexpr std::array verbs{"tracked state", "reported", "returned", "saved", "returned"};
  return verbs.at(message.index());
}

class Group final : public Connection {
 public:
  Group(Launcher& launcher, Loop& loop, Disk& disk, std::vector<Rank> ranks, Events events)
      : launcher_(&launcher),
        disk_(&disk),
        ranks_(std::move(ranks)),
        events_(std::move(events)),
        members_(ranks_.size()),
        alarm_(loop, [this](double waited_s) { warn_of_stuck_ranks(waited_s); }) {
    describe_ranks(ranks_);
    launch(0);
  }

  [[nodiscard]] std::int64_t pid() const override { return members_.front().connection->pid(); }

  bool send(protocol::AttemptId attempt, const protocol::Order& order) override {
    if (cause_) return true;
    if (std::exchange(attempt_, attempt) != attempt) {
      for (Member& member : members_) member.tracks = false;
      has_sent_tracking_ = false;
    }
    bool is_read = true;
    for (std::size_t rank = 0; rank < members_.size(); ++rank)
      is_read = members_[rank].connection->send(attempt, order_for(rank, order)) && is_read;
    return is_read;
  }

  void drain_output() override {
    for_each_alive(&Connection::drain_output);
    for (std::size_t rank = 0; rank < members_.size(); ++rank) end_line(rank);
  }

  void hang_up() override {
    is_leaving_ = true;
    for_each_alive(&Connection::hang_up);
  }

  void kill(bool is_forced) override {
    is_leaving_ = true;
    for_each_alive([&](Connection& connection) { connection.kill(is_forced); });
  }

 private:
  struct Member {
    std::unique_ptr<Connection> connection;
    bool is_alive = false;
    std::optional<protocol::Hello> hello;
    bool tracks = false;
    // Held until every rank has sent one.
    std::optional<Message> message;
    LineBuffer output;
  };

  // A rank that needs a restart exits once it has finished, without waiting for the others.
  static bool has_finished(const Member& member) {
    return member.message && std::holds_alternative<Finished>(*member.message);
  }

  void launch(std::size_t rank) {
    members_[rank].connection = launch_worker(
        *launcher_, ranks_[rank].launch,
        {.on_hello = [this, rank](const protocol::Hello& hello) { on_hello(rank, hello); },
         .on_message = [this, rank](protocol::AttemptId /*attempt*/,
                                    Message message) { on_message(rank, std::move(message)); },
         .on_protocol_error =
             [this, rank](const std::string& violation) {
               kill_group(fmt::format("of rank {} {}", rank, violation));
             },
         .on_closed =
             [this, rank] {
               if (!cause_ && !has_finished(members_[rank])) events_.on_closed();
             },
         .on_output = [this, rank](std::string_view bytes) { on_output(rank, bytes); },
         .on_exit = [this, rank](const Exit& exit) { on_exit(rank, exit); },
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

  void on_message(std::size_t rank, Message message) {
    if (cause_) return;
    Member& member = members_[rank];
    const auto* finished = std::get_if<Finished>(&message);
    if (std::holds_alternative<protocol::Tracking>(message)) {
      member.tracks = true;
    } else if (member.message) {
      kill_group(fmt::format("of rank {} went on sending without waiting for an answer", rank));
    } else if (finished != nullptr && finished->error) {
      stops_run_ = finished->stops_run;
      fail_attempt(fmt::format("rank {}: {}", rank, *finished->error));
    } else {
      // Rank 0 often has more to save than the others.
      if (!std::holds_alternative<protocol::Saved>(message)) alarm_.begin_wait();
      member.message = std::move(message);
      forward_if_all_have_sent();
    }
  }

  // Users often call report() on rank 0 only, or once more there. The group would then wait for
  // ever.
  void warn_of_stuck_ranks(double waited_s) const {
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

  void on_hello(std::size_t rank, const protocol::Hello& hello) {
    members_[rank].hello = hello;
    const auto has_greeted = [](const Member& member) { return member.hello.has_value(); };
    // An error is passed on at once, since the other ranks may be waiting for this one.
    if (cause_ || (!hello.error && !std::ranges::all_of(members_, has_greeted))) return;
    if (!std::exchange(has_greeted_, true))
      events_.on_hello(hello.error ? hello : members_.front().hello.value());
  }

  void forward_if_all_have_sent() {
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
                        verb_for(own), verb_for(joint)));
      } else if (auto* finished = std::get_if<Finished>(&joint)) {
        merge(*finished, std::get<Finished>(own));
        if (finished->master_port) master_port_ = finished->master_port;
      }
    }
    if (cause_) return;
    const protocol::AttemptId attempt = attempt_.value();
    if (members_.front().tracks && !std::exchange(has_sent_tracking_, true))
      events_.on_message(attempt, protocol::Tracking{});
    events_.on_message(attempt, std::move(joint));
  }

  static void merge(Finished& all, const Finished& one) {
    all.needs_restart |= one.needs_restart;
    all.host_bytes = std::max(all.host_bytes, one.host_bytes);
    all.device_bytes = std::max(all.device_bytes, one.device_bytes);
  }

  // Output is passed on in whole lines, so that ranks' lines do not mix.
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

  // The pool hears nothing until all ranks are gone. By then none writes any more, and if the first
  // cause was a lost node, the pool knows of it.
  void on_exit(std::size_t rank, const Exit& exit) {
    members_[rank].is_alive = false;
    if (has_finished(members_[rank])) {
      std::get<Finished>(members_[rank].message.value()).needs_restart = true;
    } else if (!is_leaving_) {
      kill_group(fmt::format("of rank {} {}", rank, exit.description));
    } else if (error_ && exit.cause == Exit::Cause::error) {
      // The other rank's error may have been only that this one's connection closed.
      *error_ += fmt::format("\nThe worker of rank {} {}.", rank, exit.description);
    }
    if (std::ranges::any_of(members_, &Member::is_alive)) return;
    if (error_) {
      events_.on_message(attempt_.value(),
                         Finished{.error = error_, .needs_restart = true, .stops_run = stops_run_});
    }
    const auto notify = events_.on_exit;  // the listener destroys this
    notify(cause_ ? Exit{.description = *cause_} : exit);
  }

  void fail_attempt(std::string error) {
    if (!cause_) error_ = std::move(error);
    kill_group("failed");
  }

  // Uses KILL, since the other ranks may be stuck in a collective operation.
  void kill_group(std::string cause) {
    if (cause_) return;
    cause_ = std::move(cause);
    kill(true);
  }

  void for_each_alive(const std::function<void(Connection&)>& act) {
    for (Member& member : members_) {
      if (member.is_alive) act(*member.connection);
    }
  }

  Launcher* launcher_;
  Disk* disk_;
  std::vector<Rank> ranks_;
  Events events_;
  std::vector<Member> members_;
  std::optional<protocol::AttemptId> attempt_;
  std::optional<std::int64_t> master_port_;
  WaitAlarm alarm_;
  bool has_greeted_ = false;
  bool has_sent_tracking_ = false;
  bool is_leaving_ = false;
  bool stops_run_ = false;
  // Why the group was killed. It completes "the worker …".
  std::optional<std::string> cause_;
  // Set if the cause was an error in the trial, and not in a process.
  std::optional<std::string> error_;
};

}  // namespace

std::unique_ptr<Connection> launch_group(Launcher& launcher, Loop& loop, Disk& disk,
                                         std::vector<Rank> ranks, Connection::Events events) {
  return std::make_unique<Group>(launcher, loop, disk, std::move(ranks), std::move(events));
}

}  // namespace tune
