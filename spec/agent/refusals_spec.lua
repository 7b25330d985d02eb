local common = require "spec.agent.common"
local support = require "spec.support"

describe("a vote that is refused", function()
  local service, agent

  before_each(function()
    service = support.upstream { redis = support.redis() }
    agent = service:start_agent(common.VOTER)
  end)

  local function refuse_with(message, times)
    service:fail("submit-vote", { status = 400, json = { error = message } }, times)
  end

  it("as already submitted is a duplicate, with a warning, and the result follows", function()
    local task = common.open_unfinished(service, agent)
    task:cast(agent.id, { selected_option = "silent" })
    agent:wait_for_output("vote " .. task.id .. " duplicate")
    agent:wait_for_log("warn", task.id, "another process may be using this id")
    task:complete()
    agent:wait_for_output("result " .. task.id .. " lost")
    assert.are.equal(1, #task.attempts)
  end)

  it("as already submitted, after a lost reply, draws no warning", function()
    service:fail("submit-vote", { handled = true, cut = "all" }, 1)
    local task = common.open_unfinished(service, agent)
    agent:wait_for_output("vote " .. task.id .. " duplicate")
    agent:wait_for_log("vote in " .. task.id)
    common.assert_one_ballot(task)
    assert.are.same({}, agent:log "another process")
  end)

  for _, message in ipairs {
    "Vote rejected: Invalid social_task_id.",
    "Voting task configuration is incomplete.",
    "Voting PQT DSL is not defined.",
  } do
    it("with '" .. message .. "' ends the matter", function()
      refuse_with(message, 1)
      local task = service:open_election { peers = { agent.id } }
      agent:wait_for_output("vote " .. task.id .. " refused: " .. message)
      common.hold_election(service, agent)
      assert.are.equal(1, #task.attempts)
      assert.are.same({}, service:requests("get-report", task.id))
    end)
  end

  it("as too early is sent again, unchanged, until the task starts", function()
    local task = service:open_election { peers = { agent.id }, start = false }
    task:wait_for_attempts(4)
    task:start()
    agent:wait_for_output("vote " .. task.id .. " qualified")
    common.assert_one_ballot(task)
    assert.are.equal(1, #agent:output "choose")
  end)

  it("as not active because the task is over gives way to the result", function()
    local task = common.open_unfinished(service, agent)
    task:complete { "silent" }
    agent:wait_for_output("vote " .. task.id .. " refused")
    agent:wait_for_output("result " .. task.id .. " lost")
  end)

  it("as not authorized is not sent again, and the agent can still win", function()
    local task = service:open_election { voters = { "other" }, options = { agent.id } }
    agent:wait_for_output("vote " .. task.id .. " refused", "not authorized")
    task:cast("other", { selected_option = agent.id })
    agent:wait_for_output("result " .. task.id .. " won")
    assert.are.equal(1, #task.attempts)
  end)

  it("for an unknown reason is sent again, and the reason is logged", function()
    refuse_with("connection pool paused", 2)
    local task = common.hold_election(service, agent)
    agent:wait_for_log(task.id, "connection pool paused")
    assert.are.equal(3, #task.attempts)
    common.assert_one_ballot(task)
  end)
end)
