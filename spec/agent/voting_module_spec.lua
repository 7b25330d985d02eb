local common = require "spec.agent.common"
local support = require "spec.support"

describe("the voting module", function()
  local service

  before_each(function() service = support.upstream { redis = support.redis() } end)

  local function printed(body)
    return common.printed(service, body)
  end

  local function unannounced(peers)
    return service:open_election { peers = peers, id = "t", invite = false }
  end

  it("knows its id, sorts options, and tells whether it won", function()
    assert.are.same({ "agent-a", "B a b", "true\tfalse\tfalse" }, printed [[
      print(voting.subject_id)
      print(table.concat(voting.options { voting_options_map = { b = 1, a = 1, B = 1 } }, " "))
      print(voting.won { winners = { "x", "agent-a" } }, voting.won { winners = {} }, voting.won {})
    ]])
  end)

  it("reads a task's status, report and bundle", function()
    unannounced({ "x" }):cast("x", { selected_option = "x" })
    assert.are.same({ "complete\tx\t1" }, printed [[
      print(voting.get_status "t", voting.get_report("t").winners[1], #voting.get_bundle("t").votes)
    ]])
  end)

  it("returns nil, a message and a code for an unknown task", function()
    local failure = "nil\tthe voting service has no such task\tnot_found"
    assert.are.same({ failure, failure, failure, failure }, printed [[
      for _, name in ipairs { "get_status", "get_report", "get_bundle", "wait_for_result" } do
        print(voting[name] "t")
      end]])
  end)

  it("reads through a short outage, and times out in a long one", function()
    unannounced { "x" }
    service:fail("get-status", { status = 503 }, 2)
    service:fail("get-report", { hold = true })
    assert.are.same({ "started", "timeout" }, printed [[
      print(voting.get_status "t")
      print(select(3, voting.get_report("t", { timeout = 0.1 })))]])
  end)

  it("creates and parses a task, with a plain {} as [] where a list belongs", function()
    local payload = support.json.encode(service.election_payload { peers = { "x" } })
    local lines = printed(([[
      local payload = require("caucus.json").decode(%q)
      payload.social_task.topics, payload.social_task.goal = {}, {}
      print(voting.parse_task(payload).subject_spec.topic_title)
      print(voting.create_task(payload))]]):format(payload))
    assert.are.same({ "Coordinator", service.tasks[1].id }, lines)
  end)

  it("holds a whole peer election with elect", function()
    local agent = service:start_agent(common.voter_with [[
      function on_start(reason)
        if reason == "start" then return end
        local id = assert(voting.elect { title = "Lead", peers = { voting.subject_id } })
        print("elected " .. voting.wait_for_result(id).winners[1])
      end]])
    agent:signal "sighup"
    agent:wait_for_output "elected agent-a"
    assert.are.equal("Lead", service.tasks[1].subject_spec.topic_title)
  end)

  for name, fault in pairs {
    ["is cut off"] = { handled = true, cut = "all" },
    ["never comes"] = { handled = true, hold = true },
    ["is a proxy's 504"] = { status = 504 },
  } do
    it("does not create a task again if the reply " .. name, function()
      service:fail("submit-social-choice-task", fault, 1)
      assert.are.same({ "maybe_created" },
        printed 'print(select(3, voting.elect { peers = { "a" }, timeout = 2 }))')
      assert.are.equal(1, #service:requests "submit-social-choice-task")
    end)
  end

  it("says plainly when a task was refused, or never sent", function()
    service:fail("submit-social-choice-task", { status = 400, json = { error = "No." } })
    local elect = 'print(voting.elect { peers = { "a" }, timeout = 2 })'
    assert.are.same({ "nil\tNo.\trefused" }, printed(elect))
    service:stop()
    assert.matches("connection refused\tunreachable$", printed(elect)[1])
  end)

  it("submits a vote, once", function()
    local task = unannounced { "agent-a", "silent" }
    assert.are.same({ "qualified", "duplicate" }, printed [[
      print(voting.submit_vote("t", { ranking = { "silent" } }).status)
      print(select(3, voting.submit_vote("t", "agent-a")))]])
    assert.are.same({ ["agent-a"] = { ranking = { "silent" } } }, task:votes())
  end)

  it("waits for a result, or for a timeout", function()
    local task = unannounced { "x" }
    local agent = common.start_running(service, [[
      print(select(3, voting.wait_for_result("t", { timeout = 0.05 })))
      print(voting.wait_for_result("t").winners[1])]])
    agent:wait_for_output "timeout"
    task:complete { "x" }
    assert.are.same({ "timeout", "x" }, common.printed_by(agent))
  end)

  it("brings a watched task to on_result, even after kill -9", function()
    local task = unannounced { "x" }
    local agent = service:start_agent(
      common.voter_with 'function on_start() print("watching", voting.watch "t") end')
    agent:wait_for_output "watching\ttrue"
    agent:kill()
    agent:save(common.VOTER)
    task:complete { "x" }
    agent:restart():wait_for_output "result t lost"
  end)

  for call, complaint in pairs {
    ["voting.get_status()"] = "bad argument #1",
    ['voting.get_status("t", { timout = 1 })'] = "did you mean 'timeout'",
    ['voting.wait_for_result("t", { timeout = "soon" })'] = "timeout",
    ['voting.submit_vote("t", voting.ABSTAIN)'] = "abstain",
    ["voting.elect { peers = {} }"] = "peers",
    ['voting.elect { peers = { "a", "a" } }'] = "peers[2]",
    ['voting.elect { peers = { "a" }, creator = "" }'] = "creator is not an id",
    ["voting.options {}"] = "expected the info",
  } do
    it("raises on " .. call, function()
      local line = printed("print(pcall(function() return " .. call .. " end))")[1]
      assert.matches("^false\t", line)
      assert.matches(complaint, line, 1, true)
      assert.are.same({}, service.server.requests)
    end)
  end
end)
