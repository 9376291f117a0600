#include "tune/execution/slurm/slurm_command.hpp"

#include "tune/core/error.hpp"
#include "tune/execution/local/finished_command.hpp"

namespace tune::cluster {

std::string query_slurm(LocalHost& host, const std::vector<std::string>& command) {
  for (int tries = 1;; ++tries) {
    const FinishedCommand answer = run_to_end(host, command);
    if (answer.failure.empty()) return answer.output;
    if (tries == 3) throw UsageError(answer.failure);
  }
}

}  // namespace tune::cluster
