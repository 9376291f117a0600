#include "tune/store/journal.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/core/any_fact.hpp"
#include "tune/core/line_buffer.hpp"
#include "tune/store/journal_line.hpp"

namespace tune {

JournalEnd read_journal(Disk& disk, const std::filesystem::path& file,
                        const std::function<void(const Fact&, double elapsed_s)>& take,
                        JournalEnd end, JournalUse use) {
  const auto take_line = [&](std::string_view text) {
    try {
      const JournalLine line = decode_line(text);
      if (line.number != end.lines + 1) {
        throw Error(fmt::format("it was written as line {}", line.number));
      }
      take(line.fact, line.elapsed_s);
    } catch (const UnknownFact& error) {
      throw UsageError(fmt::format(
          "{}: line {} is intact, but this tune does not know it ({}). A newer tune wrote it: "
          "upgrade tune to open this experiment.",
          file.string(), end.lines + 1, error.what()));
    } catch (const Error& error) {
      throw UsageError(fmt::format(
          "{}: line {} is damaged: {}. Put back a copy of the file; or keep a copy, cut it to its "
          "first {} lines, and the work after them is done again.",
          file.string(), end.lines + 1, error.what(), end.lines));
    }
    ++end.lines;
    end.bytes += text.size() + 1;
  };
  LineBuffer lines;
  bool has_met_hole = false;
  disk.read_from(file, end.bytes, [&](std::string_view piece) {
    if (has_met_hole) return;
    const std::size_t hole = use == JournalUse::live ? piece.find('\0') : std::string_view::npos;
    has_met_hole = hole != std::string_view::npos;
    lines.append(piece.substr(0, hole));
    while (const auto text = lines.next()) take_line(*text);
  });
  return end;
}

ExperimentState read_state(Disk& disk, const std::filesystem::path& file, Objective objective,
                           JournalUse use) {
  ExperimentState state(std::move(objective));
  read_journal(
      disk, file, [&](const Fact& fact, double elapsed_s) { state.apply(fact, elapsed_s); }, {},
      use);
  return state;
}

JournalWriter::JournalWriter(Disk& disk, const std::filesystem::path& file, JournalEnd end)
    : path_(file), file_(disk.open(file)), lines_(end.lines), written_bytes_(end.bytes) {
  file_->truncate(end.bytes);
}

void JournalWriter::append(const Fact& fact, double elapsed_s) {
  encode_line(unwritten_, ++lines_, elapsed_s, fact);
}

void JournalWriter::flush() {
  if (unwritten_.empty()) return;
  if (!file_) throw Error("the journal takes no more facts after a failed write");
  auto file = std::move(file_);
  file->append(unwritten_);
  file_ = std::move(file);
  written_bytes_ += unwritten_.size();
  unwritten_.clear();
}

void JournalWriter::check_in_place() const {
  if (!file_ || (file_->is_at(path_) && file_->size() == written_bytes_)) return;
  throw Error(fmt::format(
      "the journal {} was deleted, moved, replaced or edited during the run, so the run has "
      "stopped. A resume goes on from what the journal holds.",
      path_.string()));
}

}  // namespace tune
