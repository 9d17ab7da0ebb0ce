#pragma once

// Vectors and matrices whose rows are distributed over MPI ranks. Link lacuna::mpi.
#include "lacuna/lacuna.hpp"
#include "lacuna/mpi/matrix.hpp"
#include "lacuna/mpi/partition.hpp"
#include "lacuna/mpi/solver.hpp"
#include "lacuna/mpi/vector.hpp"
