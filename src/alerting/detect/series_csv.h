#pragma once

#include "alerting/detect/csv_layout.h"
#include "alerting/detect/series.h"

namespace inquest {

// One series for each column of numbers, and for each label if labelled rows share their times.
// Prometheus's samples are read too.
// What is wrong or ambiguous is bad input, with a message that begins with its line.
SeriesFile read_series_csv(std::string bytes, const CsvHints& hints = {});

}  // namespace inquest
