#include "tune/views/tensorboard/records.hpp"

#include <bit>
#include <boost/crc.hpp>
#include <cstring>

#include "tune/core/json_text.hpp"
#include "tune/formats/protobuf.hpp"

namespace tune::tensorboard {
namespace {

// The field numbers below are those of TensorBoard's event.proto, summary.proto and
// hparams/plugin_data.proto.
using protobuf::bytes_of;
using protobuf::Message;

std::uint32_t masked_crc(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> castagnoli;
  castagnoli.process_bytes(bytes.data(), bytes.size());
  return std::rotr<std::uint32_t>(castagnoli.checksum(), 15) + 0xA282EAD8;
}

constexpr std::size_t header_size = 12;
constexpr std::size_t footer_size = 4;

std::string record_of(std::string_view event) {
  std::string record(bytes_of(std::uint64_t{event.size()}));
  record += bytes_of(masked_crc(record));
  return record.append(event).append(bytes_of(masked_crc(event)));
}

Message event_at(double wall_time, std::int64_t step) {
  return Message().real(1, wall_time).integer(2, static_cast<std::uint64_t>(step));
}

// It stands where `event_at` puts it: after the wall time, and its own key.
std::int64_t step_of(std::string_view event) {
  std::uint64_t step = 0;
  for (unsigned at = 10, shift = 0; at < event.size() && shift < 64; ++at, shift += 7) {
    const auto byte = static_cast<unsigned char>(event[at]);
    step |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return static_cast<std::int64_t>(step);
}

Message hyperparameter(const Json& value) {
  if (value.is_number()) return Message().real(2, value.get<double>());
  if (value.is_boolean()) return Message().integer(4, value.get<bool>() ? 1 : 0);
  return Message().text(3, value.is_string() ? value.get<std::string>() : to_text(value));
}

Message hyperparameters(const Config& config, double wall_time) {
  Message session_start = Message().real(5, wall_time);
  for (const auto& [path, value] : leaves(config.json())) {
    // As the text "null" it would turn a column of numbers into one that HParams cannot sort.
    if (value->is_null()) continue;
    session_start.repeat(1, Message().text(1, path).message(2, hyperparameter(*value)));
  }
  const Message plugin_data =
      Message().text(1, "hparams").message(2, Message().message(3, session_start));
  return Message().message(1, Message()
                                  .text(1, "_hparams_/session_start_info")
                                  .message(9, Message().message(1, plugin_data)));
}

}  // namespace

std::string opening_records(const Config& config, double wall_time) {
  constexpr std::uint64_t session_started = 1;
  return record_of(event_at(wall_time, 0).text(3, "brain.Event:2").bytes()) +
         record_of(
             event_at(wall_time, 0).message(7, Message().integer(1, session_started)).bytes()) +
         record_of(event_at(wall_time, 0).message(5, hyperparameters(config, wall_time)).bytes());
}

std::string result_record(const Result& result, double wall_time) {
  Message summary;
  for (const auto& [path, value] : leaves(result.metrics)) {
    if (const auto number = as_number(*value))
      summary.repeat(1, Message().text(1, path).real(2, static_cast<float>(*number)));
  }
  return record_of(event_at(wall_time, result.iteration).message(5, summary).bytes());
}

std::string_view records_up_to(std::string_view file, std::int64_t step) {
  std::string_view rest = file;
  while (rest.size() >= header_size + footer_size) {
    std::uint64_t size = 0;
    std::memcpy(&size, rest.data(), sizeof size);
    const std::string_view event = rest.substr(header_size, size);
    const std::string record = record_of(event);
    if (!rest.starts_with(record) || step_of(event) > step) break;
    rest.remove_prefix(record.size());
  }
  return file.substr(0, file.size() - rest.size());
}

}  // namespace tune::tensorboard
