#pragma once

#include <boost/asio/io_context.hpp>
#include <memory>
#include <string>

#include "tune/pool/launcher.hpp"
#include "tune/pool/warden.hpp"

namespace tune {

/// Starts a worker in a session of its own, with its socket as descriptor 3 and one pipe for its
/// standard output and error. `mark` must begin as the warden's does, and be no prefix of another.
std::unique_ptr<Process> launch_local_process(boost::asio::io_context& context,
                                              const Warden& warden, const std::string& mark,
                                              const Launch& launch, ProcessEvents events);

}  // namespace tune
