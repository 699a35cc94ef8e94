// How an agent's findings become its hub's: in frames to any hub, in records to the one that watches.
#pragma once

#include "alerting/rules.h"

namespace inquest {

Frame frame_of_report(Finding finding, Seconds now);

// The records that keep the reports in a frame. Storing them twice changes nothing.
std::vector<Record> records_of_reports(const std::string& host, const Frame& frame);

// Hosts that report the same trouble with the same server make one finding.
void merge_reports(Round& round);

}  // namespace inquest
