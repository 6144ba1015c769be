// The structured model.
#include <cstring>
#include <mutex>
#include <numeric>

#include "bindings.hpp"
#include "wwb/structured/entry.hpp"

namespace wwb::bindings {
namespace {

using SharedSettings = std::shared_ptr<const StructuredSettings>;

constexpr int kMostEffort = 1 << 20, kMostGroups = 1024, kMostPoints = 1 << 14;

bool within(const auto& values, double lowest, double highest) {
  return std::ranges::all_of(values, [=](double x) { return x >= lowest && x <= highest; });
}

std::vector<Effort> checked_efforts(const py::object& from) {
  const auto numbers = field<int>(from, "efforts");
  std::vector<Effort> efforts(numbers.size() * sizeof(int) / sizeof(Effort));
  require(!efforts.empty() && within(numbers, 0, kMostEffort), "an effort is out of range");
  std::memcpy(efforts.data(), numbers.data(), efforts.size() * sizeof(Effort));
  for (const Effort& effort : efforts) {
    require(within(std::array{effort.groups, effort.voters, effort.rounds}, 1, kMostGroups),
            "an effort is out of range");
  }
  return efforts;
}

void check_priors(const StructuredSettings& settings) {
  const std::size_t slots = settings.slots();
  require(settings.priors.size() == slots * kQuantiles && settings.move_weights.size() == slots &&
              settings.gate_chances.size() == 2 &&
              std::ssize(settings.closing) == settings.all_levels(),
          "the priors have the wrong shape");
  require(settings.typical.size() == slots, "the typical particle has the wrong shape");
  for (std::size_t slot = 0; slot < slots; ++slot) {
    require(settings.typical[slot] < (is_gate(int(slot)) ? 1u : kQuantiles),
            "a particle is out of range");
  }
  const auto weight = [&](int slot) { return settings.move_weights[slot]; };
  require(within(settings.move_weights, 0, 1e6) && weight(kCoupling) > 0 && weight(kNoise) > 1e-6 &&
              within(settings.closing, 1e-6, 1) && within(settings.gate_chances, 0, 1) &&
              within(std::array{settings.least_effect, settings.unseen_effect}, 1e-6, 1e6) &&
              within(std::array{settings.walk_width}, 0, 1),
          "the sampler's rates are out of range");
  require(
      settings.factors() > 1 || (within(settings.gate_chances, 0, 0) &&
                                 weight(slot_of(0, kGate)) + weight(slot_of(0, kSecondGate)) == 0),
      "a lone factor has no guard");
}

void check_runs(const StructuredSettings& settings, Runs runs) {
  const std::size_t d = settings.factors();
  require(runs.size() % d == 0, "a run needs a code for each factor");
  for (std::size_t first = 0; first < runs.size(); first += d) {
    for (std::size_t f = 0; f < d; ++f) {
      require(settings.splines[f] || runs[first + f] < settings.levels[f],
              "a level code is out of range");
    }
  }
}

void check_panels(const StructuredSettings& settings) {
  const std::size_t points = settings.panel_runs.size() / settings.factors() / settings.panels;
  check_runs(settings, settings.panel_runs);
  require(settings.panel_runs.size() == points * settings.factors() * settings.panels &&
              points <= kMostPoints && !settings.edge_weights.empty() &&
              settings.panel_edges.size() == 2 * settings.edge_weights.size() * settings.panels &&
              within(settings.panel_edges, 0, double(points) - 1),
          "the panels have the wrong shape");
}

SharedSettings structured_settings(const py::object& from) {
  const auto real = [&](const char* name) { return from.attr(name).cast<float>(); };
  const auto whole = [&](const char* name) {
    const int number = from.attr(name).cast<int>();
    require(number >= 1 && number <= kMostPoints, "a setting is out of range");
    return number;
  };
  StructuredSettings settings{
      .levels = field<int>(from, "levels"),
      .splines = field<int>(from, "splines"),
      .places = field<float>(from, "places"),
      .priors = field<float>(from, "priors"),
      .move_weights = field<float>(from, "move_weights"),
      .typical = field<std::uint32_t>(from, "typical"),
      .efforts = checked_efforts(from),
      .gate_chances = field<float>(from, "gate_chances"),
      .closing = field<float>(from, "closing"),
      .rest_on_chance = real("rest_on_chance"),
      .panel_runs = field<Code>(from, "panel_runs"),
      .panel_edges = field<int>(from, "panel_edges"),
      .edge_weights = field<float>(from, "edge_weights"),
      .weighs_effects = from.attr("weighs_effects").cast<bool>(),
      .panels = whole("panels"),
      .candidates = whole("candidates"),
      .most_pending = whole("most_pending"),
      .most_learned = whole("most_learned"),
      .bout_factors = whole("bout_factors"),
      .bout_moves = whole("bout_moves"),
      .features = whole("features"),
      .resolution = real("resolution"),
      .tail_ratio = real("tail_ratio"),
      .least_scale = real("least_scale"),
      .jitter = real("jitter"),
      .resample_power = real("resample_power"),
      .plain_limit = real("plain_limit"),
      .design_nugget = real("design_nugget"),
      .walk_chance = real("walk_chance"),
      .walk_width = real("walk_width"),
      .further_chance = real("further_chance"),
      .bold_runs = real("bold_runs"),
      .no_gate_chance = real("no_gate_chance"),
      .least_effect = real("least_effect"),
      .unseen_effect = real("unseen_effect"),
      .first_level = {0},
  };
  require(settings.factors() >= 1 && settings.factors() <= kMostFactors &&
              within(settings.levels, 2, kMostLevels),
          "the factors or their levels are out of range");
  std::partial_sum(settings.levels.begin(), settings.levels.end(),
                   std::back_inserter(settings.first_level));
  require(std::ssize(settings.places) == settings.all_levels() &&
              std::ranges::equal(settings.splines, settings.levels,
                                 [](int spline, int count) { return !spline || count > 3; }),
          "the levels' places have the wrong shape");
  check_priors(settings), check_panels(settings);
  return std::make_shared<const StructuredSettings>(std::move(settings));
}

Runs checked_runs(const StructuredSettings& settings, const Array<Code>& runs) {
  check_runs(settings, view(runs));
  return view(runs);
}

std::vector<Observation> checked_observations(const StructuredSettings& settings, Runs runs,
                                              const Array<double>& table) {
  const py::ssize_t count = runs.size() / settings.factors();
  require_shape(table, {count, sizeof(Observation) / sizeof(double)});
  require_finite(view(table));
  std::vector<Observation> observations;
  for (py::ssize_t i = 0; i < count; ++i) {
    const double* row = table.data(i);
    observations.push_back({row[0], row[1], row[2], row[3], row[4]});
    require(row[1] > 0 && row[2] >= 0 && row[4] >= 0 && row[4] < kMostRuns,
            "an observation is out of range");
  }
  return observations;
}

void check_particles(const StructuredSettings& settings, const Array<std::uint32_t>& particles) {
  require(particles.ndim() == 3 && particles.size() > 0, "there are no particles");
  require_shape(particles, {particles.shape(0), settings.slots(), kGroup});
  for (py::ssize_t i = 0; i < particles.size(); ++i) {
    const int slot = i / kGroup % settings.slots();
    const std::uint32_t end = is_gate(slot) ? 2 * (settings.all_levels() + 1) : kQuantiles;
    require(particles.data()[i] < end, "a particle is out of range");
  }
}

// A compiled object with the settings that it refers to. One thread works on it at a time.
template <class Compiled>
struct Held {
  SharedSettings settings;
  std::unique_ptr<Compiled> compiled;
  py::ssize_t observations = 0, particles = 0;
  std::mutex mutex;

  // Releases the GIL, and lets Ctrl-C through.
  void work(const std::function<void()>& call) {
    run(1, 1, [&] {
      return [&](Mask, Mask) {
        const std::lock_guard lock(mutex);
        call();
      };
    });
  }

  py::ssize_t count(Runs runs) const { return runs.size() / settings->factors(); }

  template <class T>
  Array<T> filled(std::vector<py::ssize_t> shape, const std::function<void(T*)>& fill) {
    Array<T> out(shape);
    work([&, data = out.mutable_data()] { fill(data); });
    return out;
  }
};

void bind_sampler(py::module_& module) {
  using Self = Held<StructuredSampler>;
  py::class_<Self>(module, "StructuredSampler")
      .def(py::init([](const py::object& from, std::uint64_t seed) {
        auto self = std::make_unique<Self>();
        self->settings = structured_settings(from);
        self->compiled = WWB_FASTEST(kStructuredKernels).sampler(*self->settings, seed);
        return self;
      }))
      .def("observe",
           [](Self& self, const Array<Code>& codes, const Array<double>& table) {
             const Runs runs = checked_runs(*self.settings, codes);
             const auto seen = checked_observations(*self.settings, runs, table);
             require(self.observations + self.count(runs) <= kMostRuns, "there are too many runs");
             self.observations += self.count(runs);
             self.work([&] { self.compiled->observe(runs, seen); });
           })
      .def("particles",
           [](Self& self, bool final) {
             std::vector<std::uint32_t> words;
             self.work([&] { words = self.compiled->particles(final); });
             const py::ssize_t slots = self.settings->slots(), lanes = kGroup;
             return Array<std::uint32_t>({std::ssize(words) / slots / lanes, slots, lanes},
                                         words.data());
           })
      .def("choose", [](Self& self, const Array<Code>& open, const Array<Code>& waiting, int count,
                        bool balance) {
        const Runs candidates = checked_runs(*self.settings, open);
        const Runs pending = checked_runs(*self.settings, waiting);
        require(self.count(candidates) + self.count(pending) <= kMostPoints,
                "there are too many runs");
        std::vector<int> chosen;
        self.work([&] { chosen = self.compiled->choose(candidates, pending, count, balance); });
        return Array<int>(std::ssize(chosen), chosen.data());
      });
}

void bind_mixture(py::module_& module) {
  using Self = Held<StructuredMixture>;
  py::class_<Self>(module, "StructuredMixture")
      .def(py::init([](const py::object& from, const Array<Code>& codes, const Array<double>& table,
                       const Array<std::uint32_t>& particles) {
        auto self = std::make_unique<Self>();
        const StructuredSettings& settings = *(self->settings = structured_settings(from));
        const Runs runs = checked_runs(settings, codes);
        const auto seen = checked_observations(settings, runs, table);
        require(!seen.empty() && seen.size() <= kMostRuns, "the number of runs is out of range");
        check_particles(settings, particles);
        self->observations = std::ssize(seen), self->particles = particles.shape(0) * kGroup;
        self->work([&, words = view(particles)] {
          self->compiled = WWB_FASTEST(kStructuredKernels).mixture(settings, runs, seen, words);
        });
        return self;
      }))
      .def_property_readonly("origin", [](Self& self) { return self.compiled->origin(); })
      .def_property_readonly("range", [](Self& self) { return self.compiled->range(); })
      .def("likelihoods",
           [](Self& self) {
             return self.filled<float>({self.particles},
                                       [&](float* out) { self.compiled->likelihoods(out); });
           })
      .def("noises",
           [](Self& self) {
             return self.filled<float>({self.particles},
                                       [&](float* out) { self.compiled->noises(out); });
           })
      .def("held_out",
           [](Self& self) {
             return self.filled<float>({self.observations, self.particles},
                                       [&](float* out) { self.compiled->held_out(out); });
           })
      .def("keys",
           [](Self& self, const Array<Code>& codes) {
             const Runs runs = checked_runs(*self.settings, codes);
             return self.filled<std::uint32_t>(
                 {self.count(runs), self.particles},
                 [&](std::uint32_t* out) { self.compiled->keys(runs, out); });
           })
      .def("predict",
           [](Self& self, const Array<Code>& codes) {
             const Runs runs = checked_runs(*self.settings, codes);
             return self.filled<double>({self.count(runs)},
                                        [&](double* out) { self.compiled->predict(runs, out); });
           })
      .def("quantiles",
           [](Self& self, const Array<Code>& codes, const Array<float>& scores,
              const Array<float>& noise) {
             const Runs runs = checked_runs(*self.settings, codes);
             require(scores.size() % kGroup == 0 &&
                         (noise.size() == 0 || noise.size() == scores.size()),
                     "scores must fill whole groups");
             return self.filled<float>({self.count(runs), scores.size()},
                                       [&, at = view(scores), errors = view(noise)](float* out) {
                                         self.compiled->quantiles(runs, at, errors, out);
                                       });
           })
      .def("draws", [](Self& self, const Array<Code>& codes, const Array<std::uint8_t>& noisy,
                       const Array<float>& amplitudes, std::uint64_t seed) {
        const Runs runs = checked_runs(*self.settings, codes);
        require(noisy.size() == self.count(runs) && amplitudes.size() % kGroup == 0,
                "draws must fill whole groups, and each run needs a flag");
        return self.filled<float>({self.count(runs), amplitudes.size()},
                                  [&, flags = view(noisy), by = view(amplitudes)](float* out) {
                                    self.compiled->draws(runs, flags, by, seed, out);
                                  });
      });
}

}  // namespace

void bind_structured(py::module_& module) {
  module.def("structured",
             [](int factors, const Array<Mask>& representative, const py::object& from) {
               const SharedSettings settings = structured_settings(from);
               require(settings->factors() == factors && within(settings->levels, 2, 2),
                       "the settings are not those of this cube");
               return Model(checked_cube(factors, representative), [=](Cube cube) {
                 return WWB_FASTEST(kStructuredKernels).stepper(cube, *settings);
               });
             });
  bind_sampler(module), bind_mixture(module);
}

}  // namespace wwb::bindings
