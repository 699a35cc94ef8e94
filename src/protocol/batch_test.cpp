#include "protocol/batch.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/text.h"
#include "model/health_data.h"
#include "model/storage_data.h"
#include "model/traffic_data.h"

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

NumberedFrame frame_of(std::uint64_t number, std::string_view user, std::uint64_t bytes) {
    NumberedFrame numbered{number, {.start = kNine}};
    add_row(numbered.frame.rows(traffic::dataset()), user, bytes);
    return numbered;
}

std::string batch_of(const std::vector<NumberedFrame>& frames, const std::string& host = "ny-1") {
    return encode_batches({host, "1"}, {}, frames).at(0);
}

const Rows& traffic_in(const Batch& batch, std::size_t frame = 0) {
    return *batch.frames.at(frame).frame.find(traffic::dataset());
}

auto is_refused_with(const std::string& words) {
    return ThrowsMessage<Error>(HasSubstr(words));
}

TEST(Batch, OfFormat1IsStillRead) {
    const auto batch = decode_batch(read_file("tests/fixtures/batch-format-1.bin", 1000));
    EXPECT_EQ(batch.origin.host, "ny-1");
    EXPECT_EQ(batch.origin.store_id, "00c0ffee00c0ffee");
    EXPECT_EQ(batch.status, (AgentStatus{"0.1.0", 10}));
    EXPECT_EQ(traffic_in(batch).key(1, "user"), "björn");
    EXPECT_EQ(traffic_in(batch).total(traffic::sent_bytes), 1500 + (1ULL << 40));
    const auto& [number, second] = batch.frames.at(1);
    EXPECT_EQ(number, 9U);
    EXPECT_EQ(second.span, 10);
    EXPECT_EQ(second.coverage.at(1), (Coverage{"nfs", {kNine + 10, kNine + 20}, "no NFS client"}));
}

RC_GTEST_PROP(Batch, KeepsEveryCountAndMakesAnyTextPrintable, (const std::string& user, std::uint32_t bytes)) {
    const auto batch = decode_batch(batch_of({frame_of(1, user, bytes)}));
    RC_ASSERT(traffic_in(batch).key(0, "user") == printable(user));
    RC_ASSERT(traffic_in(batch).total(traffic::sent_bytes) == bytes);
}

RC_GTEST_PROP(Batch, CarriesTheAgentsStatus, (std::int32_t ahead_ns, std::uint32_t error_ns, bool stopping)) {
    const AgentStatus status{"1.2.3", 60, ClockSkew{ahead_ns, error_ns}, stopping};
    RC_ASSERT(decode_batch(encode_batches({"a", "1"}, status, {}).at(0)).status == status);
}

TEST(Batch, KeepsHistogramsAlsoWhereATextIsMended) {
    NumberedFrame sent{1, {.start = kNine}};
    auto& rows = sent.frame.rows(nfs::dataset());
    rows.histogram(add_row(rows, "\x1b[2J", 3)).record(5'000'000, 3);
    const auto batch = decode_batch(batch_of({sent}));
    EXPECT_EQ(batch.frames.at(0).frame.find(nfs::dataset())->histogram(0), rows.histogram(0));
}

TEST(Batch, IsRefusedWhereverItIsCutShort) {
    const auto whole = batch_of({frame_of(1, "alice", 5)});
    for (std::size_t size = 0; size < whole.size(); ++size) {
        EXPECT_THROW(decode_batch(whole.substr(0, size)), Error) << size;
    }
}

TEST(Batch, IsRefusedWithTheReason) {
    const auto decoding = [](const std::string& bytes) { return [=] { decode_batch(bytes); }; };
    auto crooked = frame_of(1, "a", 1);
    crooked.frame.span = 7;
    auto backwards = frame_of(1, "a", 1);
    backwards.frame.coverage = {{"traffic", {kNine, kNine - 1}}};
    EXPECT_THAT(decoding("INQB\2"), is_refused_with("format 2"));
    EXPECT_THAT(decoding("INQB\1" + compress(std::string(kMaxUnpackedBatchBytes + 1, 0))), is_refused_with("limit"));
    EXPECT_THAT(decoding(batch_of({}, "ny\n1")), is_refused_with("host's name"));
    EXPECT_THAT(decoding(batch_of({frame_of(2, "a", 1), frame_of(2, "a", 1)})), is_refused_with("must rise"));
    EXPECT_THAT(decoding(batch_of({crooked})), is_refused_with("impossible time"));
    EXPECT_THAT(decoding(batch_of({backwards})), is_refused_with("impossible time"));
}

TEST(Batch, CountsWhatTheHubCannotKeepAsALossAndKeepsTheRest) {
    const Dataset later{.name = "later", .keys = {"key"}, .measures = {{"count"}}};
    auto sent = frame_of(1, "alice", 5);
    add_row(sent.frame.rows(traffic::dataset()), "bob", UINT64_MAX);
    add_row(sent.frame.rows(later), "x", 1);
    const auto batch = decode_batch(batch_of({sent}));
    EXPECT_EQ(traffic_in(batch).total(traffic::sent_bytes), 5U);
    EXPECT_EQ(batch.frames[0].frame.find(losses::dataset())->total(0), 2U);
}

TEST(Batch, IsSplitAndCoarsenedUntilAHubTakesItWithTheSameTotal) {
    std::vector<NumberedFrame> frames{frame_of(1, "a", 1), frame_of(2, "b", 1)};
    for (int user = 0; user < 600; ++user) {
        add_row(frames[0].frame.rows(traffic::dataset()), std::to_string(user) + std::string(30'000, 'x'), 1);
    }
    const auto batches = encode_batches({"ny-1", "1"}, {}, frames);
    ASSERT_EQ(batches.size(), 2U);
    EXPECT_EQ(traffic_in(decode_batch(batches[0])).total(traffic::sent_bytes), 601U);
    EXPECT_EQ(decode_batch(batches[1]).frames.at(0).number, 2U);
}

TEST(Receipt, IsNotJustAnyPage) {
    EXPECT_EQ(Receipt::decode(Receipt{5, 7}.encode()).answered_ns, 7);
    EXPECT_THROW(Receipt::decode("<html>Please log in</html>"), Error);
}

}  // namespace
}  // namespace inquest
