#pragma once

#include <map>
#include <variant>

#include "io/formats/binary_array.hpp"
#include "io/formats/entries.hpp"
#include "lacuna/io/matrix_market.hpp"

// The readers of each format, which know nothing of devices.
namespace lacuna::detail {

/// A vector was asked for, and the file has only a matrix.
class NoVector : public ParseError {
 public:
  using ParseError::ParseError;
};

/// Where a request for a vector also takes several columns.
enum class SeveralColumns : std::uint8_t { nowhere, beside_matrix, anywhere };

/// What the caller wants from a file. Its checks throw a ParseError whose message starts with `location`.
struct Request {
  Kind kind;
  DType dtype;
  ReadOptions options = {};
  bool takes_complex = false;  // Whether a real type may become complex if the file is.
  SeveralColumns columns = SeveralColumns::nowhere;

  Request for_right_side() const {
    return {kind, dtype, options, takes_complex,
            columns == SeveralColumns::nowhere ? columns : SeveralColumns::anywhere};
  }

  DType type_for(const std::string& location, bool is_complex_file) const;

  /// Whether this many entries justify the memory of a result with these sizes.
  bool allows(const Header& header, Index entries) const;
  void check_sizes(const std::string& location, const Header& header, Index entries) const;
};

template <class T>
using EntryLists = std::vector<EntryList<T>>;

struct Contents {
  std::string location;  // The file's name, and for text the number of the line that gives the sizes.
  Header header;
  std::variant<EntryLists<float>, EntryLists<double>, EntryLists<Complex<float>>, EntryLists<Complex<double>>>
      lists;
  bool is_right_side = false;  // Whether the file has these beside a matrix.
};

using FormatReader = std::function<Contents(ByteInput&, const Request&)>;

/// Unpacks the source, chooses among the members of an archive, and has `read` parse the one.
Contents read_unpacked(const Source& source, const Request& request, const FormatReader& read);

bool is_matrix_market(ByteInput& input);
Contents read_matrix_market(ByteInput& input, const Request& request);

bool is_harwell_boeing(ByteInput& input);
Contents read_harwell_boeing(ByteInput& input, const Request& request);

/// Rows of numbers, as numpy.savetxt and spreadsheets write them.
Contents read_plain_table(ByteInput& input, const Request& request);

bool is_npy(ByteInput& input);
Contents read_npy(ByteInput& input, const Request& request);

/// The .npy members of an archive, which are one array or a sparse matrix of SciPy's.
class NumpyArchive {
 public:
  NumpyArchive(std::string name, const Request& request) : name_(std::move(name)), request_(request) {}

  bool is_empty() const { return arrays_.empty(); }
  void add(const std::string& key, ByteInput& member);
  Contents contents() const;

 private:
  const BinaryArray& array(const std::string& key, std::size_t dimensions) const;

  std::string name_;
  const Request& request_;
  std::map<std::string, BinaryArray> arrays_;
};

bool is_petsc(ByteInput& input);
Contents read_petsc(ByteInput& input, const Request& request);

/// These throw ParseError for a well-known format that Lacuna doesn't read, with the way to convert it.
void refuse_other_format(ByteInput& input);
void refuse_other_archive(const std::string& name, const std::string& member);

/// A dense array, whose values are stored in this order.
Contents dense_contents(const BinaryArray& values, Extents extents, Layout layout, const Request& request);

/// A sparse matrix. `values_at` tells where each cell's value is, if they aren't in the same order.
Contents sparse_contents(const BinaryArray& values, Header header, std::vector<Cell> cells,
                         const Request& request, const std::vector<Index>& values_at = {});

/// Throws ParseError unless the sizes are possible, and checks them against the request.
Header sparse_header(const std::string& name, Extents extents, Index entries, const Request& request);

/// Throws ParseError if it is outside the matrix.
Cell checked_cell(const std::string& name, const Header& header, Index row, Index col);

}  // namespace lacuna::detail
