#pragma once

#include <complex>
#include <exception>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "lacuna/kernels/operation.hpp"
#include "lacuna/mpi/partition.hpp"

namespace lacuna::detail {

/// One rank's share of a reduction, and afterwards the result.
struct RankPart {
  ReduceOp op;
  std::complex<double> value;
};

/// What this rank has sent, for tests and the manual's cost model.
struct Traffic {
  Index messages = 0;
  Index bytes = 0;
  Index halo_exchanges = 0;
  Index reductions = 0;
  Index gathers = 0;
  Index gathered_bytes = 0;
};

/// Lacuna's own copy of a user's communicator. All ranks make the same calls, in the same order.
class Communicator {
 public:
  using Mail = std::map<int, std::string>;  // Bytes, by the rank that they go to or come from.

  /// The copy is made once, and kept with the original.
  static std::shared_ptr<Communicator> of(MPI_Comm original);

  /// Owns the copy.
  explicit Communicator(MPI_Comm copy);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// If `work` throws on any rank, this throws the lowest such rank's error on all. Each call that `work`
  /// makes here first asks whether all ranks are still with it, so none waits for one that has left.
  void together(const std::function<void()>& work);

  /// Asks whether any rank has thrown. It does nothing outside together().
  void agree();

  /// All ranks get the same bits, from about log2(size) messages each.
  void combine(std::span<RankPart> parts);
  double combined(ReduceOp op, double own);
  bool holds_anywhere(bool holds) { return combined(ReduceOp::max, holds ? 1 : 0) > 0; }

  /// `starts` has each rank's place in the result, and its end, in elements.
  std::string all_gather(std::string_view own, std::span<const Index> starts, Index element_bytes);

  /// No rank needs to know who writes to it.
  Mail exchange(Mail outgoing);

  void broadcast(std::string& bytes, int root);

  /// Messages that are under way. Their memory must stay until wait() or the destructor.
  class Messages {
   public:
    explicit Messages(Communicator& communicator);
    Messages(const Messages&) = delete;
    Messages& operator=(const Messages&) = delete;
    ~Messages();

    void send(int rank, const char* data, Index bytes);
    void receive(int rank, char* data, Index bytes);
    void wait();

   private:
    Communicator& communicator_;
    std::vector<MPI_Request> requests_;
  };

  Traffic traffic;

 private:
  MPI_Comm handle() const;
  void combine_unasked(std::span<RankPart> parts);
  void broadcast_unasked(std::string& bytes, int root);

  /// Null if no rank has failed.
  std::exception_ptr first_failure(const std::exception_ptr& own);

  MPI_Comm copy_;
  int rank_ = 0;
  int size_ = 1;
  int depth_ = 0;  // Of together().
};

/// Appends a value's bytes to a message, and takes them off again.
template <class T>
void pack(std::string& message, const T& value) {
  message.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

template <class T>
T unpack(std::string_view& message) {
  T value{};
  message.remove_prefix(message.copy(reinterpret_cast<char*>(&value), sizeof(T)));
  return value;
}

}  // namespace lacuna::detail
