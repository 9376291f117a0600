#pragma once

#include <boost/asio/io_context.hpp>
#include <memory>
#include <string>

#include "tune/execution/local/children.hpp"
#include "tune/execution/local/warden.hpp"
#include "tune/execution/pool/launcher.hpp"

namespace tune {

struct Parentage {
  boost::asio::io_context& context;
  Children& children;
  /// Null for a filter: see LocalHost::launch_piped.
  const Warden* warden = nullptr;
  /// It must begin as the warden's does, and be no prefix of another.
  std::string mark;
  /// This machine's, for a group.
  std::string address;
};

/// Starts a worker in a session of its own, with its socket as descriptor 3 and one pipe for its
/// standard output and error. A filter has its socket as standard input and output.
std::unique_ptr<Process> launch_local_process(const Parentage& parentage, Launch launch,
                                              ProcessEvents events);

}  // namespace tune
