local common = require "spec.agent.common"
local support = require "spec.support"

describe("a stop", function()
  local service

  before_each(function() service = support.upstream { redis = support.redis() } end)

  local STUCK = common.voter_with [[
    function choose() print "thinking" caucus.sleep(500) end
    function on_stop() print "stopping" end]]

  for _, signal in ipairs { "sigterm", "sigint" } do
    it("by " .. signal .. " calls on_stop, which may wait, and exits 0", function()
      local agent = service:start_agent(common.voter_with [[
        function on_start(reason) print("on_start " .. reason) end
        function on_stop(reason) caucus.sleep(0.01) print("on_stop " .. reason) end]])
      agent:signal(signal)
      assert.are.equal(0, agent:wait())
      assert.are.same({ "on_start start", "on_stop stop" }, agent:output())
    end)
  end

  it("lets a choose finish and its vote go out, but takes no new invitation", function()
    local agent = service:start_agent(common.voter_with [[
      local stopping = false
      function on_stop() stopping = true print "stopping" end
      function choose(info)
        print("choose " .. info.social_task_id)
        repeat caucus.sleep(0.01) until stopping and voting.get_status(info.social_task_id)
        return voting.subject_id
      end]])
    service:fail("get-status", { handled = true, hold = true }, 1)
    local begun = service:open_election { peers = { agent.id } }
    agent:wait_for_output("choose " .. begun.id)
    agent:signal "sigterm"
    local request = service:wait_for_requests("get-status", 1)[1]
    local late = service:open_election { peers = { agent.id } }
    service.redis:flush()
    request.release()
    assert.are.equal(0, agent:wait())
    begun:wait_for_vote(agent.id)
    assert.are.same({}, agent:output(late.id))
  end)

  it("cuts a call short after --grace, and leaves its invitation for the next run", function()
    local agent = service:start_agent(STUCK, { args = { "--grace=0.1" } })
    local task = service:open_election { peers = { agent.id } }
    agent:wait_for_output "thinking"
    assert.are.equal(0, agent:stop())
    assert.are.equal(1, #agent:log "after --grace")
    agent:save(common.VOTER)
    agent:restart():wait_for_output("result " .. task.id .. " won")
  end)

  it("calls on_stop even with no grace, and reports no calls that were not there", function()
    local source = common.voter_with 'function on_stop(reason) print(reason) end'
    local agent = service:start_agent(source, { args = { "--grace=0" } })
    assert.are.equal(0, agent:stop())
    assert.are.same({ "stop" }, agent:output())
    assert.are.same({}, agent:log "--grace")
  end)

  it("does not wait long for a reply, and sends the same ballot on the next run", function()
    local agent = service:start_agent(common.VOTER)
    service:fail("submit-vote", { hold = true })
    local task = service:open_election { peers = { agent.id } }
    task:wait_for_attempts(1)
    assert.are.equal(0, agent:stop())
    assert.are.equal(1, #task.attempts)
    service:heal()
    agent:restart():wait_for_output("result " .. task.id .. " won")
    common.assert_one_ballot(task)
  end)

  it("is immediate on a second signal", function()
    local agent = service:start_agent(STUCK, { args = { "--grace=500" } })
    service:open_election { peers = { agent.id } }
    agent:wait_for_output "thinking"
    agent:signal "sigterm"
    agent:wait_for_output "stopping"
    assert.are.equal(128 + 15, agent:stop())
  end)

  it("is not held up by frozen servers, timers or an endless on_start #threads", function()
    service.nats = support.nats()
    local agent = service:start_agent(common.voter_with [[
      caucus.every(0.01, function() end)
      function on_start() while true do caucus.sleep(0.01) end end]], { args = { "--grace=500" } })
    service.redis:freeze()
    service.nats:freeze()
    assert.are.equal(0, agent:stop())
  end)
end)
