#include <algorithm>

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/text.h"
#include "core/block.h"
#include "core/catalog.h"
#include "core/health_data.h"
#include "format/batch/batch.h"
#include "format/batch/format.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxNameBytes = 255;
constexpr std::size_t kMaxTextBytes = 32'768;
constexpr std::size_t kMaxFrameCoverageBytes = 1'000'000;
constexpr std::size_t kMaxNumbersBytes = 100'000;
constexpr std::size_t kMaxFrameBlocks = 64;

// Numbers and sums are signed 64-bit in the stores and in answers.
constexpr std::uint64_t kMaxWireNumber = INT64_MAX;

// Reads the magic and the format, and leaves `in` after them.
std::uint64_t read_format(ByteReader& in, std::string_view bytes, std::string_view magic, std::string_view what) {
    if (!bytes.starts_with(magic)) {
        throw bad_input(fmt::format("this is not a {} of inquest's", what));
    }
    in = ByteReader(bytes.substr(magic.size()));
    const auto format = in.number();
    if (format < 1 || format > kProtocolFormat) {
        throw bad_input(
            fmt::format("the {} has format {}, and this release reads up to {}", what, format, kProtocolFormat),
            "upgrade hubs before agents");
    }
    return format;
}

std::int64_t read_signed(ByteReader& in) {
    return static_cast<std::int64_t>(std::min(in.number(), kMaxWireNumber));
}

bool is_tidy(std::string_view text) {
    const bool plain = std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
    return text.size() <= kMaxTextBytes && (plain || printable(text) == text);
}

// An escape takes four bytes for one.
std::string tidied(std::string_view text) {
    return is_tidy(text) ? std::string(text) : printable(text.substr(0, kMaxTextBytes / 4));
}

std::string read_name(ByteReader& in, std::string_view what) {
    const auto name = in.text();
    if (name.empty() || name.size() > kMaxNameBytes || !is_tidy(name)) {
        throw bad_input(fmt::format("the {} must be printable, and have from 1 to {} bytes", what, kMaxNameBytes));
    }
    return std::string(name);
}

bool has_sane_counts(const Rows& rows, std::size_t row) {
    const auto fits = [](std::uint64_t value) { return value <= kMaxWireNumber; };
    return std::ranges::all_of(rows.values(row), fits) &&
           (!rows.dataset().has_histogram ||
            std::ranges::all_of(rows.histogram(row).buckets(), fits, &Histogram::Bucket::count));
}

bool is_all_tidy(const Rows& rows) {
    for (std::size_t column = 0; column < rows.keys().size(); ++column) {
        for (Rows::TextId id = 0; id < rows.text_count(column); ++id) {
            if (!is_tidy(rows.text(column, id))) {
                return false;
            }
        }
    }
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (!has_sane_counts(rows, row)) {
            return false;
        }
    }
    return true;
}

// Returns the number of rows that were left out.
std::size_t tidy_rows(Rows& rows) {
    Rows clean(rows.dataset());
    std::size_t left_out = 0;
    std::vector<std::string> texts(rows.keys().size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (!has_sane_counts(rows, row)) {
            ++left_out;
            continue;
        }
        for (std::size_t column = 0; column < texts.size(); ++column) {
            texts[column] = tidied(rows.key(row, column));
        }
        clean.add(clean.row(std::vector<std::string_view>(texts.begin(), texts.end())), rows, row);
    }
    rows = std::move(clean);
    return left_out;
}

// Reads the frames of one batch, within the batch's limits.
class FrameDecoder {
public:
    explicit FrameDecoder(const Catalog& catalog) : catalog_(catalog) {}

    NumberedFrame read_numbered(ByteReader in) {
        const auto number = in.number();
        if (number <= last_number_ || number > kMaxWireNumber) {
            throw bad_input("the numbers of a batch's frames must rise");
        }
        last_number_ = number;
        return {number, read_frame(in, kMinute)};
    }

    Piece read_piece(ByteReader in) {
        const auto numbers = in.text();
        if (numbers.size() > kMaxNumbersBytes) {
            throw bad_input("a piece lists too many numbers");
        }
        Piece piece{.numbers = RangeSet::decode(numbers), .is_complete = in.number() != 0};
        if (piece.numbers.empty()) {
            throw bad_input("a piece must have a number");
        }
        admit(piece.numbers.ranges().size());
        piece.frame = read_frame(in, kHour);
        return piece;
    }

private:
    Frame read_frame(ByteReader& in, std::uint64_t longest_span) {
        if (++frames_ > kMaxBatchFrames) {
            throw bad_input(fmt::format("a batch may have at most {} frames", kMaxBatchFrames));
        }
        const auto start = in.number();
        const auto span = in.number();
        if (span == 0 || (kMinute % span != 0 && span != longest_span) || start % span != 0 ||
            start >= std::uint64_t{kAllTime.until}) {
            throw bad_input("a frame has an impossible time");
        }
        Frame frame{.start = static_cast<Seconds>(start), .span = static_cast<Seconds>(span)};
        read_coverage(frame, in.text());
        for (std::size_t blocks = 0; in.left() > 0; ++blocks) {
            if (blocks == kMaxFrameBlocks) {
                throw bad_input(fmt::format("a frame may have at most {} blocks", kMaxFrameBlocks));
            }
            const auto name = read_name(in, "name of a dataset");
            read_block(frame, name, in.text());
        }
        frame.cap();
        return frame;
    }

    // A row takes a hundred times more memory than its least size on the wire, so rows are counted before they are
    // made.
    void admit(std::size_t rows) {
        rows_ += rows;
        if (rows_ > kMaxBatchRows) {
            throw bad_input(fmt::format("a batch may have at most {} rows", kMaxBatchRows));
        }
    }

    void read_coverage(Frame& frame, std::string_view bytes) {
        if (bytes.size() > kMaxFrameCoverageBytes) {
            throw bad_input("a frame has too much coverage");
        }
        frame.coverage = decode_coverage(bytes);
        admit(frame.coverage.size());
        for (auto& interval : frame.coverage) {
            const auto [since, until] = interval.range;
            if (since < 0 || until < since || until > kAllTime.until) {
                throw bad_input("a frame covers an impossible time");
            }
            interval.source = tidied(interval.source);
            interval.problem = tidied(interval.problem);
        }
    }

    void read_block(Frame& frame, const std::string& name, std::string_view block) {
        const auto row_count = block_row_count(block);
        admit(row_count);
        const Dataset* dataset = catalog_.find(name);
        if (dataset == nullptr) {
            frame.count_loss(losses::kHubSource,
                             fmt::format("rows of '{}' were not kept: the hub is older than the agent", name),
                             row_count);
            return;
        }
        Rows& rows = frame.rows(*dataset);
        merge_block(rows, block);
        if (!is_all_tidy(rows)) {
            frame.count_loss(losses::kHubSource,
                             fmt::format("rows of '{}' were not kept: their counts were impossible", name),
                             tidy_rows(rows));
        }
    }

    std::uint64_t last_number_ = 0;
    std::size_t frames_ = 0;
    const Catalog& catalog_;
    std::size_t rows_ = 0;
};

}  // namespace

Batch decode_batch(std::string_view bytes, const Catalog& catalog) {
    ByteReader in;
    const bool is_format_1 = read_format(in, bytes, kBatchMagic, "batch") == 1;
    const auto flags = is_format_1 ? 0 : in.number();
    const auto content = decompress(bytes.substr(bytes.size() - in.left()), kMaxUnpackedBatchBytes);
    in = ByteReader(content);
    Batch batch{read_name(in, "host's name"), read_name(in, "sender's id"), AgentStatus::decode(in.text())};
    FrameDecoder decoder(catalog);
    if (is_format_1) {
        batch.delivery.origin = {batch.host, batch.sender};
        for (batch.frames.emplace(); in.left() > 0;) {
            batch.frames->push_back(decoder.read_numbered(ByteReader(in.text())));
        }
        return batch;
    }
    batch.delivery = {.origin = {read_name(in, "name of the run's host"), read_name(in, "run's id")},
                      .is_live = (flags & is_live_run) != 0,
                      .known = read_signed(in),
                      .offered = read_signed(in)};
    if ((flags & has_past) != 0) {
        batch.delivery.past = {tidied(in.text()), tidied(in.text())};
    }
    while (in.left() > 0) {
        batch.delivery.pieces.push_back(decoder.read_piece(ByteReader(in.text())));
    }
    return batch;
}

bool is_backlog(std::string_view bytes) {
    ByteReader in;
    return read_format(in, bytes, kBatchMagic, "batch") > 1 && (in.number() & (is_live_run | has_pieces)) == has_pieces;
}

Receipt Receipt::decode(std::string_view bytes) {
    ByteReader in;
    const auto format = read_format(in, bytes, kReceiptMagic, "receipt");
    Receipt receipt{read_signed(in), read_signed(in)};
    if (format > 1) {
        const auto verdict = in.number();
        receipt.state = {verdict <= std::uint64_t(Verdict::forked) ? static_cast<Verdict>(verdict) : Verdict::later,
                         std::string(in.text()), printable(in.text()), Cursor::decode(in.text())};
    }
    return receipt;
}

}  // namespace inquest
