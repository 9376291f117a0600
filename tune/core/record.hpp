#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "tune/core/config.hpp"
#include "tune/core/ids.hpp"
#include "tune/core/json.hpp"
#include "tune/core/json_text.hpp"

// Facts and messages are records: structs stored as flat JSON objects. Each is described once, for
// reading and writing alike, by a specialisation of Layout:
//
//   template <> struct Layout<TrialPaused> {
//     static constexpr std::string_view name = "trial_paused";
//     static void fields(auto& field, auto& fact) { field("trial", fact.trial); }
//   };
//
// An enum's Layout has `names`, in the order of its values.

namespace tune {

template <class T>
struct Layout;

/// Appends `,"key":value` to a string for each field. An empty optional is left out.
class FieldWriter {
 public:
  explicit FieldWriter(std::string& out) : out_(&out) {}

  template <class T>
  void operator()(std::string_view key, const T& value) {
    out_->append(",\"").append(key).append("\":");
    put(value);
  }

  template <class T>
  void operator()(std::string_view key, const std::optional<T>& value) {
    if (value) (*this)(key, *value);
  }

  /// It is left out if it is false.
  void flag(std::string_view key, bool is_set) {
    if (is_set) (*this)(key, is_set);
  }

 private:
  void put(const Json& value) { append_text(*out_, value); }
  void put(const Config& config) { put(config.json()); }

  template <class Kind>
  void put(Id<Kind> id) {
    put(id.value);
  }

  template <class T>
  void put(const std::vector<T>& items) {
    *out_ += '[';
    for (const T& item : items) {
      if (&item != items.data()) *out_ += ',';
      put(item);
    }
    *out_ += ']';
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      out_->append(1, '"')
          .append(Layout<T>::names.at(static_cast<std::size_t>(value)))
          .push_back('"');
    } else if constexpr (std::is_arithmetic_v<T>) {
      append_number(*out_, value);
    } else {
      append_text(*out_, value);
    }
  }

  std::string* out_;
};

/// Moves fields out of a JSON object, and throws an Error for one that is missing or of the wrong
/// kind. Integers are counts: from 0 to 2^53. Fields it is not asked for are ignored.
class FieldReader {
 public:
  explicit FieldReader(Json object) : object_(std::move(object)) {
    if (!object_.is_object()) throw Error("it is not a JSON object");
  }
  FieldReader(const FieldReader&) = delete;
  FieldReader& operator=(const FieldReader&) = delete;
  // Json's own destructor would first move the members to the heap, to avoid recursion.
  ~FieldReader() { object_.clear(); }

  template <class T>
  void operator()(std::string_view key, T& value) {
    const auto found = object_.find(key);
    if (found == object_.end()) throw Error(fmt::format("\"{}\" is missing", key));
    if (!take(*found, value)) {
      throw Error(fmt::format("\"{}\" cannot be {}", key, to_excerpt(*found)));
    }
  }

  template <class T>
  void operator()(std::string_view key, std::optional<T>& value) {
    const auto found = object_.find(key);
    if (found != object_.end() && !found->is_null()) (*this)(key, value.emplace());
  }

  /// It is false if it is left out.
  void flag(std::string_view key, bool& is_set) {
    std::optional<bool> given;
    (*this)(key, given);
    is_set = given.value_or(false);
  }

 private:
  static bool take(Json& json, Json& object);
  static bool take(Json& json, Config& config);
  static bool take(Json& json, bool& flag);
  static bool take(Json& json, std::int64_t& count);
  static bool take(Json& json, double& amount);
  static bool take(Json& json, std::string& text);
  static bool take(Json& json, std::map<std::string, std::string>& texts);

  template <class T>
  static bool take(Json& json, std::vector<T>& items) {
    return json.is_array() &&
           std::ranges::all_of(json, [&](Json& item) { return take(item, items.emplace_back()); });
  }

  template <class Kind>
  static bool take(Json& json, Id<Kind>& id) {
    return take(json, id.value);
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  static bool take(Json& json, Enum& value) {
    if (!json.is_string()) return false;
    const auto& names = Layout<Enum>::names;
    const auto found = std::find(names.begin(), names.end(), json.get_ref<const std::string&>());
    if (found == names.end()) return false;
    value = static_cast<Enum>(found - names.begin());
    return true;
  }

  Json object_;
};

/// Appends `{"type":"…"` and the record's fields to `out`. The caller closes the object.
template <class... Records>
void open_record(std::string& out, const std::variant<Records...>& record) {
  std::visit(
      [&]<class Record>(const Record& each) {
        out.append(R"({"type":")").append(Layout<Record>::name).push_back('"');
        FieldWriter writer(out);
        Layout<Record>::fields(writer, each);
      },
      record);
}

/// Reads whichever record the object's "type" names.
template <class... Records>
void read_record(FieldReader& reader, std::variant<Records...>& record) {
  std::string type;
  reader("type", type);
  const bool known =
      ((type == Layout<Records>::name &&
        (Layout<Records>::fields(reader, record.template emplace<Records>()), true)) ||
       ...);
  if (!known) throw Error(fmt::format("\"type\" cannot be {}", to_excerpt(type)));
}

}  // namespace tune
