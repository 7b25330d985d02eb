local common = require "spec.agent.common"
local support = require "spec.support"

local HOUR = 60 * 60

describe("an agent that missed invitations", function()
  local service

  before_each(function()
    service = support.upstream { redis = support.redis(), working_query = true }
  end)

  local function unannounced(election)
    return service:open_election(support.merge({ invite = false }, election))
  end

  it("finds, at its start, the day's open tasks in which it is a voter or an option", function()
    local id = "agent.$a"
    local stale = unannounced { peers = { id }, age = 25 * HOUR }
    local foreign = unannounced { peers = { "other" } }
    local as_voter = unannounced { voters = { id }, options = { "other" }, age = 23 * HOUR }
    local as_option = unannounced { voters = { "other" }, options = { id } }
    local agent = service:start_agent(common.voter_with [[
      function choose(info, custom) return not next(custom) and voting.options(info)[1] end
    ]], { id = id })

    agent:wait_for_output("result " .. as_voter.id .. " lost")
    agent:wait_for_output("vote " .. as_option.id .. " refused")
    common.hold_election(service, agent)
    assert.are.same({ {}, {} }, { stale.attempts, foreign.attempts })
  end)

  it("gets the custom data, if the service kept it", function()
    local task = unannounced { peers = { "agent-a", "b" } }
    task.social_task.custom_data = { pick = "b" }
    service:start_agent "function choose(_, custom) return custom.pick end"
    assert.are.same({ selected_option = "b" }, task:wait_for_vote "agent-a")
  end)

  it("looks again a little later, for a task that had not started yet", function()
    local task = unannounced { peers = { "agent-a" }, start = false }
    local agent = service:start_agent(common.VOTER)
    service:wait_for_requests("generic-query", 1)
    task:start()
    agent:wait_for_output("result " .. task.id .. " won")
  end)

  for name, start in pairs { ["Redis"] = support.redis, ["NATS #threads"] = support.nats } do
    it("looks again after reconnecting to " .. name, function()
      local bus = start()
      service = support.upstream { [bus.name:lower()] = bus, working_query = true }
      local agent = service:start_agent(common.VOTER)
      -- Two looks, each for open tasks and for ended ones.
      service:wait_for_requests("generic-query", 4)
      bus:kill()
      local task = service:open_election { peers = { agent.id } }
      bus:start()
      agent:wait_for_output("result " .. task.id .. " won")
    end)
  end

  it("hears of tasks that ended while it was away, but of none before its first run", function()
    local earlier = unannounced { peers = { "agent-a" } }
    earlier:complete { "agent-a" }
    earlier.report.evaluated_at = os.date("!%Y-%m-%dT%H:%M:%S", os.time() - 60)
    local agent = service:start_agent(common.VOTER)
    local delivered = common.hold_election(service, agent)
    assert.are.same({}, agent:output(earlier.id))
    agent:stop()
    local missed = unannounced { voters = { "other" }, options = { agent.id } }
    missed:cast("other", { selected_option = agent.id })

    agent = agent:restart()

    agent:wait_for_output("result " .. missed.id .. " won")
    common.hold_election(service, agent)
    assert.are.same({ {}, {} }, { agent:output(earlier.id), agent:output(delivered.id) })
  end)

  it("looks until an outage of the service is over", function()
    local task = unannounced { peers = { "agent-a" } }
    service:fail("generic-query", { status = 503 }, 3)
    service:start_agent(common.VOTER):wait_for_output("result " .. task.id .. " won")
  end)

  it("warns once if the query fails as upstream's does, and goes on", function()
    service = support.upstream { redis = service.redis }
    unannounced { peers = { "agent-a" } }
    local agent = service:start_agent(common.VOTER)
    agent:wait_for_log("warn", "cannot look up missed invitations")
    service.redis:restart()
    service:wait_for_requests("generic-query", 2)
    common.hold_election(service, agent)
    assert.are.equal(1, #agent:log "cannot look up")
  end)
end)
