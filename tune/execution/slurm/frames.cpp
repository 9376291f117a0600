#include "tune/execution/slurm/frames.hpp"

#include <fmt/format.h>

#include <charconv>

#include "tune/core/json.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune::cluster {

void append_frame(std::string& out, const Frame& frame) {
  fmt::format_to(std::back_inserter(out), "{}{} {}:{}{}", static_cast<char>(frame.kind), frame.id,
                 frame.payload.size(), frame.payload, frame.payload.ends_with('\n') ? "" : "\n");
}

void FrameReader::append(std::string_view bytes) {
  bytes_.erase(0, start_).append(bytes);
  start_ = 0;
}

std::optional<Frame> FrameReader::next() {
  const std::string_view rest = std::string_view(bytes_).substr(start_);
  const std::size_t colon = rest.find_first_of(":\n");
  if (colon == std::string_view::npos) return std::nullopt;
  const auto refuse = [&] { return Error("sent what is no frame: " + printable(rest, 80)); };
  if (colon < 4 || rest[colon] != ':') throw refuse();

  Frame frame{.kind = static_cast<Kind>(rest.front())};
  std::uint32_t size = 0;
  const char* space = std::from_chars(&rest[1], &rest[colon], frame.id).ptr;
  if (*space != ' ' || std::from_chars(space + 1, &rest[colon], size).ptr != &rest[colon])
    throw refuse();
  frame.payload = rest.substr(colon + 1, size);
  const std::size_t last = colon + size + (frame.payload.ends_with('\n') ? 0 : 1);
  if (rest.size() <= last) return std::nullopt;
  if (rest[last] != '\n') throw refuse();
  start_ += last + 1;
  return frame;
}

std::string encode(const Launch& launch) {
  return to_text({{"command", launch.command},
                  {"working_dir", launch.working_dir.string()},
                  {"environment", launch.environment},
                  {"leads_group", launch.leads_group}});
}

Launch decode_launch(std::string_view payload) {
  const Json json = parse_json(payload);
  return {.command = json.at("command"),
          .working_dir = json.at("working_dir").get<std::string>(),
          .environment = json.at("environment"),
          .leads_group = json.at("leads_group")};
}

std::string encode(const Exit& exit) {
  return to_text(Json::array({exit.cause, exit.description}));
}

Exit decode_exit(std::string_view payload) {
  const Json fields = parse_json(payload);
  return {.cause = fields.at(0), .description = fields.at(1)};
}

std::string encode(const Node& node) {
  Json gpus = Json::array();
  for (const Gpu& gpu : node.gpus)
    gpus.push_back({{"id", gpu.id}, {"bytes", gpu.bytes}, {"sharing", gpu.sharing}});
  return to_text({{"cpu", node.cpu}, {"gpus", gpus}});
}

Node decode_node(std::string_view payload) {
  const Json json = parse_json(payload);
  Node node{.cpu = json.at("cpu")};
  for (const Json& gpu : json.at("gpus")) {
    node.gpus.push_back(
        {.id = gpu.at("id"), .bytes = gpu.at("bytes"), .sharing = gpu.at("sharing")});
  }
  return node;
}

}  // namespace tune::cluster
