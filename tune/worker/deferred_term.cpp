#include "tune/worker/deferred_term.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>

namespace tune::worker {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<pid_t> worker_pid = 0;
std::atomic<Clock::rep> received_at = 0;

void die() {
  std::signal(SIGTERM, SIG_DFL);
  std::raise(SIGTERM);
}

void on_term(int /*signal*/, siginfo_t* info, void* /*context*/) {
  // A forked child inherits this handler, but is no worker.
  if (::getpid() != worker_pid || info->si_pid == worker_pid || info->si_pid == ::getppid()) die();
  Clock::rep never = 0;
  received_at.compare_exchange_strong(never, Clock::now().time_since_epoch().count());
}

struct sigaction current_action() {
  struct sigaction action{};
  ::sigaction(SIGTERM, nullptr, &action);
  return action;
}

}  // namespace

DeferredTerm::DeferredTerm() {
  struct sigaction action = current_action();
  if (action.sa_handler != SIG_DFL) return;
  worker_pid = ::getpid();
  action.sa_sigaction = on_term;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
}

DeferredTerm::~DeferredTerm() {
  if (current_action().sa_sigaction == on_term) std::signal(SIGTERM, SIG_DFL);
}

bool DeferredTerm::is_pending() { return received_at != 0; }

void DeferredTerm::deliver_if_overdue() {
  const Clock::time_point received(Clock::duration(received_at.load()));
  if (is_pending() && Clock::now() - received > std::chrono::milliseconds(500)) die();
}

}  // namespace tune::worker
