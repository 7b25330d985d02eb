local common = require "spec.agent.common"
local support = require "spec.support"
local json = support.json

describe("an agent", function()
  local service

  before_each(function() service = support.upstream { redis = support.redis() } end)

  it("votes, and learns the result whether it wins or loses", function()
    local script = common.voter_with [[function choose() return "agent-b" end]]
    local a = service:start_agent(script)
    local b = service:start_agent(script, { id = "agent-b" })
    local task = service:open_election { peers = { a.id, b.id } }
    a:wait_for_output("result " .. task.id .. " lost, attempt 1")
    b:wait_for_output("result " .. task.id .. " won, attempt 1")
    local ballot = { selected_option = "agent-b" }
    assert.are.same({ ["agent-a"] = ballot, ["agent-b"] = ballot }, task:votes())
    assert.are.equal(2, #task.attempts)
  end)

  it("runs once for each --id, in place of SUBJECT_ID", function()
    local agent =
      service:start_agent(common.VOTER, { args = { "--id=x", "--id=y" }, ready = false })
    service:wait_for_subscriber "x"
    service:wait_for_subscriber "y"
    local task = service:open_election { peers = { "x", "y" } }
    assert.are.equal(2, #task:wait().votes)
    agent:wait_for_output("result " .. task.id .. " won")
    agent:wait_for_output("result " .. task.id .. " lost")
    assert.are.equal(0, service.redis:subscribers "agent-a")
  end)

  it("may return its handlers in a table", function()
    local agent = service:start_agent [[return { choose = function() return "agent-a" end }]]
    assert.are.same({ agent.id }, service:open_election { peers = { agent.id } }:wait().winners)
  end)

  it("gives choose the voting info, and the custom data or {}", function()
    local agent = service:start_agent [[
      function choose(info, custom)
        return { selected_option = "agent-a", title = info.topic_title, custom = custom }
      end]]
    local with = service:open_election { peers = { agent.id }, custom = { load = 3 } }
    local without = service:open_election { peers = { agent.id } }
    assert.are.same({ load = 3 }, with:wait_for_vote(agent.id).custom)
    assert.are.equal("Coordinator", without:wait_for_vote(agent.id).title)
    assert.are.equal("{}", json.encode(without:votes()[agent.id].custom))
  end)

  it("carries JSON from the invitation to the ballot unchanged", function()
    local agent = service:start_agent [[
      function choose(_, custom) return { selected_option = "agent-a", echo = custom.list } end]]
    local list = '[[],{},9007199254740993,1.0,0.30000000000000004,null,"é\\u0000"]'
    local task = service:open_election { peers = { agent.id }, custom = "@", invite = false }
    service.redis:publish(agent.id,
      (json.encode(task:invitation()):gsub('"@"', '{"list":' .. list .. "}")))
    assert.matches(list, service:wait_for_requests("submit-vote", 1)[1].body, 1, true)
  end)

  it("acts once on an invitation that is repeated, also after the result", function()
    local agent = service:start_agent(common.VOTER)
    local task = service:open_election { peers = { agent.id } }
    task:invite()
    agent:wait_for_output("result " .. task.id)
    task:invite()
    common.hold_election(service, agent)
    assert.are.equal(3, #agent:output(task.id))
    assert.are.equal(1, #task.attempts)
  end)

  it("abstains without sending anything, and still learns the result", function()
    local agent =
      service:start_agent(common.voter_with "function choose() return voting.ABSTAIN end")
    local task = service:open_election { peers = { agent.id } }
    agent:wait_for_output("vote " .. task.id .. " abstained")
    task:complete { agent.id }
    agent:wait_for_output("result " .. task.id .. " won")
    assert.are.same({}, task.attempts)
  end)

  it("sends a write-in that is marked unchecked, and hears that it was disqualified", function()
    local agent =
      service:start_agent(common.voter_with 'function choose() return voting.unchecked "x" end')
    local task = service:open_election { peers = { agent.id } }
    agent:wait_for_output("vote " .. task.id .. " disqualified")
    assert.are.same({ [agent.id] = { selected_option = "x" } }, task:votes())
  end)

  it("keeps odd ids as text on the bus, in URLs and in JSON", function()
    local agent = service:start_agent(common.VOTER, { id = 'a "b" é/*' })
    local task = service:open_election { peers = { agent.id }, id = "../a b?c=%41#'é" }
    agent:wait_for_output("result " .. task.id .. " won")
  end)

  it("is not held up by a choose that waits", function()
    local agent = service:start_agent(common.voter_with [[
      function choose(_, custom) caucus.sleep(custom.sleep or 0) return voting.subject_id end
    ]], { args = { "--grace=0" } })
    local slow = service:open_election { peers = { agent.id }, custom = { sleep = 500 } }
    common.hold_election(service, agent)
    assert.are.same({}, slow.attempts)
  end)

  describe("whose choose has a bug", function()
    for body, complaint in pairs {
      ['error "typo"'] = "typo",
      ["return"] = "returned nothing",
      ['return nil, "no model"'] = "no model",
      ['return "agent-z"'] = "is not on the ballot",
      ["return 1"] = "option ids are strings",
      ["return {}"] = "empty table",
      ['return { selected_option = "agent-z" }'] = "is not on the ballot",
      ['return { ranking = { "agent-a", "agent-z" } }'] = "is not on the ballot",
      ['return { selected_option = "agent-a", score = 0/0 }'] = "score",
      ["caucus.sleep(500)"] = "--time-limit",
    } do
      it("keeps its vote until this is fixed: " .. body, function()
        local script = common.voter_with("function choose() " .. body .. " end")
        local limit = body:find "sleep" and "0.2" or "600"
        local agent = service:start_agent(script, { args = { "--time-limit", limit } })
        local task = service:open_election { peers = { agent.id } }
        agent:wait_for_log("choose failed for " .. task.id, complaint)
        assert.are.same({}, task.attempts)

        agent:save(common.VOTER)

        assert.are.same({ agent.id }, task:wait().winners)
      end)
    end

    it("logs the agent, file, line and traceback", function()
      local agent = service:start_agent [[local function helper()
        error "typo" end
        function choose() helper() end]]
      service:open_election { peers = { agent.id } }
      agent:wait_for_log("[agent-a]", "agent.lua:2: typo")
      agent:wait_for_log "agent.lua:3:"
    end)

    it("tries again by itself", function()
      local agent = service:start_agent(common.voter_with [[
        local calls = 0
        function choose() calls = calls + 1 return calls > 1 and voting.subject_id or nil end]])
      common.hold_election(service, agent)
      assert.are.equal(1, #agent:log "choose failed")
    end)
  end)

  describe("that waits for a result", function()
    it("is not fooled by a forged message or a report filled in beforehand", function()
      local agent = service:start_agent(common.VOTER)
      local task = common.open_unfinished(service, agent)
      task.social_task.report_json = { winners = { agent.id } }
      task:wait_for_vote(agent.id)
      service.redis:publish(agent.id, task:result_message { agent.id })
      service:wait_for_requests("get-status", 2, task.id)
      common.hold_election(service, agent)
      assert.are.same({}, agent:output("result " .. task.id))

      task:complete { "silent" }
      agent:wait_for_output("result " .. task.id .. " lost")
    end)

    it("shares its polls with the other agents of its process", function()
      local agent = service:start_agent(common.VOTER, { args = { "--id=agent-a", "--id=agent-b" } })
      service:wait_for_subscriber "agent-b"
      service:fail("get-report", { hold = true }, 1)
      local task = service:open_election { peers = { "agent-a", "agent-b" } }
      agent:wait_until(function() return #agent:output "qualified" == 2 end, "both votes")
      service:wait_for_requests("get-report", 1)[1].respond { json = task.report }
      agent:wait_until(function() return #agent:output "result" == 2 end, "both results")
      assert.are.equal(1, #service:requests "get-report")
    end)

    it("ignores word of a finished task in which it had no part", function()
      local agent = service:start_agent(common.VOTER)
      local task = service:open_election { peers = { "other" } }
      task:complete { "other" }
      service.redis:publish(agent.id, task:result_message { agent.id })
      service:wait_for_requests("get-report", 1, task.id)
      common.hold_election(service, agent)
      assert.are.same({}, agent:output(task.id))
    end)

    it("hears that it won a task whose invitation it missed", function()
      local agent = service:start_agent(common.VOTER)
      local task = service:open_election { peers = { agent.id }, invite = false }
      task:complete { agent.id }
      service.redis:publish(agent.id, task:result_message { agent.id })
      agent:wait_for_output("result " .. task.id .. " won")
    end)

    it("runs a failed on_result again, counting the attempts", function()
      local agent = service:start_agent(common.voter_with 'function on_result() error "typo" end')
      local task = service:open_election { peers = { agent.id } }
      agent:wait_for_log("on_result failed for " .. task.id, "typo")
      agent:save(common.VOTER)
      local attempt = agent:wait_for_output("result " .. task.id):match "attempt (%d+)"
      assert.are.equal(#agent:log "on_result failed" + 1, tonumber(attempt))
    end)

    it("lets on_result run past --time-limit", function()
      local agent = service:start_agent(
        common.voter_with 'function on_result() caucus.sleep(0.6) print "job done" end',
        { args = { "--time-limit=0.3" } })
      service:open_election { peers = { agent.id } }
      agent:wait_for_output "job done"
    end)
  end)
end)
