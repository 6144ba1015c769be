// What each grid point stands for: a kernel of Hamming distance, and a nugget.
#pragma once

#include "wwb/settings.hpp"
#include "wwb/tables/transforms.hpp"

namespace wwb::WWB_ISA {

class KernelGrid {
 public:
  KernelGrid(int factors, const KrigingSettings& settings)
      : settings_(settings), orders_(factors + 1) {
    for (std::size_t start = 0; start < settings.spectra.size(); start += orders_) {
      for (const double nugget : settings.nuggets) points_.push_back({kernels(), nugget});
      convolutions_.emplace_back(factors, &settings.spectra[start]);
    }
  }

  int points() const { return int(points_.size()); }
  int kernels() const { return int(convolutions_.size()); }
  int kernel(int point) const { return points_[point].kernel; }
  double nugget(int point) const { return points_[point].nugget; }
  // K, and Q where it too depends on distance alone.
  const double* profile(int point) const { return &settings_.profiles[kernel(point) * orders_]; }
  const double* gain_profile(int point) const {
    return &settings_.gain_profiles[kernel(point) * orders_];
  }
  void convolve(int point, double* table) const { convolutions_[kernel(point)](table); }

 private:
  struct Point {
    int kernel;
    double nugget;
  };

  const KrigingSettings& settings_;
  int orders_;
  std::vector<Point> points_;
  std::vector<Convolution> convolutions_;
};

}  // namespace wwb::WWB_ISA
