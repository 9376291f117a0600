#include "tune/views/report/report.hpp"

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/views/report/comparison_data.hpp"
#include "tune/views/report/report_data.hpp"

namespace tune {
namespace {

// With no "<" in it, nothing can end the script element that holds it.
std::string embeddable(const Json& data) {
  std::string text;
  for (const char letter : to_text(data)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace

std::string report_page(const std::vector<ExperimentDir>& dirs,
                        const std::filesystem::path& parts) {
  const bool is_one = dirs.size() == 1;
  const std::string data = embeddable(is_one ? report_data(dirs.front()) : comparison_data(dirs));
  // In the template, {{NAME}} stands for the data or for a file beside it.
  const std::string frame = read_file(parts / (is_one ? "report.html" : "comparison.html"));
  std::string page;
  std::size_t done = 0;
  for (std::size_t open = frame.find("{{"); open != std::string::npos;
       open = frame.find("{{", done)) {
    const std::size_t close = frame.find("}}", open);
    const std::string name = frame.substr(open + 2, close - open - 2);
    page.append(frame, done, open - done).append(name == "data" ? data : read_file(parts / name));
    done = close + 2;
  }
  return page.append(frame, done);
}

}  // namespace tune
