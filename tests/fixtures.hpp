#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <string>

#include "tune/commands/solo/scratch_folder.hpp"
#include "tune/core/error.hpp"

namespace tune::test {

/// A new folder, removed with this.
class Scratch : public ScratchFolder {
 public:
  Scratch() : ScratchFolder("tune-test") {}

  std::filesystem::path operator/(const std::string& name) const { return path() / name; }
};

/// The message of the tune::Error that `action` throws.
template <class Action>
doctest::String error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace tune::test
