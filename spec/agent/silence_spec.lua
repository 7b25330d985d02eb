-- Each of these takes as long as a timeout, so the three silences share one test.
local common = require "spec.agent.common"
local support = require "spec.support"

describe("an agent whose servers fall silent #threads", function()
  it("notices each, and makes up for it when they answer again", function()
    local redis, nats = support.redis(), support.nats()
    local service = support.upstream { redis = redis, nats = nats, working_query = true }
    local agent = service:start_agent(common.VOTER)
    service:fail("submit-vote", { hold = true }, 1)
    local unanswered = service:open_election { peers = { agent.id } }
    unanswered:wait_for_attempts(1)

    redis:freeze()
    nats:freeze()
    agent:wait_for_log("Redis", "unavailable")
    agent:wait_for_log("NATS", "unavailable")
    agent:wait_for_output("result " .. unanswered.id .. " won")
    common.assert_one_ballot(unanswered)

    local missed = service:open_election { peers = { agent.id }, invite = false }
    redis:thaw()
    nats:thaw()
    agent:wait_for_output("result " .. missed.id .. " won")
  end)
end)
