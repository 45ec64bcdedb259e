#pragma once

#include <map>
#include <string>
#include <vector>

#include "shardwave/trainer/infer/sampling.h"
#include "shardwave/trainer/recipes/recipe.h"

namespace shardwave {

/// Takes the artifacts of one batch after another, and writes their files.
class SampleWriter {
 public:
  explicit SampleWriter(const SamplingJob& job);

  std::int64_t count() const { return std::ssize(lines_); }

  /// The artifacts are contiguous and on the CPU. `origins` say what each item was made from.
  void add(std::vector<Artifact> artifacts, const std::vector<Json>& origins);
  Samples finish(const Recipe& recipe);

 private:
  /// A file in the job's folder that may be written.
  std::filesystem::path checked(const std::string& name, std::string_view signature = {}) const;
  void write(const Artifact& artifact);
  void write_stack(const std::filesystem::path& path, const std::vector<Artifact>& rows);

  const SamplingJob& job_;
  std::vector<Json> lines_;
  std::vector<std::filesystem::path> files_;
  std::vector<Artifact> unsaved_;
  std::map<std::string, std::vector<Artifact>> stacks_;
};

}  // namespace shardwave
