#include "tune/config/foreign_domains.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "tune/config/options.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

bool is_wandb_range(const Json& object) {
  static const std::set<std::string> words{"distribution", "min", "max",    "mu",
                                           "sigma",        "q",   "values", "probabilities"};
  const bool has_only_its_words =
      std::ranges::all_of(object.get_ref<const Json::object_t&>(),
                          [](const auto& member) { return words.contains(member.first); });
  const auto member = [&](const char* key) { return object.value(key, Json()); };
  return has_only_its_words &&
         ((member("min").is_number() && member("max").is_number()) || member("values").is_array() ||
          (member("distribution").is_string() && object.size() > 1));
}

// What to tell the user, if `node` is another tool's domain.
std::optional<std::string> advice_for(const Json& node) {
  constexpr const char* ours =
      R"(Write a domain such as {"uniform": [low, high]} or {"choice": […]}.)";
  if (node.is_string()) {
    const auto& text = node.get_ref<const std::string&>();
    if (!text.starts_with("tune.") || !text.ends_with(')')) return std::nullopt;
    return fmt::format("a config holds no Python calls. {}", ours);
  }
  if (!node.is_object()) return std::nullopt;
  if (node.contains("sample_from")) {
    return "JSON cannot hold a sample_from. Give tune.run a tune.sample_from(function), or derive "
           "the value in the trainable.";
  }
  if (is_wandb_range(node)) return fmt::format("this is a range of a W&B sweep. {}", ours);
  if (node.contains("_type") && node.contains("_value"))
    return fmt::format("this is a domain of NNI. {}", ours);
  return std::nullopt;
}

}  // namespace

void refuse_foreign_domains(const Json& space, const std::string& place) {
  if (!space.is_structured()) return;
  // An object inside a choice is a deliberate constant, whatever its shape.
  const bool are_options = place.ends_with(".choice") || place.ends_with(".grid_search");
  for (const auto& member : space.items()) {
    const std::string inner = space.is_array()
                                  ? fmt::format("{}[{}]", place, member.key())
                                  : fmt::format("{}.{}", place, printable(member.key()));
    if (const auto advice = are_options ? std::nullopt : advice_for(member.value())) {
      reject_config(inner,
                    *advice + R"( If it is meant as a constant, put it in {"choice": […]}.)");
    }
    refuse_foreign_domains(member.value(), inner);
  }
}

}  // namespace tune
