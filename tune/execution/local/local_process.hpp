#pragma once

#include <boost/asio/io_context.hpp>
#include <memory>
#include <string>

#include "tune/execution/local/children.hpp"
#include "tune/execution/local/warden.hpp"
#include "tune/execution/pool/launcher.hpp"

namespace tune {

struct LaunchContext {
  boost::asio::io_context& context;
  Children& children;
  /// Null for LocalHost::launch_piped.
  const Warden* warden = nullptr;
  /// The child's TUNE_WORKER. It must begin with the warden's mark, and be no prefix of another
  /// child's.
  std::string mark;
  /// This machine's address, for the ranks of a group.
  std::string address;
};

/// Starts a worker in a session of its own, with its socket as descriptor 3 and one pipe for its
/// standard output and error. Without a warden, the socket is its standard input and output.
std::unique_ptr<Process> launch_local_process(const LaunchContext& launch_context, Launch launch,
                                              ProcessEvents events);

}  // namespace tune
