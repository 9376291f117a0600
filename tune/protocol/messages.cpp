#include "tune/protocol/messages.hpp"

#include <array>

#include "tune/core/json_text.hpp"
#include "tune/core/record.hpp"

namespace tune {

template <>
struct Layout<StartReason> {
  static constexpr std::array names{"fresh", "resumed", "cloned", "restored"};
};

template <>
struct Layout<protocol::Hello> {
  static constexpr std::string_view name = "hello";
  static void fields(auto& field, auto& hello) {
    field("protocol", hello.protocol);
    field("trainables", hello.trainables);
    field("error", hello.error);
    field("stacks", hello.stacks);
  }
};

namespace {

struct NoFields {
  static void fields(auto& /*field*/, auto& /*record*/) {}
};

}  // namespace

template <>
struct Layout<protocol::Tracking> : NoFields {
  static constexpr std::string_view name = "tracking";
};

template <>
struct Layout<protocol::Report> {
  static constexpr std::string_view name = "report";
  static void fields(auto& field, auto& report) {
    field("metrics", report.metrics);
    field("seconds", report.seconds);
    field.flag("endless", report.endless);
    field("has_checkpoint", report.has_checkpoint);
    field.flag("is_last", report.is_last);
    field("line", report.line);
    field("unit", report.unit);
    field("comma", report.comma);
  }
};

template <>
struct Layout<protocol::Closing> {
  static constexpr std::string_view name = "closing";
  static void fields(auto& field, auto& closing) {
    field.flag("has_summary", closing.has_summary);
    field.flag("past_result", closing.is_past_result);
  }
};

template <>
struct Layout<protocol::Saved> {
  static constexpr std::string_view name = "saved";
  static void fields(auto& field, auto& saved) { field.flag("is_last", saved.is_last); }
};

template <>
struct Layout<protocol::Finished> {
  static constexpr std::string_view name = "finished";
  static void fields(auto& field, auto& finished) {
    field("error", finished.error);
    field.flag("spoilt", finished.needs_restart);
    field("host_bytes", finished.host_bytes);
    field("device_bytes", finished.device_bytes);
    field("master_port", finished.master_port);
    field("summary", finished.summary);
    field("warnings", finished.warnings);
    field.flag("stops_run", finished.stops_run);
    field("changed_files", finished.changed_files);
    field("lanes", finished.lanes);
  }
};

template <>
struct Layout<protocol::Start> {
  static constexpr std::string_view name = "start";
  static void fields(auto& field, auto& start) {
    field("trainable", start.trainable);
    field("config", start.config);
    field("seed", start.seed);
    field("loop_seed", start.loop_seed);
    field("dir", start.dir);
    field("device", start.device);
    field("reason", start.reason);
    field("iteration", start.iteration);
    field("checkpoint", start.checkpoint);
    field("rank", start.rank);
    field("world_size", start.world_size);
    field("master_port", start.master_port);
    field.flag("at_limit", start.is_at_limit);
    field("until", start.until);
    field.flag("lane", start.is_lane);
    field.flag("metric_optional", start.is_metric_optional);
  }
};

template <>
struct Layout<protocol::Save> {
  static constexpr std::string_view name = "save";
  static void fields(auto& field, auto& save) {
    field("dir", save.dir);
    field.flag("pausing", save.pausing);
  }
};

template <>
struct Layout<protocol::Proceed> {
  static constexpr std::string_view name = "proceed";
  static void fields(auto& field, auto& proceed) {
    field.flag("at_limit", proceed.is_at_limit);
    field("until", proceed.until);
  }
};

template <>
struct Layout<protocol::Halt> : NoFields {
  static constexpr std::string_view name = "halt";
};

template <>
struct Layout<protocol::Step> : NoFields {
  static constexpr std::string_view name = "step";
};

namespace protocol {
namespace {

template <class Body>
std::string encode_envelope(AttemptId attempt, const Body& body) {
  std::string line;
  line.reserve(256);
  open_record(line, body);
  FieldWriter field(line);
  field("trial", attempt.trial);
  field("attempt", attempt.number);
  line += "}\n";
  return line;
}

template <class Body>
Envelope<Body> decode_envelope(Json object) {
  FieldReader field(std::move(object));
  Envelope<Body> envelope;
  read_record(field, envelope.body);
  field("trial", envelope.attempt.trial);
  field("attempt", envelope.attempt.number);
  return envelope;
}

}  // namespace

std::string encode(const Hello& hello) {
  std::string line;
  open_record(line, std::variant<Hello>(hello));
  return line + "}\n";
}

std::string encode(AttemptId attempt, const Message& message) {
  return encode_envelope(attempt, message);
}

std::string encode(AttemptId attempt, const Order& order) {
  return encode_envelope(attempt, order);
}

Hello decode_hello(std::string_view line) {
  FieldReader field(parse_json(line));
  std::variant<Hello> hello;
  read_record(field, hello);
  return std::get<Hello>(hello);
}

Envelope<Message> decode_message(std::string_view line) {
  return decode_envelope<Message>(parse_json(line, max_json_depth + 1));
}

Envelope<Order> decode_order(std::string_view line) {
  return decode_envelope<Order>(parse_json(line));
}

}  // namespace protocol
}  // namespace tune
