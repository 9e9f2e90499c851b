#pragma once

#include <set>
#include <vector>

namespace fusor {

// An acyclic graph whose nodes merge. It keeps a topological order, so a search for a cycle looks
// only between the two nodes in question.
class MergeGraph {
 public:
  // Its producers must exist already.
  int AddNode(const std::set<int>& producers);

  const std::set<int>& producers(int node) const { return nodes_[node].producers; }
  const std::set<int>& consumers(int node) const { return nodes_[node].consumers; }

  // Whether no path between the two passes through a third node.
  bool CanMerge(int a, int b) const;
  // `kept` takes over the edges of `absorbed`.
  void Merge(int kept, int absorbed);

  std::vector<int> TopologicalOrder() const;

 private:
  struct Node {
    std::set<int> producers;
    std::set<int> consumers;
    int rank = 0;
    bool absorbed = false;
  };

  // The nodes that `start` reaches along `edges` while staying strictly between it and `limit` in
  // the order, sorted by that order.
  std::vector<int> Between(int start, int limit, std::set<int> Node::* edges) const;

  std::vector<Node> nodes_;
};

}  // namespace fusor
