// Reads a graph as a spreadsheet saves it, and writes its Laplacian for SciPy and PETSc. Then reads a table.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  std::string name = std::filesystem::temp_directory_path() / "lacuna-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return 1;
  const std::filesystem::path folder = name;
  std::ofstream(folder / "roads.csv") << "From;To;Km\n0;1;2.5\n1;2;4\n";

  const auto roads = la::read_edges<double>(folder / "roads.csv", {.symmetric = true});
  write(folder / "laplacian.npz", diagonal_matrix(row_sums(roads)) - roads);
  const auto L = la::read_sparse<double>(folder / "laplacian.npz");
  write(folder / "laplacian.petsc", L);

  std::ofstream(folder / "loads.csv") << "2024,2025\n1.5,2\n-1,0\n-0.5,-2\n";
  const auto loads = la::read_dense<double>(folder / "loads.csv", la::Layout::row_major, {.heading = true});
  write(folder / "flows.mtx.xz", L * loads);

  std::cout << "The trace is " << trace(la::read_sparse<double>(folder / "laplacian.petsc")) << '\n';
  std::filesystem::remove_all(folder);
}
