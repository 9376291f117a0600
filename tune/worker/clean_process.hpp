#pragma once

#include <functional>
#include <ios>
#include <vector>

#include "tune/core/descriptor.hpp"
#include "tune/core/json.hpp"

namespace tune::worker {

/// Puts back what a trial has changed for the whole process: the working directory, the format of
/// the standard streams, the environment, an alarm, and each runtime's settings.
class CleanProcess {
 public:
  /// What is set now is what each trial starts with.
  CleanProcess();

  /// Call it after each trial. While a class trainable's object is kept, its settings stay.
  void after_trial();
  void keep_for_object() { is_object_kept_ = has_object_ = true; }
  /// Puts back the settings, for when that object is given up.
  void put_back_settings();
  [[nodiscard]] bool has_object() const { return has_object_; }

  /// What `work` changes stays for later trials.
  void keeping(const std::function<void()>& work);

 private:
  void put_back_environment();

  Descriptor working_dir_;
  std::ios output_format_{nullptr};
  std::ios error_format_{nullptr};
  Json environment_;
  // The entries of `environ` when it last equalled `environment_`. Comparing these costs little.
  std::vector<const char*> entries_;
  Json settings_;
  // From the end of a trial to `after_trial`, and until the settings are put back.
  bool is_object_kept_ = false;
  bool has_object_ = false;
};

}  // namespace tune::worker
