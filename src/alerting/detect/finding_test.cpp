#include <gmock/gmock.h>

#include "alerting/detect/finding.h"

namespace inquest {
namespace {

TEST(Finding, KeepsItsRemarksWhateverItsTextSays) {
    const Finding finding{.evidence = R"({"text":"It went out of sight; no recovery was seen."})",
                          .remarks = {Remark::became_usual}};
    EXPECT_EQ(parse_finding(to_record(finding).body), finding);
}

TEST(Finding, WithoutRemarksInItsRecordHasThoseOfItsText) {
    const auto finding = parse_finding(
        R"({"format":1,"id":"","key":"","kind":"","severity":"","subject":"","started_at":0,"detected_at":0,"revision":1,)"
        R"("about":{},"witnesses":[],"evidence":{"text":"Slow. It went out of sight; no recovery was seen."}})");
    EXPECT_THAT(finding.value_or(Finding{}).remarks, testing::ElementsAre(Remark::went_out_of_sight));
}

}  // namespace
}  // namespace inquest
