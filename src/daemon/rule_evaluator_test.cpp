#include "daemon/rule_evaluator.h"

#include <semaphore>

#include <gmock/gmock.h>

#include "store/memory/memory_history.h"

namespace inquest {
namespace {

std::binary_semaphore round_has_begun(0);

// As with a store that takes minutes to answer.
void evaluate_without_end(Round& round) {
    round.baselines.series("learnt", {})->add(round.now, 1);
    round_has_begun.release();
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        checkpoint();
    }
}

TEST(RuleEvaluator, StopsInTheMiddleOfARoundAndKeepsWhatItLearnt) {
    MemoryHistory store;
    RuleEvaluator evaluator(store, {{evaluate_without_end}}, {}, {});
    round_has_begun.acquire();
    evaluator.finish();
    EXPECT_THAT(store.records("baselines", kAllTime), testing::ElementsAre(testing::Field(&Record::id, "learnt")));
    EXPECT_THAT(read_findings(store, kAllTime), testing::IsEmpty());
}

}  // namespace
}  // namespace inquest
