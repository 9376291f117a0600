#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "tune/core/any_fact.hpp"
#include "tune/core/experiment_state.hpp"
#include "tune/store/disk.hpp"

namespace tune {

/// Where the whole lines of a journal end.
struct JournalEnd {
  std::int64_t lines = 0;
  std::uint64_t bytes = 0;
};

/// Whether a controller may be appending to a journal while it is read.
enum class JournalUse : std::uint8_t { at_rest, live };

/// Calls `take` with each fact after `end`. A last line with no newline is a torn write that no
/// worker was answered for, and is skipped. Any other bad line, or an Error from `take`, throws a
/// UsageError with the line's number. Reading a live journal stops at a zero byte: over NFS, data
/// that has not yet arrived reads as zeros.
JournalEnd read_journal(Disk& disk, const std::filesystem::path& file,
                        const std::function<void(const Fact&, double elapsed_s)>& take,
                        JournalEnd end = {}, JournalUse use = JournalUse::at_rest);

/// What a journal adds up to, judged by `objective`.
ExperimentState read_state(Disk& disk, const std::filesystem::path& file, Objective objective,
                           JournalUse use = JournalUse::at_rest);

/// Appends facts to a journal.
class JournalWriter {
 public:
  /// Cuts off whatever follows `end`.
  JournalWriter(Disk& disk, const std::filesystem::path& file, JournalEnd end);

  void append(const Fact& fact, double elapsed_s);

  /// Once this returns, the facts so far survive the process. After a failure it writes nothing
  /// more, so that the torn line stays the last.
  void flush();

  /// Throws an Error if the journal has been deleted, moved, replaced or edited since it was
  /// opened. Its directory may then be another run's, so nothing more may be done there.
  void check_in_place() const;

  [[nodiscard]] std::int64_t lines() const { return lines_; }

 private:
  std::filesystem::path path_;
  std::unique_ptr<AppendFile> file_;
  std::string unwritten_;
  std::int64_t lines_;
  std::uint64_t written_bytes_;
};

}  // namespace tune
