#include "tune/execution/script/regex.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/regex.hpp>
#include <utility>

#include "tune/core/error.hpp"

namespace tune {

struct Regex::Compiled {
  boost::regex expression;
};

Regex::Regex(const std::string& text) {
  try {
    compiled_ = std::make_shared<Compiled>(Compiled{boost::regex(text)});
  } catch (const boost::regex_error& error) {
    throw Error(fmt::format("it is no regular expression: {}", error.what()));
  }
}

std::optional<Regex::Match> Regex::search(std::string_view text,
                                          const std::vector<std::string>& names) const {
  boost::cmatch found;
  try {
    if (!boost::regex_search(text.data(), text.data() + text.size(), found, compiled_->expression))
      return std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  const auto view = [](const boost::csub_match& group) {
    return group.matched ? std::string_view(group.first, group.second) : std::string_view();
  };
  Match match{.whole = view(found[0])};
  for (const std::string& name : names) match.groups.push_back(view(found[name]));
  for (int index = 1; std::cmp_less(index, found.size()); ++index) {
    const auto is_this = [&](const std::string& name) { return &found[name] == &found[index]; };
    if (std::ranges::none_of(names, is_this)) match.groups.push_back(view(found[index]));
  }
  return match;
}

std::vector<std::string> Regex::find_all(std::string_view text, int group) const {
  return {boost::cregex_token_iterator(text.data(), text.data() + text.size(),
                                       compiled_->expression, group),
          {}};
}

std::size_t Regex::group_count() const { return compiled_->expression.mark_count(); }

}  // namespace tune
