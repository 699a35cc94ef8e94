#include "store/store_notices.h"

#include "base/bytes.h"

namespace inquest {
namespace {

constexpr std::string_view kNoticesId = "notices";
constexpr std::uint64_t kNoticesFormat = 1;

}  // namespace

Record notices_record(const std::vector<StoreNotice>& notices, std::uint64_t revision) {
    std::string body;
    put_number(body, kNoticesFormat);
    for (const auto& notice : notices) {
        put_text(body, notice.key);
        put_text(body, notice.kind);
        put_number(body, notice.is_urgent ? 1 : 0);
        put_text(body, notice.text);
    }
    return {std::string(kRetentionRecords), std::string(kNoticesId), kAllTime, revision, body};
}

std::vector<StoreNotice> read_notices(const History& history) {
    std::vector<StoreNotice> notices;
    for (const auto& record : history.records(kRetentionRecords, kAllTime)) {
        if (ByteReader in(record.body); record.id == kNoticesId && in.number() == kNoticesFormat) {
            while (in.left() > 0) {
                notices.push_back(
                    {std::string(in.text()), std::string(in.text()), in.number() != 0, std::string(in.text())});
            }
        }
    }
    return notices;
}

}  // namespace inquest
