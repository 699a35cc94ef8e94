#include "traffic/model/settings.h"

namespace inquest {
namespace {

void read_capture(const Section& file, Config& config) {
    if (const auto capture = file.section("capture")) {
        auto& settings = config.edit<CaptureConfig>();
        std::vector<std::string> keys{"uplinks", "max_rows", "traffic"};
        for (auto& [name, choice] : settings.other_sources) {
            keys.push_back(name);
            choice = capture->flag(name);
        }
        capture->allow(keys);
        settings.traffic = capture->flag("traffic").value_or(settings.traffic);
        settings.uplinks = capture->texts("uplinks");
        settings.max_rows = capture->integer("max_rows", 64, 1 << 20).value_or(settings.max_rows);
    }
}

}  // namespace

SectionReader capture_section() {
    return {{"capture"}, read_capture};
}

}  // namespace inquest
