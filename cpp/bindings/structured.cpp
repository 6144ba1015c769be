// The structured model.
#include <cstring>

#include "bindings.hpp"
#include "wwb/structured/entry.hpp"

namespace wwb::bindings {
namespace {

constexpr Mask kParticleSize = std::tuple_size_v<Particle>;
constexpr int kMostEffort = 4096;

std::vector<Effort> checked_efforts(const py::object& from) {
  const auto numbers = field<int>(from, "efforts");
  std::vector<Effort> efforts(numbers.size() * sizeof(int) / sizeof(Effort));
  require(!efforts.empty(), "there are no efforts");
  require(std::ranges::max(numbers) <= kMostEffort, "an effort is out of range");
  std::memcpy(efforts.data(), numbers.data(), efforts.size() * sizeof(Effort));
  for (const Effort& effort : efforts) {
    require(effort.particles > 0 && effort.particles % 8 == 0 && effort.voters > 0 &&
                effort.voters % 4 == 0,
            "particles must fill whole vectors");
  }
  return efforts;
}

StructuredSettings structured_settings(const py::object& from, int factors) {
  require(factors >= 1 && factors <= kMaxStructuredFactors,
          "the number of factors is out of range");
  const auto real = [&](const char* name) { return from.attr(name).cast<double>(); };
  const auto whole = [&](const char* name) { return from.attr(name).cast<int>(); };
  const StructuredSettings settings{
      .priors = field<double>(from, "priors"),
      .offsets = field<double>(from, "offsets"),
      .move_kinds = field<std::int64_t>(from, "move_kinds"),
      .efforts = checked_efforts(from),
      .resolution = real("resolution"),
      .least_scale = real("least_scale"),
      .jitter = real("jitter"),
      .growth = real("growth"),
      .resample_power = real("resample_power"),
      .walk_chance = real("walk_chance"),
      .further_chance = real("further_chance"),
      .walk_reach = whole("walk_reach"),
      .least_effect = real("least_effect"),
      .unseen_effect = real("unseen_effect"),
      .whole_cube = whole("whole_cube"),
      .candidates = whole("candidates"),
      .faces = whole("faces"),
      .most_pending = whole("most_pending"),
  };
  require(settings.priors.size() == kParameterKinds * kPriorLevels &&
              !settings.move_kinds.empty() && settings.walk_reach >= 0 &&
              settings.walk_reach < kPriorLevels && settings.whole_cube >= 2 &&
              settings.candidates > 0 && settings.most_pending >= 0,
          "the structured settings have the wrong shape");
  require(settings.further_chance < 1 && settings.growth >= 1 && settings.growth <= 4,
          "the sampler's rates are out of range");
  require_masks(settings.move_kinds, kParameterKinds);
  const auto require_codes = [&](Parameter kind, double end) {
    const auto prior = std::span(settings.priors).subspan(kind * kPriorLevels, kPriorLevels);
    require(std::ranges::all_of(prior, [=](double code) { return code >= 0 && code < end; }),
            "a prior's code is out of range");
  };
  require_codes(kWarp, double(settings.offsets.size() * settings.offsets.size()));
  require_codes(kGating, 2), require_codes(kGate, 4 * factors),
      require_codes(kSecondGate, 4 * factors);
  return settings;
}

void require_measurements(int factors, const Array<Mask>& masks, const Array<double>& values) {
  require(masks.size() == values.size(), "each mask needs one value");
  require_masks(view(masks), table_size(factors));
  require_finite(view(values));
}

Array<std::int16_t> structured_particles(int factors, const py::object& from,
                                         const Array<Mask>& masks, const Array<double>& values,
                                         std::uint64_t seed) {
  const StructuredSettings settings = structured_settings(from, factors);
  require_measurements(factors, masks, values);
  std::vector<Particle> particles;
  run(1, 1, [&, at = view(masks), y = view(values)] {
    return [&, at, y](Mask, Mask) {
      particles = WWB_FASTEST(kStructuredKernels).particles(factors, settings, at, y, seed);
    };
  });
  return Array<std::int16_t>({Mask(particles.size()), kParticleSize}, particles.front().data());
}

Array<double> structured_likelihoods(int factors, const py::object& from, const Array<Mask>& masks,
                                     const Array<double>& values,
                                     const Array<std::int16_t>& levels) {
  const StructuredSettings settings = structured_settings(from, factors);
  require_measurements(factors, masks, values);
  std::vector<Particle> particles(levels.size() / kParticleSize / 8 * 8);
  require_shape(levels, {std::ssize(particles), kParticleSize});
  require(!particles.empty() &&
              std::ranges::all_of(view(levels),
                                  [](int level) { return level >= 0 && level < kPriorLevels; }),
          "a particle is out of range");
  std::memcpy(particles.data(), levels.data(), levels.nbytes());
  Array<double> found(particles.size());
  WWB_FASTEST(kStructuredKernels)
      .likelihoods(factors, settings, view(masks), view(values), particles, found.mutable_data());
  return found;
}

}  // namespace

void bind_structured(py::module_& module) {
  module.def("structured", [](int factors, const Array<Mask>& representative,
                              const py::object& from) {
    const auto settings = std::make_shared<StructuredSettings>(structured_settings(from, factors));
    return Model(factors, representative, [=](Cube cube, bool) {
      return WWB_FASTEST(kStructuredKernels).stepper(cube, *settings);
    });
  });
  module.def("structured_particles", structured_particles);
  module.def("structured_likelihoods", structured_likelihoods);
}

}  // namespace wwb::bindings
