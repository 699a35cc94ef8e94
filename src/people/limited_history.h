// The one place that decides what a limited reader's queries can read. What it does not know to be public, it refuses.
// Links are the exception: their ledger is made of everybody's rows, and is then cut by links/query/concealment.h.
#pragma once

#include "core/limit.h"
#include "core/query_kind.h"

namespace inquest {

class LimitedHistory : public History {
public:
    // It refers to the history and the configuration.
    LimitedHistory(const History& whole, const Config& config, std::vector<Condition> where)
        : limit_{whole, std::move(where)}, config_(config) {}

    Scanned scan(const Scan& scan) const override;
    std::vector<Coverage> coverage(TimeRange range) const override;
    std::vector<Record> records(std::string_view collection, TimeRange range) const override;
    std::vector<Summary> summaries(const SummaryScan& scan) const override;
    const Limit* limit() const override { return &limit_; }

private:
    Limit limit_;
    const Config& config_;
};

// `answer`, from a limited history if the query has `seen_by`.
Table answer_for_reader(const std::vector<QueryKind>& kinds, const Query& query, const History& history,
                        const Config& config);

}  // namespace inquest
