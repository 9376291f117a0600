#pragma once

#include <optional>
#include <string>

#include "tune/protocol/messages.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Journals how a script's result spells the metric, if that is news. Returns the error that stops
/// the run if an earlier result, of any trial, has spelt it otherwise.
std::optional<std::string> check_notation(const protocol::Report& report, Store& store);

}  // namespace tune
