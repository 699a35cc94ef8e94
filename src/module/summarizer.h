#pragma once

#include "core/config.h"
#include "store/durable_store.h"

namespace inquest {

// Keeps a subject's summaries up to date, on a hub, in the time that ingest, alerts and queries leave.
class Summarizer {
public:
    virtual ~Summarizer() = default;

    // This hub has stored a frame. It is called from several threads, and must not wait.
    virtual void note(const Frame& frame, Seconds now) = 0;

    // Does a bounded part of what is due. Returns whether more is. Of several hubs on one store, one `leads`.
    virtual bool work(DurableStore& store, const Config& config, bool leads, Seconds now) = 0;
};

}  // namespace inquest
