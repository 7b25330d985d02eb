local common = require "spec.service.common"
local support = require "spec.support"

local json = support.json

describe("the client commands", function()
  local env

  local function words(line)
    local list = {}
    for word in line:gmatch "%S+" do
      list[#list + 1] = word
    end
    return list
  end

  local function succeeds(line, stdin)
    local done = support.run(words(line), { env = env, stdin = stdin })
    assert.are.equal(0, done.status, done.stderr)
    return (done.stdout:gsub("\n$", ""))
  end

  local function fails(status, message, line, stdin)
    local done = support.run(words(line), { env = env, stdin = stdin })
    assert.are.equal(status, done.status, done.stderr)
    assert.truthy(done.stderr:find(message, 1, true), done.stderr)
  end

  describe("against caucus serve", function()
    local service
    before_each(function()
      service = common.serve()
      env = { VOTING_URL = service.url }
    end)

    it("run an election, and count its report again", function()
      local id = succeeds "task create --peer p --peer q --option a --option b --rule schulze"
      local waiting = support.spawn({ "task", "wait", id }, { env = env })
      assert.are.equal("qualified", succeeds("vote " .. id .. " b a --id p"))
      assert.are.equal("started", succeeds("task status " .. id))
      assert.truthy(succeeds "task list":find(id .. "  started", 1, true))
      assert.are.equal("[]", succeeds "task list --status complete --json")
      fails(1, "not complete", "task report " .. id)
      succeeds("vote " .. id .. " b --id q")

      assert.are.equal(0, waiting:wait())
      assert.are.same({ 1, "" }, { #waiting:output "Winner: b", waiting.stderr })
      local report = succeeds("task report --json " .. id)
      assert.are.same({ "b" }, json.decode(succeeds("tally - --rule borda --json", report)).winners)
      fails(2, "score can count none", "tally - --rule score", report)
      fails(1, "takes no more votes", "vote " .. id .. " a --id q")
    end)

    it("send each kind of ballot", function()
      local id = service:create(common.public(9))
      for voter, case in pairs {
        p = { "--approve a c", { approved = { "a", "c" } } },
        q = { "--score a=1 --score b=2.5", { scores = { a = 1, b = 2.5 } } },
        r = { '--data {"note":[1]}', { note = { 1 } } },
      } do
        fails(1, "disqualified", ("vote %s --unchecked --id %s %s"):format(id, voter, case[1]))
        local vote = service:query("votes", { submitter_subject_id = voter })[1]
        assert.are.same(case[2], vote.vote_data)
      end
    end)

    it("do not spend a vote on a slip", function()
      local id = service:create()
      local vote = "vote " .. id .. " --id a "
      fails(1, '"z" is not on the ballot', vote .. "z")
      fails(1, '"z" is not on the ballot', vote .. "--approve a z")
      fails(1, '"z" is not on the ballot', vote .. "--score z=1")
      fails(1, "no selected_option or ranking", vote .. "--approve a")
      local scored = service:create(common.task { voting_pqt = common.hook "score" })
      fails(1, "no scores", "vote " .. scored .. " --id a b")
      fails(1, "'b' must be from 0 to 100", "vote " .. scored .. " --id a --score b=100.5")
      local narrow = service:create(common.task {
        voting_pqt = common.hook("score", { min_score = -2 }), properties = { max_score = 2 },
      })
      fails(1, "must be from -2 to 2", "vote " .. narrow .. " --id a --score b=3")
      assert.are.equal("qualified", succeeds("vote " .. narrow .. " --id a --score b=-2"))
      assert.are.equal("qualified", succeeds("vote " .. scored .. " --id a --score b=3"))
      fails(2, "appears twice", vote .. "a b a")
      fails(2, "one number", vote .. "--score a=1,5")
      fails(2, "give one ballot", vote)
      assert.are.same({}, service:bundle(id).votes)
      succeeds(vote .. "b")
      fails(1, "already submitted", vote .. "b")
    end)

    it("rank options that differ only in case", function()
      local id = succeeds "task create --peer p --option a --option A --rule borda"
      assert.are.equal("qualified", succeeds("vote " .. id .. " A a --id p"))
      local report = succeeds("task wait --json " .. id)
      assert.are.same({ "A" }, json.decode(succeeds("tally - --rule borda --json", report)).winners)
    end)

    it("name what is wrong with a task", function()
      fails(2, "line 2", "task create -", "{\n,")
      fails(1, "social_task", "task create -", "{}")
      fails(2, "but not both", "task create - --rule borda", "{}")
      for _, command in ipairs { "task status", "task report", "task wait" } do
        fails(2, "has no such task", command .. " task_00000000")
      end
      fails(2, "has no such task", "vote task_00000000 a --id a")
      fails(2, "has no such task", "vote task_00000000 a --id a --unchecked")
      fails(1, "timed out", "task wait --timeout 0.05 " .. service:create())
    end)

    it("say how many votes a report has, though they fetch only the first", function()
      local id = service:create(common.public(32))
      service:cast(id, { "spoiler", "z" })
      for i = 1, 32 do service:cast(id, { "v" .. i, "a" }) end
      assert.truthy(succeeds("task wait " .. id):find "v30 .*and 2 more")
      assert.are.equal(32, #json.decode(succeeds("task report --json " .. id)).votes)
      local bundle = service:with { Prefer = "return=minimal" }:bundle(id)
      assert.are.same({ 30, 33 }, { #bundle.votes, bundle.vote_count })
    end)

    it("list the oldest task first", function()
      local ids = {}
      for _, year in ipairs { 2, 3, 1 } do
        ids[year] = service:create(common.task { creation_time = 2020 + year .. "-01-01T00:00:00" })
      end
      assert.are.same(ids, common.pluck(json.decode(succeeds "task list --json"), "social_task_id"))
    end)

    it("say once that a hook keeps a task waiting", function()
      service = common.serve_rules { own = 'function count() error "typo" end' }
      env = { VOTING_URL = service.url }
      local id = service:create(common.public(1, { evaluation = common.hook "own" }))
      service:cast(id, { "a", "b" })
      local waiting = support.spawn({ "task", "wait", id }, { env = env })
      waiting:wait_for_log("the count hook own:1.0 is failing", "own.lua:1: typo")
      service.folder:write("rules/own.lua", 'function count() return { winner = "b" } end')
      assert.are.equal(0, waiting:wait())
      assert.are.equal(1, select(2, waiting.stderr:gsub("typo", "")))
    end)

    it("show progress on a terminal", function()
      local id = service:create()
      service:cast(id, { "a", "b" })
      local command = ("%q task wait %s"):format(support.binary, id)
      local terminal = support.spawn_program({ "script", "-qec", command, "/dev/null" },
        { env = env, stdin = true })
      support.eventually(function() return terminal.stdout:find "votes: 1 of 3" end, "progress")
      service:cast(id, { "b", "b", "c", "b" })
      assert.are.equal(0, terminal:wait())
    end)
  end)

  it("work against upstream", function()
    local service = support.upstream {}
    env = service:environment()
    local payload = json.encode(service.election_payload { peers = { "a", "b" } })
    local created = json.decode(succeeds("task create - --json", "\u{FEFF}" .. payload))
    assert.truthy(created.social_task_id:find "^task_")

    local task = service:open_election { peers = { "a" }, invite = false }
    succeeds("vote " .. task.id .. " a --id a")
    assert.are.same({ "a" }, json.decode(succeeds("task wait --json " .. task.id)).winners)
  end)
end)
