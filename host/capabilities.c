/* Every capability of the host. To add one, add its folder and its line. */
#include "core/capability.h"
#include "delegation/delegation.h"
#include "deliberation/deliberation.h"
#include "events/events.h"
#include "fabric/fabric.h"
#include "sdk/sdk.h"
#include "status/status.h"
#include "voting/voting.h"

const struct capability *const capabilities[] = {
    &voting_capability,       &events_capability, &delegation_capability, &sdk_capability,
    &deliberation_capability, &fabric_capability, &status_capability,     nullptr,
};
