// What a batch has worked out for each sequence of masks.
//
// Episodes on different tables often begin with the same purchases, and under a fixed design all
// do. So sequences are kept in a tree, and one that was seen before costs a lookup. What is kept is
// exactly what would be computed again, so no result depends on the batch.
#pragma once

#include <algorithm>
#include <utility>

#include "wwb/episodes/stepper.hpp"
#include "wwb/simd/memory.hpp"

namespace wwb::WWB_ISA {

class SequenceTree {
 public:
  // A sequence, by its last mask.
  struct Node {
    std::int32_t mask, visits;
    Node *child, *sibling;
    double *contrast, *inverse_diagonal;  // or null
    // By grid point: the number of the node that the design goes to, or 0 until that is known.
    std::uint16_t* next;
  };

  // Numbers are worth their room in the cache only if many episodes read them. A sequence that was
  // given, and not chosen, is likely to be given again, so such a visit counts for more.
  static constexpr int kVisitsToKeep = 24, kGivenVisit = 12;

  explicit SequenceTree(int points)
      : points_(points), nodes_(kMostNodes), links_(kMostNodes * points), numbers_(kMostNumbers) {}

  // Makes room for new sequences, which may invalidate every node.
  void begin_round(int episodes) {
    allowance_ = episodes * kNewPerEpisode;
    if (!full_) return;
    nodes_used_ = numbers_used_ = 0, full_ = false;
    add(kNoMask, nullptr);
  }

  Node* root() { return nodes_.data(); }
  Node* numbered(std::uint16_t number) { return &nodes_[number]; }
  std::uint16_t number_of(const Node* node) const { return node ? node - nodes_.data() : 0; }

  // Returns the longer sequence, or null if it is not kept.
  Node* follow(Node* parent, Mask mask) {
    for (Node* node = parent->child; node; node = node->sibling) {
      if (node->mask == mask) return node;
    }
    if (nodes_used_ == nodes_.size()) full_ = true;
    if (nodes_used_ == nodes_.size() || allowance_ == 0) return nullptr;
    --allowance_;
    return parent->child = add(mask, parent->child);
  }

  // Room for a node's numbers, or null until it has had enough visits.
  double* room_for(const Node& node, std::size_t count) {
    if (node.visits < kVisitsToKeep) return nullptr;
    count = (count + kLine - 1) / kLine * kLine;
    if (numbers_used_ + count > numbers_.size()) return full_ = true, nullptr;
    return &numbers_[std::exchange(numbers_used_, numbers_used_ + count)];
  }

 private:
  static constexpr std::size_t kMostNodes = 1 << 15, kMostNumbers = 1 << 20, kLine = 8;
  // Deep sequences are seldom met again, and keeping them all would only sweep the cache.
  static constexpr int kNewPerEpisode = 8;

  Node* add(Mask mask, Node* sibling) {
    std::uint16_t* next = &links_[nodes_used_ * points_];
    std::fill_n(next, points_, 0);
    return &(
        nodes_[nodes_used_++] = {std::int32_t(mask), 0, nullptr, sibling, nullptr, nullptr, next});
  }

  int points_;
  Buffer<Node> nodes_;
  Buffer<std::uint16_t> links_;
  Buffer<> numbers_;
  std::size_t nodes_used_ = 0, numbers_used_ = 0;
  int allowance_ = 0;
  bool full_ = true;
};

}  // namespace wwb::WWB_ISA
