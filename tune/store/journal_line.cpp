#include "tune/store/journal_line.hpp"

#include <fmt/compile.h>

#include <array>

#include "tune/core/any_fact.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/record.hpp"
#include "tune/store/checksum.hpp"

namespace tune {

template <>
struct Layout<EndReason> {
  static constexpr auto names = end_reason_names;
};

template <>
struct Layout<RetryDecision> {
  static constexpr std::array names{"retry", "retry_larger", "give_up", "retry_fresh",
                                    "retry_split"};
};

template <>
struct Layout<ExperimentRecalled> {
  static constexpr std::string_view name = "experiment_recalled";
  static void fields(auto& field, auto& fact) {
    field("source", fact.source);
    field("configs", fact.configs);
    field("shortfalls", fact.shortfalls);
  }
};

template <>
struct Layout<TrialCreated> {
  static constexpr std::string_view name = "trial_created";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("config", fact.config);
    field("rerun", fact.rerun);
  }
};

template <>
struct Layout<TrialStarted> {
  static constexpr std::string_view name = "trial_started";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("attempt", fact.attempt);
    field("checkpoint", fact.checkpoint);
    field("donor", fact.donor);
    field("pid", fact.pid);
    field("gpus", fact.gpus);
    field("nodes", fact.nodes);
  }
};

template <>
struct Layout<ResultReported> {
  static constexpr std::string_view name = "result_reported";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("iteration", fact.result.iteration);
    field("time_total_s", fact.result.time_total_s);
    field("metrics", fact.result.metrics);
    field.flag("lacks_checkpoint", fact.result.lacks_checkpoint);
  }
};

template <>
struct Layout<CheckpointCommitted> {
  static constexpr std::string_view name = "checkpoint_committed";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("checkpoint", fact.checkpoint);
    field.flag("after_loop", fact.is_after_loop);
  }
};

template <>
struct Layout<CheckpointDropped> {
  static constexpr std::string_view name = "checkpoint_dropped";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("checkpoint", fact.checkpoint);
  }
};

template <>
struct Layout<TrialPaused> {
  static constexpr std::string_view name = "trial_paused";
  static void fields(auto& field, auto& fact) { field("trial", fact.trial); }
};

template <>
struct Layout<TrialExploited> {
  static constexpr std::string_view name = "trial_exploited";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("donor", fact.donor);
    field("checkpoint", fact.checkpoint);
    field("config", fact.config);
  }
};

template <>
struct Layout<TrialsWoken> {
  static constexpr std::string_view name = "trials_woken";
  static void fields(auto& field, auto& fact) { field("trials", fact.trials); }
};

template <>
struct Layout<LimitReached> {
  static constexpr std::string_view name = "limit_reached";
  static void fields(auto& field, auto& fact) { field("trial", fact.trial); }
};

template <>
struct Layout<TrialEnded> {
  static constexpr std::string_view name = "trial_ended";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("reason", fact.reason);
    field("summary", fact.summary);
    field("error", fact.error);
  }
};

template <>
struct Layout<AttemptFailed> {
  static constexpr std::string_view name = "attempt_failed";
  static void fields(auto& field, auto& fact) {
    field("trial", fact.trial);
    field("error", fact.error);
    field("sequel", fact.decision);
    field("lanes", fact.lanes);
  }
};

template <>
struct Layout<TrialReopened> {
  static constexpr std::string_view name = "trial_reopened";
  static void fields(auto& field, auto& fact) { field("trial", fact.trial); }
};

template <>
struct Layout<WarningRaised> {
  static constexpr std::string_view name = "warning_raised";
  static void fields(auto& field, auto& fact) {
    field("topic", fact.topic);
    field("text", fact.text);
  }
};

template <>
struct Layout<NotationSeen::Aspect> {
  static constexpr std::array names{"unit", "comma"};
};

template <>
struct Layout<NotationSeen> {
  static constexpr std::string_view name = "notation_seen";
  static void fields(auto& field, auto& fact) {
    field("aspect", fact.aspect);
    field("value", fact.value);
    field("source", fact.line);
  }
};

namespace {

std::string seal_for(std::string_view body) {
  return fmt::format(FMT_COMPILE(R"(,"crc":"{:08x}"}})"), checksum(body));
}

constexpr std::size_t seal_size = std::string_view(R"(,"crc":"00000000"})").size();

}  // namespace

void encode_line(std::string& out, std::int64_t number, double elapsed_s, const Fact& fact) {
  const std::size_t start = out.size();
  open_record(out, fact);
  FieldWriter field(out);
  field("elapsed_s", elapsed_s);
  field("line", number);
  out += seal_for(std::string_view(out).substr(start));
  out += '\n';
}

JournalLine decode_line(std::string_view text) {
  if (text.ends_with('\r')) text.remove_suffix(1);  // from a copy that converted line ends
  if (text.size() < seal_size ||
      !text.ends_with(seal_for(text.substr(0, text.size() - seal_size)))) {
    throw Error("its checksum does not match");
  }
  FieldReader field(parse_json(text));
  JournalLine line;
  try {
    read_record(field, line.fact);
  } catch (const Error& error) {
    throw UnknownFact(error.what());
  }
  field("elapsed_s", line.elapsed_s);
  field("line", line.number);
  return line;
}

}  // namespace tune
