// Masks and their equivalence classes.
#include "wwb/tables/masks.hpp"

#include "bindings.hpp"
#include "wwb/tables/equivalence.hpp"

namespace wwb::bindings {

namespace {

// For items so quick that timing them, as `run` does, would cost more than doing them.
void in_slices(Mask count, const Worker& worker) {
  constexpr Mask kSlice = 1 << 20;
  for (Mask first = 0; first < count; first += kSlice) {
    worker(first, std::min(first + kSlice, count));
    raise_signals();
  }
}

}  // namespace

void bind_masks(py::module_& module) {
  module.def("edges", [](int factors) {
    Array<Mask> out({Mask{factors}, table_size(factors) / 2, Mask{2}});
    const Interruptible scope(raise_signals);
    edges(factors, out.mutable_data());
    return out;
  });

  module.def("subcube", [](Mask on, Mask free) {
    require_masks(std::array{on, free}, table_size(kMaxFactors));
    Array<Mask> out(Mask{1} << factors_on(free));
    subcube(on, free, out.mutable_data());
    return out;
  });

  module.def("masks_to_bits", [](const Array<Mask>& masks, int factors) {
    require_masks(view(masks), table_size(factors));
    Array<std::uint8_t> bits({masks.size(), py::ssize_t{factors}});
    const Worker worker = [=, from = view(masks), to = bits.mutable_data()](Mask first, Mask last) {
      masks_to_bits(from.subspan(first, last - first), factors, to + first * factors);
    };
    in_slices(masks.size(), worker);
    return bits;
  });

  module.def("bits_to_masks", [](const Array<std::uint8_t>& bits) {
    require(bits.ndim() == 2 && bits.shape(1) >= 1 && bits.shape(1) <= kMaxFactors,
            "bits must be rows of factors");
    Array<Mask> masks(bits.shape(0));
    const Worker worker = [factors = int(bits.shape(1)), from = bits.data(),
                           to = mutable_view(masks)](Mask first, Mask last) {
      bits_to_masks(from + first * factors, factors, to.subspan(first, last - first));
    };
    in_slices(masks.size(), worker);
    return masks;
  });

  module.def("representatives", [](int factors, const Array<Mask>& rules) {
    require_shape(rules, {rules.size() / 3, 3});
    require_masks(view(rules), table_size(factors));
    std::vector<Rule> parsed;
    for (py::ssize_t i = 0; i < rules.shape(0); ++i)
      parsed.push_back({rules.at(i, 0), rules.at(i, 1), rules.at(i, 2)});
    Array<Mask> lowest(table_size(factors));
    const Interruptible scope(raise_signals);
    representatives(parsed, mutable_view(lowest));
    return lowest;
  });

  module.def("class_means",
             [](const Array<double>& tables, int factors, const Array<Mask>& lowest) {
               const Cube cube = checked_cube(factors, lowest);
               const py::ssize_t count = tables.size() / cube.size();
               require_shape(tables, {count, cube.size()});
               require_shape(lowest, {cube.size()});
               Array<double> out({count, py::ssize_t(cube.size())});
               const Interruptible scope(raise_signals);
               class_means(tables.data(), count, cube.representative, out.mutable_data());
               return out;
             });
}

}  // namespace wwb::bindings
