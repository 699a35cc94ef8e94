#include "toy/module.h"

#include <utility>

#include "core/select.h"
#include "core/tabulate.h"
#include "module/top_k.h"

namespace inquest {
namespace {

constexpr const char* kOrchard = "orchard";

const Dataset& fruit() {
    static const Dataset shape{.name = "fruit", .keys = {"kind"}, .measures = {{"picked"}}, .drop_order = {{"kind"}}};
    return shape;
}

// Picks 3 apples and 5 pears, once.
class Orchard : public ReloadableSource {
public:
    Change prepare(const Config& /*config*/) override {
        return [] {};
    }

    void collect(Tick& tick) override {
        if (!std::exchange(is_bare_, true)) {
            tick.frame().rows(fruit()).add({"apple"}, {3});
            tick.frame().rows(fruit()).add({"pear"}, {5});
        }
        tick.cover(kOrchard);
    }

private:
    bool is_bare_ = false;
};

std::vector<SourceMaker> toy_sources(const Config& /*config*/, const SourcePlan& plan) {
    if (!plan.local) {
        return {};
    }
    return {{kOrchard, "", [] { return std::make_unique<Orchard>(); }}};
}

Table answer_fruit(const QueryInput& input) {
    const auto scanned = select(input.history, selection_for(input.query, fruit(), {"kind"}));
    auto table = tabulate(scanned, input.query.limit, {stored_measure(fruit(), 0, Column::Kind::count)});
    add_caveats(table, input, kOrchard);
    return table;
}

class FruitCounters : public DatasetCounters {
public:
    const Dataset& dataset() const override { return fruit(); }

    std::vector<std::string> keys(const Config& /*config*/) const override { return {"kind"}; }

    void count(const Rows& rows, const Config& /*config*/) override {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            kinds_.add(rows.key(row, 0), rows.value(row, 0), rows.values(row));
        }
    }

    void write(MetricsWriter& out) override {
        out.family("fruit_total", "counter", "What was picked.");
        for (const auto& [kind, values] : kinds_.settle()) {
            out.sample({{"kind", kind}}, static_cast<double>(values[0]));
        }
    }

private:
    TopK kinds_{kSeriesOfALabel};
};

}  // namespace

Module toy_module() {
    return {.datasets = {&fruit()},
            .sources = {toy_sources},
            .queries =
                {{.name = "fruit", .summary = "What was picked", .fields = {"host", "kind"}, .answer = answer_fruit}},
            .counters = {[]() -> std::unique_ptr<DatasetCounters> { return std::make_unique<FruitCounters>(); }}};
}

}  // namespace inquest
