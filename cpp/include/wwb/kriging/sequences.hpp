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
    Mask mask;
    int visits;
    Node *child, *sibling;
    double *contrast, *inverse_diagonal;  // or null
    Node** next;  // by grid point: where the design goes from here, or null until it is known
  };

  // Without `enabled`, it has no root and keeps nothing.
  SequenceTree(int points, bool enabled)
      : points_(points),
        nodes_(enabled ? kMostLinks / std::max(points, 16) : 0),
        links_(nodes_.size() * points),
        numbers_(enabled ? kMostNumbers : 0) {}

  // Returns the empty sequence. Nodes of earlier episodes are no longer valid.
  Node* begin_episode() {
    if (nodes_.empty()) return nullptr;
    allowance_ = kNewPerEpisode;
    if (full_) {
      nodes_used_ = numbers_used_ = 0, full_ = false;
      add(kNoMask, nullptr);
    }
    return nodes_.data();
  }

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

  // Room for a node's numbers, or null until it has been met often enough to be worth the cache.
  double* room_for(Node* node, std::size_t count) {
    if (!node || node->visits < kVisitsToKeep) return nullptr;
    count = (count + kLine - 1) / kLine * kLine;
    if (numbers_used_ + count > numbers_.size()) return full_ = true, nullptr;
    return &numbers_[std::exchange(numbers_used_, numbers_used_ + count)];
  }

 private:
  static constexpr std::size_t kMostLinks = 1 << 19, kMostNumbers = 1 << 20, kLine = 8;
  // Deep sequences are seldom met again, and keeping them all would only sweep the cache.
  static constexpr int kNewPerEpisode = 4, kVisitsToKeep = 4;

  Node* add(Mask mask, Node* sibling) {
    Node** next = &links_[nodes_used_ * points_];
    std::fill_n(next, points_, nullptr);
    return &(nodes_[nodes_used_++] = {mask, 0, nullptr, sibling, nullptr, nullptr, next});
  }

  int points_;
  Buffer<Node> nodes_;
  Buffer<Node*> links_;
  Buffer<> numbers_;
  std::size_t nodes_used_ = 0, numbers_used_ = 0;
  int allowance_ = 0;
  bool full_ = true;
};

}  // namespace wwb::WWB_ISA
