// Steppers, one call at a time or in whole batches of episodes.
#include <pybind11/stl.h>

#include <mutex>
#include <optional>

#include "bindings.hpp"

namespace wwb::bindings {

Cube checked_cube(std::span<const Mask> levels, const Array<Mask>& representative) {
  Mask size = 1;
  for (const Mask count : levels) {
    require(count >= 2 && count <= table_size(kMaxFactors) / size, "the levels are out of range");
    size *= count;
  }
  require(size > 1, "the number of factors is out of range");
  const auto lowest = view(representative);
  require(lowest.empty() || std::ssize(lowest) == size, "each mask needs a representative");
  for (Mask mask = 0; mask < std::ssize(lowest); ++mask) {
    require(lowest[mask] >= 0 && lowest[mask] <= mask && lowest[lowest[mask]] == lowest[mask],
            "a representative is not the lowest mask of its class");
  }
  return {int(levels.size()), size, lowest};
}

namespace {

// A stepper whose arguments are checked. It works without the GIL, so it needs a lock of its own.
class CheckedStepper {
 public:
  CheckedStepper(Model model, std::uint64_t seed) : model_(std::move(model)), seed_(seed) {}

  void observe(Mask mask, double value) {
    require_masks({&mask, 1}, model_.cube().size());
    require_finite({&value, 1});
    exclusively([&] {
      stepper_->observe(mask, value);
      observed_.emplace_back(mask, value);
    });
  }

  Mask propose(const Array<std::uint8_t>& open, const Array<Mask>& pending) {
    require_shape(open, {model_.cube().size()});
    require(std::ranges::any_of(view(open), std::identity{}), "no candidate is open");
    require_masks(view(pending), model_.cube().size());
    Mask choice = kNoMask;
    exclusively([&, flags = view(open), masks = view(pending)] {
      choice = stepper_->propose(flags, masks);
    });
    return choice;
  }

  Array<double> predict() {
    Array<double> table(model_.cube().size());
    exclusively([&, cells = mutable_view(table)] { stepper_->predict(cells); });
    return table;
  }

 private:
  template <class Action>
  void exclusively(Action action) {
    const py::gil_scoped_release release;
    const std::lock_guard lock(mutex_);
    const Interruptible scope(raise_signals);
    try {
      if (!stepper_) restart();
      action();
    } catch (...) {
      stepper_.reset();  // it may have been stopped halfway through an update
      throw;
    }
  }

  void restart() {
    stepper_ = model_.start();
    stepper_->reset(seed_);
    for (const auto& [mask, value] : observed_) stepper_->observe(mask, value);
  }

  Model model_;
  std::uint64_t seed_;
  std::vector<std::pair<Mask, double>> observed_;
  std::unique_ptr<Stepper> stepper_;
  std::mutex mutex_;
};

void run_episodes(const Model& model, const Array<double>& tables,
                  const Array<std::uint64_t>& seeds, const Array<std::int64_t>& budgets,
                  const std::optional<Array<Mask>>& orders, std::pair<double, double> bounds,
                  const py::object& settings, std::optional<Array<double>> scores,
                  std::optional<Array<Mask>> purchases, int threads,
                  std::optional<Array<double>> estimates, bool anchored,
                  const std::optional<Array<std::uint8_t>>& allowed) {
  const Cube cube = model.cube();
  const Mask count = tables.size() / cube.size();
  require_shape(tables, {count, cube.size()});
  require(!anchored || cube.canonical(cube.size() - 1) != 0, "both anchors are in one class");
  if (allowed) require_shape(*allowed, {cube.size()});
  require(budgets.size() > 0 && std::ranges::is_sorted(view(budgets)), "budgets must ascend");
  require_masks(view(budgets), cube.size() + 1);
  const Mask most = view(budgets).back();

  EpisodeBatch batch{.cube = cube,
                     .table_count = count,
                     .tables = tables.data(),
                     .seeds = view(seeds),
                     .budgets = view(budgets),
                     .anchors = anchored ? kAnchors : 0,
                     .allowed = allowed ? view(*allowed) : std::span<const std::uint8_t>{},
                     .bounds = {bounds.first, bounds.second},
                     .settings = score_settings(settings)};
  if (orders) {
    const bool shared = orders->ndim() == 3 && orders->shape(1) == 1;
    require_shape(*orders, {seeds.size(), shared ? 1 : count, most});
    require_masks(view(*orders), cube.size(), kNoMask);
    batch.orders = orders->data();
    batch.order_seed_stride = orders->shape(1) * most;
    batch.order_table_stride = shared ? 0 : most;
  }
  if (scores) {
    require(cube.size() == table_size(cube.factors), "only two levels are scored");
    require_shape(*scores, {kScoreCount, budgets.size(), seeds.size(), count});
    batch.scores = scores->mutable_data();
  }
  if (purchases) {
    require_shape(*purchases, {seeds.size(), count, most});
    batch.purchases = purchases->mutable_data();
  }
  if (estimates) {
    require_shape(*estimates, {budgets.size(), seeds.size(), count, cube.size()});
    batch.estimates = estimates->mutable_data();
  }
  const auto make_worker = [&] {
    const std::shared_ptr<Stepper> stepper = model.start();
    return [stepper, runner = WWB_FASTEST(kEpisodeKernels).episodes(batch, *stepper)](
               Mask first, Mask last) { runner(first, last); };
  };
  // Equal chunks, of which each thread can take as many.
  const std::int64_t episodes = count * seeds.size(), workers = std::max(threads, 1);
  const std::int64_t chunks = (episodes / workers / model.together() + 1) * workers;
  run(episodes, threads, make_worker, episodes / chunks + 1);
}

py::tuple explore(const Model& model, const py::object& measure, std::uint64_t seed, Mask budget,
                  std::pair<double, double> bounds, const py::object& check) {
  const Cube cube = model.cube();
  require(cube.canonical(cube.size() - 1) != 0, "both anchors are in one class");
  require_masks({&budget, 1}, cube.size());
  const auto value_of = [&](Mask mask) {
    const py::gil_scoped_acquire acquire;
    const py::object result = measure(mask);
    if (PyFloat_Check(result.ptr())) {
      const double value = PyFloat_AS_DOUBLE(result.ptr());
      if (std::abs(value) <= kMaxMagnitude) return value;
    }
    const double value = check(mask, result).cast<double>();
    require_finite({&value, 1});
    return value;
  };
  const LoneEpisode episode{cube, value_of, seed, budget, {bounds.first, bounds.second}};
  Array<double> table(cube.size());
  EpisodeRecord record;
  const auto& kernels = WWB_FASTEST(kEpisodeKernels);
  auto [stepper, made_by] = std::exchange(model.spare, {});
  if (made_by != &kernels) stepper = model.start();
  {
    const std::span<double> cells = mutable_view(table);
    const py::gil_scoped_release release;
    const Interruptible scope(raise_signals);
    record = kernels.explore(episode, *stepper, cells);
  }
  // Allocating takes a third of a small episode. A large one's buffers are not worth holding.
  if (cube.size() * (budget + kAnchors) <= 1 << 14) model.spare = {stepper, &kernels};
  return py::make_tuple(Array<Mask>(record.masks.size(), record.masks.data()),
                        Array<double>(record.values.size(), record.values.data()), table);
}

}  // namespace

void bind_episodes(py::module_& module) {
  py::class_<CheckedStepper>(module, "Stepper")
      .def("observe", &CheckedStepper::observe)
      .def("propose", &CheckedStepper::propose)
      .def("predict", &CheckedStepper::predict);

  py::class_<Model>(module, "Model")
      .def("start",
           [](const Model& model, std::uint64_t seed) {
             return std::make_unique<CheckedStepper>(model, seed);
           })
      .def("run", run_episodes, py::arg("tables"), py::arg("seeds"), py::arg("budgets"),
           py::arg("orders"), py::arg("bounds"), py::arg("settings"), py::arg("scores").noconvert(),
           py::arg("purchases").noconvert(), py::arg("threads"),
           py::arg("estimates").noconvert() = py::none(), py::arg("anchored") = true,
           py::arg("allowed") = py::none())
      .def("explore", explore, py::arg("measure"), py::arg("seed"), py::arg("budget"),
           py::arg("bounds"), py::arg("check"));
}

}  // namespace wwb::bindings
