#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tune/core/any_fact.hpp"

namespace tune {

/// One line of the journal.
struct JournalLine {
  /// Counts from 1, so that a line that went missing shows.
  std::int64_t number = 0;
  double elapsed_s = 0;
  Fact fact;
};

/// A line has the right checksum, but a type or a value that this version does not have.
class UnknownFact : public Error {
 public:
  using Error::Error;
};

/// Appends the line, with its checksum and newline, to `out`.
void encode_line(std::string& out, std::int64_t number, double elapsed_s, const Fact& fact);

/// Reads a line without its newline. Throws an Error that says what is wrong with it.
JournalLine decode_line(std::string_view text);

}  // namespace tune
