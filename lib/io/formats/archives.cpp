// Opens a source, and finds the data among the files of an archive.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/watcher.hpp"
#include "io/formats/contents.hpp"
#include "io/streams/line_reader.hpp"
#include "io/streams/unpacker.hpp"

namespace lacuna::detail {
namespace {

ByteInput opened(const Source& source, std::ifstream& file) {
  const std::string name = source.stream != nullptr ? "the stream" : source.path;
  if (source.stream == nullptr) {
    std::error_code ignored;
    if (std::filesystem::is_directory(name, ignored))
      fail<ParseError>(name, ": this is a folder, not a file");
    file.open(name, std::ios::binary);
    if (!file) fail<ParseError>(name, ": can't open it: ", std::generic_category().message(errno));
  } else if (source.stream->fail()) {
    fail<ParseError>(name, ": it isn't open, or has failed");
  }
  // The stream's buffer, because the caller may have asked the stream itself to throw at the end.
  std::streambuf* in = source.stream != nullptr ? source.stream->rdbuf() : file.rdbuf();
  return {name, [=](char* to, std::size_t size) {
            Watcher::tell();
            try {
              return static_cast<std::size_t>(in->sgetn(to, static_cast<std::streamsize>(size)));
            } catch (const std::ios_base::failure& error) {
              fail<ParseError>(name, ": reading failed: ", error.what());
            }
          }};
}

/// The SuiteSparse Collection has the matrix in Name/Name.mtx, and its right-hand side in Name/Name_b.mtx.
enum class Claim : std::uint8_t { none, any_file, named_matrix, named_vector };

Claim claim_of(const std::filesystem::path& member, const Request& request) {
  const std::string stem = lower_case(member.stem().string());
  const std::string folder = lower_case(member.parent_path().filename().string());
  if (stem.starts_with('.') || stem == "readme" || stem == "license" || member.extension() == ".md")
    return Claim::none;
  if (member.extension() == ".txt") return Claim::any_file;
  if (request.kind == Kind::vector && stem == folder + "_b") return Claim::named_vector;
  return stem == folder ? Claim::named_matrix : Claim::any_file;
}

Contents read_member(ByteInput member, const Request& request, const FormatReader& read) {
  Decompressed plain(member);
  Contents contents = read(plain.bytes(), request);
  plain.finish();
  return contents;
}

/// An archive can be read only once, so each member that is the best so far is parsed.
Contents best_member(Unpacker& archive, std::optional<std::string> path, const std::string& name,
                     const Request& request, const FormatReader& read) {
  constexpr Index most_listed = 8;
  NumpyArchive numpy(name, request);
  Claim best = Claim::none;
  Index rivals = 0;
  std::string listed;
  std::optional<Contents> contents;
  std::exception_ptr refusal;
  for (; path; path = archive.next_member()) {
    refuse_other_archive(name, *path);
    const Claim claim = claim_of(*path, request);
    if (claim == Claim::none) continue;
    ByteInput member = archive.member(text(name, "(", printable(*path), ")"));
    if (path->ends_with(".npy")) {
      numpy.add(std::filesystem::path(*path).stem(), member);
      continue;
    }
    if (claim < best) continue;
    if (claim > best) {
      rivals = 0;
      listed.clear();
      contents.reset();
      try {
        const bool is_right_side = claim == Claim::named_vector;
        contents = read_member(std::move(member), is_right_side ? request.for_right_side() : request, read);
        contents->is_right_side |= is_right_side;
      } catch (const ParseError&) {
        if (claim == (request.kind == Kind::vector ? Claim::named_vector : Claim::named_matrix)) throw;
        refusal = std::current_exception();
      }
    }
    best = claim;
    if (++rivals <= most_listed) listed += text(rivals > 1 ? ", " : "", printable(*path));
  }
  if (best == Claim::none && !numpy.is_empty()) return numpy.contents();
  if (best == Claim::none) fail<ParseError>(name, ": the archive has no file of data");
  if (rivals > 1 || (best == Claim::any_file && !numpy.is_empty()))
    fail<ParseError>(name, ": the archive has several files that may be meant (", listed,
                     rivals > most_listed || !numpy.is_empty() ? " and more" : "",
                     "); unpack it, and name one");
  if (!contents) std::rethrow_exception(refusal);
  return std::move(*contents);
}

}  // namespace

Contents read_unpacked(const Source& source, const Request& request, const FormatReader& read) {
  std::ifstream file;
  ByteInput packed = opened(source, file);
  Decompressed plain(packed);
  Unpacker archive(plain.bytes(), Unpacker::Layer::archive);
  const std::optional<std::string> first = archive.next_member();
  ByteInput whole = archive.member(packed.name());
  Contents contents = first && !first->empty() ? best_member(archive, first, packed.name(), request, read)
                                               : read(whole, request);
  plain.finish();
  return contents;
}

}  // namespace lacuna::detail
