#pragma once

#include <sys/types.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "tune/execution/local/warden.hpp"

namespace tune {

/// Reaps and signals this process's children. Finding what a child has started takes a scan of
/// /proc, so all the children that need one at a time share it: otherwise ending N workers would
/// cost N scans of N processes. Destroying this kills all that are left.
class Children {
 public:
  Children(boost::asio::io_context& context, const Warden& warden);
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children();

  /// `mark` is the child's TUNE_WORKER. `on_exit` gets its status from wait(2), after all that it
  /// started has been killed.
  void add(pid_t pid, std::string mark, std::function<void(int status)> on_exit);

  /// Signals the child and all that it started, as soon as the loop is free.
  void signal(pid_t pid, int number);

 private:
  struct Entry {
    std::string mark;
    std::function<void(int)> on_exit;
  };

  void await_exits();
  void reap();
  void signal_now(const std::set<pid_t>& pids, int number) const;

  const Warden* warden_;
  boost::asio::signal_set exits_;
  std::map<pid_t, Entry> entries_;
  // By the signal's number.
  std::map<int, std::set<pid_t>> to_signal_;
};

}  // namespace tune
