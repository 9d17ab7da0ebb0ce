#include <thread>

#include "mpi/ranks.hpp"

BOOST_AUTO_TEST_SUITE(communicators)

namespace {

/// MPI calls this for each copy of a marked communicator, and for each that is freed.
int count_copy(MPI_Comm /*original*/, int /*key*/, void* live, void* attribute, void* copied,
               int* is_copied) {
  ++*static_cast<int*>(live);
  *static_cast<void**>(copied) = attribute;
  *is_copied = 1;
  return MPI_SUCCESS;
}

int count_free(MPI_Comm /*communicator*/, int /*key*/, void* /*attribute*/, void* live) {
  --*static_cast<int*>(live);
  return MPI_SUCCESS;
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_copy_is_freed_with_its_last_user) {
  int live = 0;
  int key = 0;
  MPI_Comm_create_keyval(count_copy, count_free, &key, &live);
  for (const bool original_ends_first : {false, true}) {
    MPI_Comm own = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &own);
    MPI_Comm_set_attr(own, key, nullptr);
    ++live;
    {
      const la::DistributedVector<double> x(la::Partition(own, 1), 1);
      BOOST_TEST(live == 2);
      if (original_ends_first) MPI_Comm_free(&own);
      BOOST_TEST(matches(sum(x), rank_count()));
    }
    if (!original_ends_first) MPI_Comm_free(&own);
    BOOST_TEST(live == 0);
  }
  MPI_Comm_free_keyval(&key);
}

BOOST_AUTO_TEST_CASE(another_thread_needs_mpi_to_allow_it) {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  const la::DistributedVector<double> x(la::Partition(MPI_COMM_WORLD, 1), 1);
  bool is_as_expected = false;
  std::thread([&] {
    is_as_expected =
        level >= MPI_THREAD_SERIALIZED
            ? sum(x).value() == rank_count()
            : bool(throws<la::Error>([&] { la::Partition(MPI_COMM_WORLD, 1); }, "MPI_THREAD_SERIALIZED"));
  }).join();
  BOOST_TEST(is_as_expected);
  // One rank's sum needs no MPI.
  if (level >= MPI_THREAD_SERIALIZED || rank_count() == 1) return;
  std::thread([&] {
    is_as_expected = bool(throws<la::Error>([&] { sum(x); }, "MPI_THREAD_SERIALIZED"));
  }).join();
  BOOST_TEST(is_as_expected);
}

BOOST_AUTO_TEST_SUITE_END()
