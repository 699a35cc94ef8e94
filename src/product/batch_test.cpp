#include "format/batch/batch.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "core/health_data.h"
#include "io/query/view.h"
#include "product/modules.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Seconds kNine = 1'798'189'200;

std::size_t add_row(Rows& rows, std::string_view first_key, std::uint64_t first_value) {
    std::vector<std::string_view> keys(rows.keys().size());
    keys[0] = first_key;
    const auto row = rows.row(keys);
    rows.add(row, std::array{first_value});
    return row;
}

Piece piece_of(std::int64_t number, std::string_view user, std::uint64_t bytes) {
    Piece piece{RangeSet({number, number + 1}), {.start = kNine}};
    add_row(piece.frame.rows(traffic::dataset()), user, bytes);
    return piece;
}

std::string batch_of(std::vector<Piece> pieces, const std::string& host = "ny-1", const AgentStatus& status = {}) {
    return encode_batch({host, "sender", status, {.origin = {"ny-1", "r1"}, .pieces = std::move(pieces)}});
}

const Frame& frame_in(const Batch& batch, std::size_t place = 0) {
    return batch.frames ? batch.frames->at(place).frame : batch.delivery.pieces.at(place).frame;
}

const Rows& traffic_in(const Batch& batch) {
    return *frame_in(batch).find(traffic::dataset());
}

auto is_refused_with(const std::string& words) {
    return ThrowsMessage<Error>(HasSubstr(words));
}

TEST(Batch, OfFormat1IsStillRead) {
    const auto batch = decode_batch(read_file("tests/fixtures/batch-format-1.bin", 1000), product().catalog());
    EXPECT_EQ(batch.delivery.origin.host, "ny-1");
    EXPECT_EQ(batch.delivery.origin.run, "00c0ffee00c0ffee");
    EXPECT_EQ(batch.status, (AgentStatus{"0.1.0", 10}));
    EXPECT_EQ(traffic_in(batch).key(1, "user"), "björn");
    EXPECT_EQ(traffic_in(batch).total(traffic::sent_bytes), 1500 + (1ULL << 40));
    const auto& [number, second] = batch.frames.value().at(1);
    EXPECT_EQ(number, 9U);
    EXPECT_EQ(second.span, 10);
    EXPECT_EQ(second.coverage.at(1), (Coverage{"nfs", {kNine + 10, kNine + 20}, "no NFS client"}));
}

RC_GTEST_PROP(Batch, KeepsEveryCountAndMakesAnyTextPrintable, (const std::string& user, std::uint32_t bytes)) {
    const auto batch = decode_batch(batch_of({piece_of(1, user, bytes)}), product().catalog());
    RC_ASSERT(traffic_in(batch).key(0, "user") == printable(user));
    RC_ASSERT(traffic_in(batch).total(traffic::sent_bytes) == bytes);
}

RC_GTEST_PROP(Batch, CarriesTheAgentsStatus, (std::int32_t ahead_ns, std::uint32_t error_ns, bool stopping)) {
    const AgentStatus status{"1.2.3", 60, ClockSkew{ahead_ns, error_ns}, stopping, "653ea21", "the disk is full"};
    RC_ASSERT(decode_batch(batch_of({}, "a", status), product().catalog()).status == status);
}

TEST(Batch, KeepsHistogramsAlsoWhereATextIsMended) {
    Piece sent{RangeSet({1, 2}), {.start = kNine}};
    auto& rows = sent.frame.rows(io::nfs_requests());
    rows.histogram(add_row(rows, "\x1b[2J", 3)).record(5'000'000, 3);
    const auto batch = decode_batch(batch_of({sent}), product().catalog());
    EXPECT_EQ(frame_in(batch).find(io::nfs_requests())->histogram(0), rows.histogram(0));
}

TEST(Batch, IsRefusedWhereverItIsCutShort) {
    const auto whole = batch_of({piece_of(1, "alice", 5)});
    for (std::size_t size = 0; size < whole.size(); ++size) {
        EXPECT_THROW(decode_batch(whole.substr(0, size), product().catalog()), Error) << size;
    }
}

TEST(Batch, IsRefusedWithTheReason) {
    const auto decoding = [](const std::string& bytes) { return [=] { decode_batch(bytes, product().catalog()); }; };
    auto crooked = piece_of(1, "a", 1);
    crooked.frame.span = 7;
    auto backwards = piece_of(1, "a", 1);
    backwards.frame.coverage = {{"traffic", {kNine, kNine - 1}}};
    EXPECT_THAT(decoding("INQB\3"), is_refused_with("format 3"));
    EXPECT_THAT(decoding("INQB\1" + compress(std::string(kMaxUnpackedBatchBytes + 1, 0))), is_refused_with("limit"));
    EXPECT_THAT(decoding(batch_of({}, "ny\n1")), is_refused_with("host's name"));
    EXPECT_THAT(decoding(batch_of({Piece{}})), is_refused_with("must have a number"));
    const std::string head("\1a\0011\5\0\1\0\0\0", 10);
    const std::string second_frame("\4\2\0\1\0", 5);
    EXPECT_THAT(decoding("INQB\1" + compress(head + second_frame + second_frame)), is_refused_with("must rise"));
    EXPECT_THAT(decoding(batch_of({crooked})), is_refused_with("impossible time"));
    EXPECT_THAT(decoding(batch_of({backwards})), is_refused_with("impossible time"));
}

TEST(Batch, CountsWhatTheHubCannotKeepAsALossAndKeepsTheRest) {
    const Dataset later{.name = "later", .keys = {"key"}, .measures = {{"count"}}};
    auto sent = piece_of(1, "alice", 5);
    add_row(sent.frame.rows(traffic::dataset()), "bob", UINT64_MAX);
    add_row(sent.frame.rows(later), "x", 1);
    const auto batch = decode_batch(batch_of({sent}), product().catalog());
    EXPECT_EQ(traffic_in(batch).total(traffic::sent_bytes), 5U);
    EXPECT_EQ(frame_in(batch).find(losses::dataset())->total(0), 2U);
}

TEST(Batch, IsSplitAndCoarsenedUntilAHubTakesItWithTheSameTotal) {
    std::vector<Piece> frames{piece_of(1, "a", 1), piece_of(2, "b", 1)};
    for (int user = 0; user < 600; ++user) {
        add_row(frames[0].frame.rows(traffic::dataset()), std::to_string(user) + std::string(30'000, 'x'), 1);
    }
    const auto batch = decode_batch(batch_of(frames), product().catalog());
    EXPECT_EQ(traffic_in(batch).total(traffic::sent_bytes), 601U);
    EXPECT_EQ(batch.delivery.pieces.size(), 1U) << "the next waits for another batch";
}

TEST(Batch, OfFormat2IsStillRead) {
    const auto bytes = read_file("tests/fixtures/batch-format-2.bin", 1000);
    const auto batch = decode_batch(bytes, product().catalog());
    EXPECT_TRUE(is_backlog(bytes));
    EXPECT_EQ(std::tie(batch.host, batch.sender, batch.status.commit), std::tuple("ny-2", "5e4de4", "653ea21"));
    EXPECT_EQ(batch.delivery.origin, (Origin{"ny-1", "r00c0ffee00c0ffee"}));
    const auto& piece = batch.delivery.pieces.at(0);
    EXPECT_EQ(piece.numbers.ranges(), (std::vector<TimeRange>{{1, 3600}, {3602, 3603}}));
    EXPECT_EQ(piece.interval(), (TimeRange{kNine, kNine + kHour}));
    EXPECT_TRUE(piece.is_complete);
    EXPECT_EQ(traffic_in(batch).total(traffic::sent_bytes), 1500U);
}

TEST(Receipt, CarriesTheCursor) {
    const Cursor cursor{"ny-1#2", RangeSet({1, 9}), RangeSet({kNine, kNine + 8}), RangeSet({5, 6}), {60, 3600}, 8};
    const auto state =
        Receipt::decode(Receipt{5, 7, {{Receipt::Verdict::forked, "s", "ny-1#3", cursor}}}.encode()).state;
    EXPECT_TRUE(state && state->verdict == Receipt::Verdict::forked && state->store == "s" && state->host == "ny-1#3" &&
                state->cursor == cursor);
}

TEST(Receipt, IsNotJustAnyPage) {
    EXPECT_EQ(Receipt::decode(Receipt{5, 7}.encode()).answered_ns, 7);
    EXPECT_THROW(Receipt::decode("<html>Please log in</html>"), Error);
}

}  // namespace
}  // namespace inquest
