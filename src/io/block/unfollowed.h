#pragma once

#include <map>
#include <set>

#include "io/remote/requests.h"

namespace inquest {

// BlockDevice::queues, by the device's name.
using QueuesOfDevices = std::map<std::string, std::set<std::string>>;

// A request that the probe could not follow down its stack gets the mean device time of what the stack sent to its
// disks, or all its time if they have no queue. Those lower requests, which have no owner, are then removed.
void split_unfollowed(std::vector<Requests>& all, const QueuesOfDevices& queues);

}  // namespace inquest
