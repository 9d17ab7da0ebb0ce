#include "mpi/communicator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "backend/default_gpu.hpp"
#include "base/message.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {
namespace {

constexpr int message_tag = 0;
constexpr Index most_message_bytes = Index{1} << 30;  // MPI counts with an int.

void check_mpi(int status, const char* action) {
  if (status == MPI_SUCCESS) return;
  std::string cause(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  MPI_Error_string(status, cause.data(), &length);
  fail<Error>("MPI failed while ", action, ": ", cause.substr(0, length));
}

/// Below MPI_THREAD_SERIALIZED, only the thread that started MPI may call it.
bool may_call_mpi() {
  int level = MPI_THREAD_SINGLE;
  int is_main = 0;
  return MPI_Query_thread(&level) == MPI_SUCCESS && MPI_Is_thread_main(&is_main) == MPI_SUCCESS &&
         (is_main != 0 || level >= MPI_THREAD_SERIALIZED);
}

void require_running() {
  int has_started = 0;
  int has_ended = 0;
  check_mpi(MPI_Initialized(&has_started), "telling its state");
  check_mpi(MPI_Finalized(&has_ended), "telling its state");
  if (has_started == 0 || has_ended != 0)
    fail<Error>("distributed statements must come between MPI_Init and MPI_Finalize");
  if (!may_call_mpi()) {
    fail<Error>(
        "a distributed statement on another thread than the one that started MPI needs MPI_Init_thread with "
        "MPI_THREAD_SERIALIZED");
  }
}

/// A program may make its first container, and with that the default context, before its first partition.
[[maybe_unused]] const bool has_asked_launcher = [] {
  for (const char* name : {"SLURM_LOCALID", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"}) {
    if (const char* place = std::getenv(name))
      set_local_rank(static_cast<int>(std::strtol(place, nullptr, 10)));
  }
  return true;
}();

/// For other launchers. A part of the world doesn't know who else is on its machine.
void find_place_on_machine(MPI_Comm original) {
  if (original != MPI_COMM_WORLD) return;
  MPI_Comm machine = MPI_COMM_NULL;
  int place = 0;
  check_mpi(MPI_Comm_split_type(original, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
            "finding this machine's ranks");
  check_mpi(MPI_Comm_rank(machine, &place), "finding this machine's ranks");
  check_mpi(MPI_Comm_free(&machine), "finding this machine's ranks");
  set_local_rank(place);
}

using KeptCopy = std::shared_ptr<Communicator>;

/// MPI calls this when the original is freed. The copy lasts while objects use it.
int forget_copy(MPI_Comm /*original*/, int /*key*/, void* attribute, void* /*state*/) {
  delete static_cast<KeptCopy*>(attribute);
  return MPI_SUCCESS;
}

/// The first operand is from the lower ranks.
std::complex<double> joined(ReduceOp op, std::complex<double> a, std::complex<double> b) {
  if (op == ReduceOp::sum || op == ReduceOp::abs_sum || op == ReduceOp::dot || op == ReduceOp::dot_reversed)
    return a + b;
  if (std::isnan(a.real()) || std::isnan(b.real())) return a + b;
  if (op == ReduceOp::norm) return std::hypot(a.real(), b.real());
  return op == ReduceOp::min ? lesser(a.real(), b.real()) : greater(a.real(), b.real());
}

}  // namespace

std::shared_ptr<Communicator> Communicator::of(MPI_Comm original) {
  require_running();
  if (original == MPI_COMM_NULL) fail<Error>("Partition: the communicator is MPI_COMM_NULL");
  static const int key = [] {
    int made = 0;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_copy, &made, nullptr), "making a key");
    return made;
  }();
  void* attribute = nullptr;
  int is_kept = 0;
  check_mpi(MPI_Comm_get_attr(original, key, static_cast<void*>(&attribute), &is_kept),
            "looking at a communicator");
  if (is_kept != 0) return *static_cast<KeptCopy*>(attribute);
  find_place_on_machine(original);
  MPI_Comm copy = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(original, &copy), "copying a communicator");
  auto kept = std::make_unique<KeptCopy>(std::make_shared<Communicator>(copy));
  check_mpi(MPI_Comm_set_attr(original, key, kept.get()), "copying a communicator");
  return *kept.release();
}

Communicator::Communicator(MPI_Comm copy) : copy_(copy) {
  check_mpi(MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN), "copying a communicator");
  check_mpi(MPI_Comm_rank(copy, &rank_), "looking at a communicator");
  check_mpi(MPI_Comm_size(copy, &size_), "looking at a communicator");
}

Communicator::~Communicator() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (has_ended == 0 && may_call_mpi()) MPI_Comm_free(&copy_);
}

MPI_Comm Communicator::handle() const {
  require_running();
  return copy_;
}

void Communicator::combine(std::span<RankPart> parts) {
  require_unobserved("work across MPI ranks");
  agree();
  ++traffic.reductions;
  combine_unasked(parts);
}

double Communicator::combined(ReduceOp op, double own) {
  RankPart part{op, own};
  combine({&part, 1});
  return part.value.real();
}

/// Recursive doubling, since MPI doesn't promise that its own reductions repeat their bits. The ranks beyond
/// a power of two each go through a partner.
void Communicator::combine_unasked(std::span<RankPart> parts) {
  std::vector<std::complex<double>> own(parts.size());
  std::vector<std::complex<double>> theirs(parts.size());
  std::ranges::transform(parts, own.begin(), &RankPart::value);
  const Index bytes = std::ssize(own) * Index{sizeof(own[0])};
  const auto trade = [&](int partner, bool sends, bool receives) {
    Messages messages(*this);
    if (receives) messages.receive(partner, reinterpret_cast<char*>(theirs.data()), bytes);
    if (sends) messages.send(partner, reinterpret_cast<const char*>(own.data()), bytes);
    messages.wait();
  };
  const auto add_from = [&](int partner, bool sends) {
    trade(partner, sends, true);
    for (std::size_t k = 0; k < parts.size(); ++k)
      own[k] =
          partner < rank_ ? joined(parts[k].op, theirs[k], own[k]) : joined(parts[k].op, own[k], theirs[k]);
  };
  const auto core = static_cast<int>(std::bit_floor(static_cast<unsigned>(size_)));
  if (rank_ >= core) {
    trade(rank_ - core, true, true);
    own = theirs;
  } else {
    if (rank_ + core < size_) add_from(rank_ + core, false);
    for (int distance = 1; distance < core; distance *= 2) add_from(rank_ ^ distance, true);
    if (rank_ + core < size_) trade(rank_ + core, true, false);
  }
  for (std::size_t k = 0; k < parts.size(); ++k) parts[k].value = own[k];
}

std::string Communicator::all_gather(std::string_view own, std::span<const Index> starts,
                                     Index element_bytes) {
  if (starts.back() * element_bytes > most_message_bytes)
    fail<ShapeError>("gather: more than 1 GiB would go to every rank");
  std::string whole(starts.back() * element_bytes, '\0');
  std::vector<int> counts(size_);
  std::vector<int> places(size_);
  for (int rank = 0; rank < size_; ++rank) {
    places[rank] = static_cast<int>(starts[rank] * element_bytes);
    counts[rank] = static_cast<int>((starts[rank + 1] - starts[rank]) * element_bytes);
  }
  agree();
  check_mpi(MPI_Allgatherv(own.data(), counts[rank_], MPI_BYTE, whole.data(), counts.data(), places.data(),
                           MPI_BYTE, handle()),
            "gathering");
  ++traffic.gathers;
  traffic.gathered_bytes += std::ssize(whole);
  return whole;
}

Communicator::Mail Communicator::exchange(Mail outgoing) {
  std::vector<Index> sent(size_);
  std::vector<Index> received(size_);
  Mail incoming;
  if (auto own = outgoing.extract(rank_)) incoming.insert(std::move(own));
  for (const auto& [rank, bytes] : outgoing) sent[rank] = std::ssize(bytes);
  agree();
  check_mpi(MPI_Alltoall(sent.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T, handle()),
            "announcing messages");
  for (int rank = 0; rank < size_; ++rank) {
    if (received[rank] > 0) incoming[rank].resize(received[rank]);
  }
  agree();
  Messages messages(*this);
  for (auto& [rank, bytes] : incoming) messages.receive(rank, bytes.data(), received[rank]);
  for (const auto& [rank, bytes] : outgoing) messages.send(rank, bytes.data(), sent[rank]);
  messages.wait();
  return incoming;
}

void Communicator::broadcast(std::string& bytes, int root) {
  agree();
  broadcast_unasked(bytes, root);
}

void Communicator::broadcast_unasked(std::string& bytes, int root) {
  Index size = std::ssize(bytes);
  check_mpi(MPI_Bcast(&size, 1, MPI_INT64_T, root, handle()), "broadcasting");
  bytes.resize(size);
  check_mpi(MPI_Bcast(bytes.data(), static_cast<int>(size), MPI_BYTE, root, handle()), "broadcasting");
}

Communicator::Messages::Messages(Communicator& communicator) : communicator_(communicator) {
  require_unobserved("work across MPI ranks");
  require_running();
}

Communicator::Messages::~Messages() {
  if (!requests_.empty())
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
}

void Communicator::Messages::send(int rank, const char* data, Index bytes) {
  for (Index done = 0; done < bytes; done += most_message_bytes) {
    check_mpi(MPI_Isend(data + done, static_cast<int>(lesser(bytes - done, most_message_bytes)), MPI_BYTE,
                        rank, message_tag, communicator_.copy_, &requests_.emplace_back(MPI_REQUEST_NULL)),
              "sending");
    ++communicator_.traffic.messages;
  }
  communicator_.traffic.bytes += bytes;
}

void Communicator::Messages::receive(int rank, char* data, Index bytes) {
  for (Index done = 0; done < bytes; done += most_message_bytes)
    check_mpi(MPI_Irecv(data + done, static_cast<int>(lesser(bytes - done, most_message_bytes)), MPI_BYTE,
                        rank, message_tag, communicator_.copy_, &requests_.emplace_back(MPI_REQUEST_NULL)),
              "receiving");
}

void Communicator::Messages::wait() {
  std::vector<MPI_Request> requests = std::exchange(requests_, {});
  check_mpi(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE),
            "waiting for messages");
}

}  // namespace lacuna::detail
