local common = require "spec.service.common"
local support = require "spec.support"

local hook, json = common.hook, support.json

local EVERY_STEP = [[
  function invite(election) return { ask = election.subject_spec.topic_title } end
  function check(election, vote)
    return { qualified = vote.vote_data.bid < election.parameters.max }
  end
  function count(_, votes) return { winners = { "a", "b" }, first = votes[1].vote_data.bid } end
  function break_tie(_, _, tied) return { winner = tied[#tied] } end
  function award(election, votes, winners)
    return { to = winners[1], votes = #votes, asked = election.task.custom_data.ask }
  end
]]

local function with_every_hook(name)
  return common.public(1, {
    voting_request = hook(name), voting_pqt = hook(name, { max = 5 }), evaluation = hook(name),
    tie_breaker = hook(name), post_award = hook(name),
  })
end

local function failure_of(service, id, step)
  return support.eventually(function()
    return (service:bundle(id).hook_failures or {})[step]
  end, "a failure in the bundle")
end

-- ThreadSanitizer holds back the signal that stops a spinning script, so those tests lack its tag.
describe("a hook", function()
  it("can be one file for all five steps #threads", function()
    local service = common.serve_rules { all = EVERY_STEP }
    local id = service:create(with_every_hook "all")
    service:wait_for_status(id, "started")
    service:cast(id, { "x", { bid = 9 }, "y", { bid = 4 } })
    local report = service:report(id)
    assert.are.same({ "b" }, report.winners)
    assert.are.same({
      choice_evaluation_dsl = { winners = { "a", "b" }, first = 4 },
      tie_breaker_dsl = { winner = "b" },
      post_awarding_dsl = { to = "b", votes = 1, asked = "Coordinator" },
    }, report.dsl_outputs)
  end)

  it("is found by version, then by name, then among the stock ones", function()
    local service = common.serve_rules {
      ["plurality-count:2"] = [[function count() return { winner = "by version" } end]],
      ["plurality-count"] = [[function count() return { winner = "by name" } end]],
    }
    for version, winner in pairs { ["2"] = "by version", ["1.0"] = "by name" } do
      local evaluation = { mode = "dsl", workflow_id = "plurality-count:" .. version }
      local id = service:create(common.public(1, { evaluation = evaluation }))
      service:cast(id, { "x", "a" })
      assert.are.same({ winner }, service:report(id).winners)
    end
  end)

  it("sees its own task in each check, among many", function()
    local service, ids = common.serve(), {}
    for i = 1, 40 do
      ids[i] = service:create(common.task { voting_options = { ["only-" .. i] = "" } })
    end
    for _, voter in ipairs { "a", "b" } do
      for i, id in ipairs(ids) do
        assert.is_true(service:vote(id, voter, "only-" .. i).json.qualified)
      end
    end
  end)

  it("that does not load refuses the task, with file and line", function()
    local service = common.serve_rules { broken = "\nfunction count(" }
    common.assert_refused(400, "broken.lua:2:",
      service:submit(common.task { evaluation = hook "broken" }))
  end)

  it("that fails a check leaves the voter its vote #threads", function()
    local service = common.serve_rules { gate = [[function check() error "typo" end]] }
    local id = service:create(common.task { voting_pqt = hook "gate" })
    common.assert_refused(503, "typo", service:vote(id, "a"))
    assert.are.equal("gate:1.0", failure_of(service, id, "check").hook)
    service.process:wait_for_log("check hook gate:1.0 failed", id, "gate.lua:1: typo")

    service.folder:save("rules/gate.lua", "function check() return { qualified = true } end")
    service.process:wait_for_log "reloaded"
    service:cast(id, { "a", "a" })
    assert.is_nil(service:bundle(id).hook_failures)
  end)

  for step, fault in pairs {
    invite = { "function invite() end", "must return a table" },
    count = { "function count() while true do end end", "CPU limit" },
    break_tie = { "function break_tie() return { winners = { 1 } } end", "a list of option ids" },
    award = { "function award() error 'typo' end", "typo" },
  } do
    it("that fails to " .. step .. " shows in the bundle, and is retried", function()
      local service =
        common.serve_rules({ all = EVERY_STEP .. fault[1] }, { args = { "--cpu-limit", "0.2" } })
      local id = service:create(with_every_hook "all")
      local function vote()
        service:wait_for_status(id, "started")
        service:cast(id, { "x", { bid = 1 } })
      end
      if step ~= "invite" then vote() end
      assert.truthy(failure_of(service, id, step).error:find(fault[2], 1, true))
      service.process:wait_for_log(step .. " hook", id, fault[2])
      service.folder:save("rules/all.lua", EVERY_STEP)
      if step == "invite" then vote() end
      assert.are.same({ "b" }, service:report(id).winners)
      assert.is_nil(service:bundle(id).hook_failures)
    end)
  end

  it("that counts for long holds up neither requests nor a stop", function()
    local service = common.serve_rules(
      { slow = [[function count() print "counting" while true do end end]] },
      { args = { "--cpu-limit", "600", "--grace", "0" } })
    local slow = service:create(common.public(1, { evaluation = hook "slow" }))
    service:cast(slow, { "x", "a" })
    service.process:wait_for_output "counting"
    common.assert_refused(400, common.NOT_ACTIVE, service:vote(slow, "y"))
    local quick = service:create(common.public(1))
    service:cast(quick, { "x", "b" })
    assert.are.same({ "b" }, service:report(quick).winners)
  end)

  it("counts votes that together are larger than the memory limit", function()
    local service = common.serve { args = { "--memory-limit", "4" } }
    local ballot = { selected_option = "b", notes = {} }
    for i = 1, 20000 do ballot.notes[i] = {} end
    for _ = 1, 2 do -- the second finds what the first left behind
      local id = service:create(common.public(4))
      service:cast(id, { "p", ballot, "q", ballot, "r", ballot, "s", ballot })
      assert.are.same({ "b" }, service:report(id).winners)
    end
    assert.falsy(service.process.stderr:find "memory limit")
  end)

  it("can be an HTTP service that the operator has named #threads", function()
    local remote = support.http.serve(function()
      local output = { qualified = true, winners = { "c", "b" } }
      return { json = { data = { job_output_data = output } } }
    end)
    local service = common.serve { args = { "--hook", "remote=" .. remote.url .. "/run" } }
    local id = service:create(with_every_hook "remote")
    service:wait_for_status(id, "started")
    service:cast(id, { "x", "a" })
    assert.are.same({ "c", "b" }, service:report(id).winners)

    assert.are.same({ 5, "/run" }, { #remote.requests, remote.requests[1].path })
    local check, award = json.decode(remote.requests[2].body), json.decode(remote.requests[5].body)
    assert.are.equal("x", check.submitter_subject_id)
    assert.are.same({ selected_option = "a" }, check.user_input.vote_data)
    assert.are.same({ max = 5 }, check.user_input.parameters)
    assert.are.equal(id, award.user_input.task.social_task_id)
    assert.are.same({ 1, { "c", "b" } }, { #award.user_input.votes, award.user_input.winners })
  end)

  describe("that takes its time over a check #threads", function()
    local remote, service, id, answers
    before_each(function()
      remote, answers = support.http.serve(function() end), {}
      service = common.serve { args = { "--hook", "remote=" .. remote.url } }
      id = service:create(common.task { voting_pqt = hook "remote", properties = { deadline = 2 } })
      service:booth(function(answer) table.insert(answers, answer.status) end).vote(id, "a", "b")
      support.eventually(function() return remote.requests[1] end, "the check")
    end)

    it("keeps a vote that came before the deadline", function()
      local later = service:create(common.task { properties = { deadline = 2 } })
      service:report(later)
      remote.requests[1].respond { json = { qualified = true } }
      assert.are.same({ "b" }, service:report(id).winners)
    end)

    it("tells the voter to try again if the service stops", function()
      assert.are.equal(0, service.process:stop())
      assert.are.equal(503, support.eventually(function() return answers[1] end, "an answer"))
    end)
  end)
end)
