// Well-known formats that Lacuna doesn't read, and how to convert each.
#include <array>

#include "io/formats/contents.hpp"

namespace lacuna::detail {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  std::string_view start;
  const char* name;
  const char* remedy;
};

constexpr const char* via_scipy = "load it in Python, and save it with scipy.sparse.save_npz or numpy.save";
constexpr const char* via_csv = "save the sheet as CSV";

constexpr std::array other_formats{
    OtherFormat{
        "MATLAB 7.3", "a MATLAB 7.3 file",
        "save it with -v7 in MATLAB, and convert that with scipy.io.loadmat and scipy.sparse.save_npz"},
    OtherFormat{"MATLAB ", "a MATLAB file", "convert it with scipy.io.loadmat and scipy.sparse.save_npz"},
    OtherFormat{"Mat Object:", "PETSc's printout", "save it with a binary viewer"},
    OtherFormat{"Vec Object:", "PETSc's printout", "save it with a binary viewer"},
    OtherFormat{
        "# Created by Octave", "an Octave file",
        "save it with -v7 in Octave, and convert that with scipy.io.loadmat and scipy.sparse.save_npz"},
    OtherFormat{"\x89HDF", "an HDF5 file",
                "load it with h5py, and save it with scipy.sparse.save_npz or numpy.save"},
    OtherFormat{"CDF\x01", "a NetCDF file", via_scipy},
    OtherFormat{"CDF\x02", "a NetCDF file", via_scipy},
    OtherFormat{"\x80\x02", "a Python pickle", via_scipy},
    OtherFormat{"\x80\x03", "a Python pickle", via_scipy},
    OtherFormat{"\x80\x04", "a Python pickle", via_scipy},
    OtherFormat{"\x80\x05", "a Python pickle", via_scipy},
    OtherFormat{"PAR1", "a Parquet file", "convert it with pandas.read_parquet and to_csv"},
    OtherFormat{"\xd0\xcf\x11\xe0", "an Excel workbook", via_csv},
    OtherFormat{"X\n\0\0"sv, "an R file", "save it with Matrix::writeMM in R"},
    OtherFormat{"RDX", "an R file", "save it with Matrix::writeMM in R"},
    OtherFormat{"7z\xbc\xaf", "a 7-Zip archive", "unpack it first"},
    OtherFormat{"Rar!", "a RAR archive", "unpack it first"},
    OtherFormat{"<?xml", "an XML file, such as GraphML",
                "convert it with networkx.write_weighted_edgelist, and read that with read_edges"},
    OtherFormat{"version https://git-lfs", "a Git LFS pointer", "fetch the real file with git lfs pull"},
    OtherFormat{"<!DOCTYPE", "a web page", "download the file itself"},
};

}  // namespace

void refuse_other_format(ByteInput& input) {
  constexpr std::size_t first_lines = 256;
  const std::string_view start = input.peek(first_lines);
  for (const OtherFormat& format : other_formats) {
    if (start.starts_with(format.start))
      input.refuse("this is ", format.name, ", which Lacuna doesn't read; ", format.remedy);
  }
}

void refuse_other_archive(const std::string& name, const std::string& member) {
  if (member == "[Content_Types].xml" || member.starts_with("xl/") || member == "mimetype")
    fail<ParseError>(name, ": this is an Excel or OpenDocument workbook, which Lacuna doesn't read; ",
                     via_csv);
  if (member.ends_with("/data.pkl"))
    fail<ParseError>(name, ": this is a PyTorch file, which Lacuna doesn't read; ", via_scipy);
}

}  // namespace lacuna::detail
