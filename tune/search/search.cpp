#include "tune/search/search.h"

#include <algorithm>

#include "driver/parallel.h"
#include "plan/algorithm.h"
#include "runtime/core/interruption.h"

namespace ingot::tune {
namespace {

constexpr size_t kParents = 8;
constexpr size_t kGenerations = 3;
constexpr size_t kChildren = 128;
constexpr size_t kSurvivors = 24;
/// One candidate in so many is chosen without asking the model, which knows nothing of a knob never turned.
constexpr size_t kExploring = 4;
/// Trees give many candidates the same score. This much noise spreads the choice over all that are close.
constexpr double kScoreNoise = 0.02;

}  // namespace

tir::Record record_of(const Task& task, std::span<const tir::Knob> knobs) {
  tir::Record record{.kernel = task.kernel.hash, .knobs = tir::turned(knobs), .features = task.features};
  for (const tir::Knob& knob : knobs) {
    if (knob.value != knob.usual) record.usual[knob.name] = knob.usual;
  }
  return record;
}

void Search::learn(const tir::Record& record) {
  identities_.insert(record.identity());
  members_[record.knobs].gain = record.gain();
}

std::vector<Candidate> Search::start() {
  std::vector<Candidate> found;
  if (!members_.contains({})) admit(space_.untuned(), found);
  return found;
}

std::vector<Candidate> Search::evolve(size_t count, CostModel& model, std::span<const tir::Record> records) {
  const std::vector<Genome> parents = fittest(kParents);
  Genome knobs;
  for (const Genome& parent : parents) knobs.insert(knobs.end(), parent.begin(), parent.end());
  model.train(records, space_.task().kernel.hash, knobs);

  std::vector<Candidate> found;
  std::vector<tir::Settings> unranked;
  for (size_t i = 0; i < 2 * count; ++i)
    unranked.push_back(tir::turned(mutate(parents[pick(1 + pick(parents.size()))])));
  take(unranked, count / kExploring, found);
  take(breed(parents, model), count, found);
  take_neighbours(count, found);
  return found;
}

std::vector<Candidate> Search::draw(size_t count) {
  std::vector<Candidate> found;
  // Once most draws are repeats, the rest of the space is quicker found by walking it.
  for (size_t draws = 0; found.size() < count && draws < 4 * count;) {
    std::vector<std::optional<Candidate>> drawn(count - found.size());
    const uint64_t seed = generator_();
    driver::for_each_in_parallel(drawn.size(), [&](size_t i) { drawn[i] = space_.draw(seed + i); });
    for (std::optional<Candidate>& candidate : drawn) admit(std::move(candidate), found);
    draws += drawn.size();
  }
  if (members_.empty()) found = start();
  take_neighbours(count, found);
  return found;
}

const Search::Genome& Search::genome_of(const tir::Settings& settings) {
  std::optional<Genome>& genome = members_.at(settings).genome;
  if (!genome) genome = space_.make(settings).value_or(Candidate()).knobs;
  return *genome;
}

std::vector<Search::Genome> Search::fittest(size_t count) {
  std::multimap<double, const tir::Settings*, std::greater<>> ranking;
  for (const auto& [settings, member] : members_) {
    if (member.gain > 0) ranking.emplace(*member.gain, &settings);
  }
  std::vector<Genome> genomes;
  for (auto next = ranking.begin(); next != ranking.end() && genomes.size() < count; ++next)
    genomes.push_back(genome_of(*next->second));
  if (genomes.empty()) genomes.push_back(space_.untuned().knobs);
  return genomes;
}

Search::Genome Search::mutate(Genome genome) {
  std::vector<tir::Knob*> knobs;
  for (tir::Knob& knob : genome) {
    // An algorithm changes more than any knob of a rule, so it gets more chances.
    if (knob.options.size() > 1) knobs.insert(knobs.end(), plan::is_algorithm_knob(knob.name) ? 2 : 1, &knob);
  }
  if (knobs.empty()) return genome;
  tir::Knob& knob = *knobs[pick(knobs.size())];
  const size_t count = knob.options.size();
  const size_t at = std::ranges::lower_bound(knob.options, knob.value) - knob.options.begin();
  const size_t neighbour = at == 0 || (at + 1 < count && pick(2) == 0) ? at + 1 : at - 1;
  knob.value = knob.options[pick(2) == 0 ? neighbour : (at + 1 + pick(count - 1)) % count];
  // What suited one algorithm may not suit the next, whose usual values are a better start.
  for (tir::Knob& other : genome) {
    if (plan::is_algorithm_knob(knob.name) && !plan::is_algorithm_knob(other.name) && pick(2) == 0)
      other.value = other.usual;
  }
  return genome;
}

Search::Genome Search::cross(Genome genome, const Genome& other) {
  for (tir::Knob& knob : genome) {
    const auto twin = std::ranges::find(other, knob.name, &tir::Knob::name);
    if (twin != other.end() && std::ranges::binary_search(knob.options, twin->value) && pick(2) == 0)
      knob.value = twin->value;
  }
  return genome;
}

std::vector<tir::Settings> Search::breed(std::vector<Genome> parents, const CostModel& model) {
  std::multimap<double, Genome, std::greater<>> ranking;
  std::set<tir::Settings> born;
  const size_t measured = parents.size();
  for (size_t generation = 0; generation < kGenerations; ++generation) {
    std::vector<Genome> children;
    std::vector<tir::Record> questions;
    for (size_t i = 0; i < kChildren; ++i) {
      const Genome& parent = parents[pick(1 + pick(parents.size()))];
      Genome child = pick(4) == 0 ? cross(parent, parents[pick(parents.size())]) : mutate(parent);
      tir::Record question = record_of(space_.task(), child);
      if (members_.contains(question.knobs) || !born.insert(question.knobs).second) continue;
      children.push_back(std::move(child));
      questions.push_back(std::move(question));
    }
    const std::vector<float> gains = model.predict(questions);
    for (size_t i = 0; i < children.size(); ++i) {
      // The further from what was measured, the more likely a knob that the model is wrong about.
      const double doubt = static_cast<double>(generation) / 4 + static_cast<double>(pick(1024)) / 1024;
      ranking.emplace(gains[i] * (1 - kScoreNoise * doubt), std::move(children[i]));
    }
    parents.resize(measured);
    for (auto next = ranking.begin(); next != ranking.end() && parents.size() < kSurvivors; ++next)
      parents.push_back(next->second);
  }
  std::vector<tir::Settings> settings;
  for (const auto& [score, genome] : ranking) settings.push_back(tir::turned(genome));
  return settings;
}

void Search::take(std::vector<tir::Settings> settings, size_t count, std::vector<Candidate>& found) {
  for (auto next = settings.begin(); next != settings.end() && found.size() < count;) {
    std::vector<tir::Settings> batch;
    for (; next != settings.end() && found.size() + batch.size() < count; ++next) {
      if (members_.try_emplace(*next).second) batch.push_back(std::move(*next));
    }
    std::vector<std::optional<Candidate>> made(batch.size());
    driver::for_each_in_parallel(batch.size(), [&](size_t i) { made[i] = space_.make(batch[i]); });
    for (size_t i = 0; i < batch.size(); ++i) {
      // Settings that come out as others have the same neighbours as those.
      members_[batch[i]] = {.genome = Genome(), .has_new_neighbours = false};
      admit(std::move(made[i]), found);
    }
    runtime::check_interruption();
  }
}

void Search::take_neighbours(size_t count, std::vector<Candidate>& found) {
  while (found.size() < count) {
    const auto open =
        std::ranges::find_if(members_, [](const auto& entry) { return entry.second.has_new_neighbours; });
    if (open == members_.end()) return;
    Genome genome = genome_of(open->first);
    std::vector<tir::Settings> neighbours;
    for (tir::Knob& knob : genome) {
      const int64_t value = knob.value;
      for (const int64_t option : knob.options) {
        knob.value = option;
        neighbours.push_back(tir::turned(genome));
      }
      knob.value = value;
    }
    take(neighbours, count, found);
    open->second.has_new_neighbours = found.size() == count;
  }
}

void Search::admit(std::optional<Candidate> candidate, std::vector<Candidate>& found) {
  if (!candidate) return;
  Member& member = members_[tir::turned(candidate->knobs)];
  if (!member.genome || member.genome->empty()) member = {candidate->knobs, member.gain};
  if (identities_.insert(candidate->identity()).second) found.push_back(std::move(*candidate));
}

}  // namespace ingot::tune
