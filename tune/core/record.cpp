#include "tune/core/record.hpp"

namespace tune {

bool FieldReader::take(Json& json, Json& object) {
  if (!json.is_object()) return false;
  object = std::move(json);
  return true;
}

bool FieldReader::take(Json& json, Config& config) {
  if (!json.is_object()) return false;
  config = Config(std::move(json));
  return true;
}

bool FieldReader::take(Json& json, bool& flag) {
  if (!json.is_boolean()) return false;
  flag = json.get<bool>();
  return true;
}

bool FieldReader::take(Json& json, std::int64_t& count) {
  count = as_integer(json).value_or(-1);
  return count >= 0 && count <= std::int64_t{1} << 53U;
}

bool FieldReader::take(Json& json, double& amount) {
  amount = json.is_number() ? json.get<double>() : -1;
  return amount >= 0;
}

bool FieldReader::take(Json& json, std::string& text) {
  if (!json.is_string()) return false;
  text = std::move(json.get_ref<std::string&>());
  return true;
}

bool FieldReader::take(Json& json, std::map<std::string, std::string>& texts) {
  if (!json.is_object() || !std::ranges::all_of(json, &Json::is_string)) return false;
  json.get_to(texts);
  return true;
}

}  // namespace tune
