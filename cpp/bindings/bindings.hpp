// What the binding files share. Python words the errors that users see; the checks here only keep
// a wrong call from touching memory that it should not.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>

#include "wwb/episodes/threads.hpp"

namespace wwb::bindings {

namespace py = pybind11;

// Arguments of this type are declared `noconvert` when written to, or writes would go to a copy.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

constexpr int kMaxThreads = 1024;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

inline void require_shape(const py::array& array, std::initializer_list<py::ssize_t> shape) {
  require(std::ranges::equal(std::span(array.shape(), array.ndim()), shape),
          "an array has the wrong shape");
}

inline Mask table_size(int factors) {
  require(factors >= 1 && factors <= kMaxFactors, "the number of factors is out of range");
  return Mask{1} << factors;
}

inline void require_masks(std::span<const Mask> masks, Mask size, Mask lowest = 0) {
  require(std::ranges::all_of(masks, [=](Mask mask) { return mask >= lowest && mask < size; }),
          "a mask is out of range");
}

inline void require_finite(std::span<const double> values) {
  require(std::ranges::all_of(values, [](double x) { return std::isfinite(x); }),
          "a value is not finite");
}

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), std::size_t(array.size())};
}

template <class T>
std::span<T> mutable_view(Array<T>& array) {
  return {array.mutable_data(), std::size_t(array.size())};
}

// One array of a settings tuple, flattened.
template <class T>
std::vector<T> field(const py::object& settings, const char* name) {
  const auto array = settings.attr(name).cast<Array<T>>();
  return {array.data(), array.data() + array.size()};
}

inline ScoreSettings score_settings(const py::object& settings) {
  return {settings.attr("zero").cast<double>(), settings.attr("tie").cast<double>(),
          settings.attr("noisy").cast<bool>()};
}

inline void raise_signals() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// Releases the GIL, and lets Ctrl-C through.
inline void run(std::int64_t count, int threads, const std::function<Worker()>& make_worker,
                std::int64_t least = 1) {
  require(threads >= 1 && threads <= kMaxThreads, "the number of threads is out of range");
  const py::gil_scoped_release release;
  in_parallel(count, threads, raise_signals, make_worker, least);
}

// A method's settings on one cube: it starts steppers, and runs batches of episodes.
class Model {
 public:
  using Start = std::function<std::unique_ptr<Stepper>(Cube cube)>;

  // `start` owns the settings that its steppers refer to. A batch gains from playing up to
  // `together` episodes in one call.
  Model(Cube cube, Start start, std::int64_t together = 1)
      : factors_(cube.factors),
        cells_(cube.cells),
        together_(together),
        representative_(cube.representative.begin(), cube.representative.end()),
        start_(std::move(start)) {}

  Cube cube() const { return {factors_, cells_, representative_}; }
  std::int64_t together() const { return together_; }
  std::unique_ptr<Stepper> start() const { return start_(cube()); }

  // The stepper of the last small episode, and the kernels that ran it. The GIL guards both.
  mutable std::pair<std::shared_ptr<Stepper>, const void*> spare;

 private:
  int factors_;
  std::int64_t cells_, together_;
  std::vector<Mask> representative_;
  Start start_;
};

// Checks that `representative` is empty, or maps each mask to a fixed point no higher than it.
Cube checked_cube(std::span<const Mask> levels, const Array<Mask>& representative);
inline Cube checked_cube(int factors, const Array<Mask>& representative) {
  table_size(factors);
  return checked_cube(std::vector<Mask>(factors, 2), representative);
}

void bind_masks(py::module_& module);
void bind_tables(py::module_& module);
void bind_episodes(py::module_& module);
void bind_kriging(py::module_& module);
void bind_structured(py::module_& module);

}  // namespace wwb::bindings
