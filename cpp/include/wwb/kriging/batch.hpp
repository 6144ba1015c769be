// A batch of kriging episodes, played as a tree.
//
// Episodes on different tables often begin with the same purchases, and under a fixed design all
// do. The contrasts and the gains depend on the masks alone, so episodes go on together until their
// purchases differ, and the tree is walked depth first. No result depends on the batch.
#pragma once

#include "wwb/episodes/table_episodes.hpp"
#include "wwb/kriging/kriging.hpp"

namespace wwb::WWB_ISA {

template <class Group>
class KrigingEpisodes {
 public:
  KrigingEpisodes(const EpisodeBatch& batch, Kriging<Group>& model)
      : batch_(batch),
        model_(model),
        path_(batch.cube, batch.allowed),
        reporter_(batch),
        longest_(int(batch.budgets.back()) + batch.anchors),
        points_(grid_points(model.settings())),
        branch_by_point_(points_),
        branch_to_(batch.cube.size()) {
    const std::size_t fitting = kSolutionBytes / sizeof(Group) / model.groups() / (longest_ + 1);
    if (!solves_once()) solutions_.resize(std::max(fitting, kFewestSolutions));
  }

  void operator()(std::int64_t first, std::int64_t last) {
    episodes_.clear(), episodes_.reserve(last - first);
    for (std::int64_t number = first; number < last; ++number)
      episodes_.push_back({reporter_.table_of(number), reporter_.order_of(number), number,
                           int(number - first + 1), kNone});
    episodes_.back().next = kNone;
    for (branches_ = {{0, kNoMask, 0, int(last - first), 0}}; !branches_.empty();) {
      Branch branch = branches_.back();
      branches_.pop_back();
      if (branch.length < path_.size())
        path_.truncate(branch.length), model_.truncate(branch.length);
      if (!solves_once() && episodes_[branch.first].solution == kNone) give_solutions(branch);
      if (branch.mask != kNoMask) model_.push(path_.take(branch.mask));
      visit(branch);
    }
  }

 private:
  static constexpr int kNone = -1;
  // The solutions in use should stay in a cache.
  static constexpr std::size_t kSolutionBytes = 1 << 20, kFewestSolutions = 64;
  // Up to this many measurements, solving from nothing is cheaper than splitting a large branch.
  static constexpr int kShallow = 5;

  struct Episode {
    const double* table;
    const Mask* order;
    std::int64_t number;
    int next, solution;  // the next episode of its branch, and its place in solutions_
  };
  // Episodes that go on to `mask` from the first `length` measurements of the path.
  struct Branch {
    int length;
    Mask mask;
    int first, count;             // of a linked list of episodes
    int reported;                 // how many of the budgets they have passed
    const Mask* order = nullptr;  // if it is known that they all have this one
  };

  bool solves_once() const { return batch_.orders && batch_.budgets.size() == 1; }

  // Each episode keeps its own solution from here on. Those for which there is none wait.
  void give_solutions(Branch& branch) {
    const int count = std::min(branch.count, int(solutions_.size()));
    if (count < branch.count && branch.length < kShallow) return;
    Episode* episode = nullptr;
    for (int i = 0, at = branch.first; i < count; ++i, at = episode->next) {
      episode = &episodes_[at], episode->solution = i;
      solutions_[i].reserve(longest_, model_.groups());
    }
    if (count == branch.count) return;
    model_.fork();
    branches_.push_back(branch);
    branches_.back().first = std::exchange(episode->next, kNone), branches_.back().count -= count;
  }

  // Reports the budgets that are spent, and sorts the episodes by their next purchase.
  void visit(const Branch& branch) {
    const int length = path_.size(), spent = length - batch_.anchors;
    const int budgets = int(batch_.budgets.size());
    int due = branch.reported;
    while (spent >= 0 && due < budgets && (batch_.budgets[due] <= spent || path_.is_exhausted()))
      ++due;
    const std::size_t siblings = branches_.size();
    const auto branch_to = [&](Mask mask) {
      std::size_t index = branch_to_[mask];
      if (index < siblings || index >= branches_.size() || branches_[index].mask != mask) {
        branch_to_[mask] = index = branches_.size();
        branches_.push_back({length, mask, kNone, 0, due});
      }
      return int(index);
    };
    if (spent < 0 || (due == branch.reported && !batch_.orders && length <= 2)) {
      // Each of two values predicts the other, so until there are three all grid points tie.
      const Mask mask = spent < 0 ? path_.anchor() : model_.choose(0, path_.open());
      branches_.push_back({length, mask, branch.first, branch.count, due});
    } else if (due == branch.reported && branch.order && branch.order[spent] != kNoMask) {
      branches_.push_back(
          {length, branch.order[spent], branch.first, branch.count, due, branch.order});
    } else if (due == budgets || batch_.orders) {
      for_each(branch, [&](Episode& episode) {
        const Mask mask = due < budgets ? episode.order[spent] : kNoMask;
        const int passed = mask == kNoMask ? budgets : due;
        if (passed > branch.reported && reporter_.wants_estimates())
          report(episode, solved(episode, model_.last_step()), branch.reported, passed);
        if (mask == kNoMask) reporter_.finish(episode.number, path_);
        return mask == kNoMask ? kNone : branch_to(mask);
      });
    } else {
      std::ranges::fill(branch_by_point_, kNone);
      for_each(branch, [&, step = model_.last_step()](Episode& episode) {
        const Solution<Group>& solution = solved(episode, step);
        if (due > branch.reported) report(episode, solution, branch.reported, due);
        int& chosen = branch_by_point_[solution.point()];
        if (chosen == kNone) chosen = branch_to(model_.choose(solution.point(), path_.open()));
        return chosen;
      });
    }
    if (branches_.size() > siblings + 1) model_.fork();
  }

  // Puts each episode on the branch that `next(episode)` gives, if any.
  WWB_NOINLINE WWB_FLATTEN void for_each(const Branch& branch, auto next) {
    count_work(branch.count * points_ * path_.size() + batch_.cube.size());
    for (int at = branch.first; at != kNone;) {
      Episode& episode = episodes_[at];
      const int own = std::exchange(at, episode.next), index = next(episode);
      if (index == kNone) continue;
      Branch& to = branches_[index];
      to.order = to.count == 0 || to.order == episode.order ? episode.order : nullptr;
      episode.next = std::exchange(to.first, own), ++to.count;
    }
  }

  const Solution<Group>& solved(const Episode& episode, const LastStep<Group>& step) {
    Solution<Group>& solution = episode.solution == kNone ? scratch_ : solutions_[episode.solution];
    if (episode.solution == kNone) scratch_.clear();
    const auto value = [table = episode.table, masks = path_.masks().data()](int i) {
      return table[masks[i]];
    };
    if (step.size > 0) model_.update(solution, step, value);
    return solution;
  }

  WWB_NOINLINE WWB_FLATTEN void report(const Episode& episode, const Solution<Group>& solution,
                                       int budget, int end) {
    for (; budget < end; ++budget) {
      count_work(batch_.cube.size());
      reporter_.report(episode.number, budget, episode.table, path_,
                       [&](std::span<double> table) { model_.predict(solution, table); });
    }
  }

  void count_work(std::int64_t operations) {
    if ((work_ += operations) > 1 << 16) work_ = 0, checkpoint();
  }

  const EpisodeBatch& batch_;
  Kriging<Group>& model_;
  Path path_;
  Reporter reporter_;
  int longest_, points_;
  std::vector<Solution<Group>> solutions_;
  Solution<Group> scratch_;
  std::vector<Episode> episodes_;
  std::vector<Branch> branches_;  // a stack
  // The places there of the branches from the path, by grid point and by mask, once they are made.
  std::vector<int> branch_by_point_, branch_to_;
  std::int64_t work_ = 0;
};

}  // namespace wwb::WWB_ISA
