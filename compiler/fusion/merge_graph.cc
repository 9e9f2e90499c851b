#include "compiler/fusion/merge_graph.h"

#include <algorithm>
#include <utility>

namespace fusor {

int MergeGraph::AddNode(const std::set<int>& producers) {
  const int node = static_cast<int>(nodes_.size());
  nodes_.push_back({.producers = producers, .rank = node});
  for (const int producer : producers) nodes_[producer].consumers.insert(node);
  return node;
}

std::vector<int> MergeGraph::Between(int start, int limit, std::set<int> Node::* edges) const {
  const auto [low, high] = std::minmax(nodes_[start].rank, nodes_[limit].rank);
  std::set<int> seen;
  for (std::vector<int> pending = {start}; !pending.empty();) {
    const Node& node = nodes_[pending.back()];
    pending.pop_back();
    for (const int next : node.*edges) {
      if (low < nodes_[next].rank && nodes_[next].rank < high && seen.insert(next).second)
        pending.push_back(next);
    }
  }
  std::vector<int> found(seen.begin(), seen.end());
  std::ranges::sort(found, {}, [&](int node) { return nodes_[node].rank; });
  return found;
}

bool MergeGraph::CanMerge(int a, int b) const {
  if (nodes_[a].rank > nodes_[b].rank) std::swap(a, b);
  return std::ranges::none_of(Between(a, b, &Node::consumers),
                              [&](int node) { return consumers(node).contains(b); });
}

void MergeGraph::Merge(int kept, int absorbed) {
  // What feeds the later node moves ahead of the merged one, and what follows the earlier one
  // moves behind it, reusing the ranks that they all had (Pearce and Kelly's method).
  const bool kept_first = nodes_[kept].rank < nodes_[absorbed].rank;
  const int early = kept_first ? kept : absorbed;
  const int late = kept_first ? absorbed : kept;
  std::vector<int> moved = Between(late, early, &Node::producers);
  moved.insert(moved.end(), {kept, absorbed});
  std::ranges::copy(Between(early, late, &Node::consumers), std::back_inserter(moved));
  std::set<int> ranks;
  for (const int node : moved) ranks.insert(nodes_[node].rank);
  auto rank = ranks.begin();
  for (const int node : moved) nodes_[node].rank = *rank++;

  for (const auto& [edges, reverse] :
       {std::pair(&Node::producers, &Node::consumers), {&Node::consumers, &Node::producers}}) {
    for (const int other : std::exchange(nodes_[absorbed].*edges, {})) {
      (nodes_[other].*reverse).erase(absorbed);
      if (other == kept) continue;
      (nodes_[other].*reverse).insert(kept);
      (nodes_[kept].*edges).insert(other);
    }
  }
  nodes_[absorbed].absorbed = true;
}

std::vector<int> MergeGraph::TopologicalOrder() const {
  std::vector<int> order;
  for (int node = 0; node < std::ssize(nodes_); ++node) {
    if (!nodes_[node].absorbed) order.push_back(node);
  }
  std::ranges::sort(order, {}, [&](int node) { return nodes_[node].rank; });
  return order;
}

}  // namespace fusor
