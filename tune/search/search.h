#pragma once

#include <random>
#include <set>

#include "tune/search/cost_model.h"
#include "tune/search/space.h"

namespace ingot::tune {

/// Chooses which of a task's candidates to measure next. It never gives the same one twice.
class Search {
 public:
  Search(Space& space, uint64_t seed) : space_(space), generator_(seed) {}

  /// Takes note of a measurement, from this run or an earlier one. A later one of a candidate counts instead.
  void learn(const tir::Record& record);

  /// The default, unless it has been given or measured.
  std::vector<Candidate> start();
  /// Breeds from the fastest candidates so far, for some generations in which the model, trained on
  /// `records`, does the selecting. It gives none only if no candidate is left.
  std::vector<Candidate> evolve(size_t count, CostModel& model, std::span<const tir::Record> records);
  /// Draws all knobs at random. It too gives none only if no candidate is left.
  std::vector<Candidate> draw(size_t count);

 private:
  using Genome = std::vector<tir::Knob>;

  /// Settings that have been tried.
  struct Member {
    /// Absent for a record's until they are needed, and empty if the settings were refused.
    std::optional<Genome> genome;
    /// Absent unless they were measured.
    std::optional<double> gain;
    bool has_new_neighbours = true;
  };

  const Genome& genome_of(const tir::Settings& settings);
  std::vector<Genome> fittest(size_t count);
  Genome mutate(Genome genome);
  Genome cross(Genome genome, const Genome& other);
  /// New settings, the most promising first.
  std::vector<tir::Settings> breed(std::vector<Genome> parents, const CostModel& model);

  /// Goes through the settings until `found` holds `count` candidates that are valid and new.
  void take(std::vector<tir::Settings> settings, size_t count, std::vector<Candidate>& found);
  /// The same for all that differ in one knob from any tried, which leads everywhere in the end.
  void take_neighbours(size_t count, std::vector<Candidate>& found);
  void admit(std::optional<Candidate> candidate, std::vector<Candidate>& found);
  size_t pick(size_t count) { return generator_() % count; }

  Space& space_;
  std::mt19937_64 generator_;
  std::map<tir::Settings, Member> members_;
  std::set<std::string> identities_;
};

/// A record of the task with these knobs, and nothing else filled in.
tir::Record record_of(const Task& task, std::span<const tir::Knob> knobs);

}  // namespace ingot::tune
