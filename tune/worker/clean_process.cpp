#include "tune/worker/clean_process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tune/worker/runtime.hpp"

namespace tune::worker {
namespace {

std::span<char* const> environment_entries() {
  std::size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  return {environ, count};
}

Json read_environment() {
  Json variables = Json::object();
  for (const std::string_view entry : environment_entries()) {
    if (const std::size_t equals = entry.find('='); equals != std::string_view::npos)
      variables[std::string(entry.substr(0, equals))] = entry.substr(equals + 1);
  }
  return variables;
}

Json read_settings() {
  Json settings = Json::object();
  all_runtimes().save_settings(settings);
  return settings;
}

void adopt_changes(Json& kept, const Json& before, const Json& after) {
  for (const auto& [name, value] : after.items()) {
    if (before.value(name, Json()) != value) kept[name] = value;
  }
  for (const auto& entry : before.items()) {
    if (!after.contains(entry.key())) kept.erase(entry.key());
  }
}

}  // namespace

CleanProcess::CleanProcess()
    : working_dir_(".", O_PATH), environment_(read_environment()), settings_(read_settings()) {
  // Unbuffered, so that a crash loses nothing that was printed before it.
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  std::cout << std::unitbuf;
  output_format_.copyfmt(std::cout);
  error_format_.copyfmt(std::cerr);
}

void CleanProcess::after_trial() {
  working_dir_.check(::fchdir(working_dir_.number()), "go back to");
  std::cout.clear();
  std::cout.copyfmt(output_format_);
  std::cerr.clear();
  std::cerr.copyfmt(error_format_);
  if (!std::exchange(is_object_kept_, false)) put_back_settings();
}

void CleanProcess::put_back_settings() {
  has_object_ = false;
  ::alarm(0);
  if (!std::ranges::equal(environment_entries(), entries_)) put_back_environment();
  if (!settings_.empty() && read_settings() != settings_) all_runtimes().load_settings(settings_);
}

void CleanProcess::keeping(const std::function<void()>& work) {
  const Json environment = read_environment();
  const Json settings = read_settings();
  work();
  adopt_changes(environment_, environment, read_environment());
  adopt_changes(settings_, settings, read_settings());
}

void CleanProcess::put_back_environment() {
  const Json now = read_environment();
  for (const auto& entry : now.items()) {
    if (!environment_.contains(entry.key())) ::unsetenv(entry.key().c_str());
  }
  for (const auto& [name, value] : environment_.items()) {
    if (now.value(name, Json()) != value)
      ::setenv(name.c_str(), value.get_ref<const std::string&>().c_str(), 1);
  }
  const auto entries = environment_entries();
  entries_.assign(entries.begin(), entries.end());
}

}  // namespace tune::worker
