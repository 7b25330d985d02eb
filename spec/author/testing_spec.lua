local support = require "spec.support"
local testing = require "caucus.testing"
local uv = require "luv"

local PRELUDE = 'local caucus, http = require "caucus", require "caucus.http" '
  .. 'local voting = require "voting" '

local function load(source, options)
  return testing.load(support.folder():write("agent.lua", PRELUDE .. source), options)
end

-- An agent whose on_vote runs `body`, for agent:call.
local function running(body, options)
  return load("function on_vote() " .. body .. " end", options)
end

describe("caucus.testing", function()
  it("gives the script its id, settings and store, in a state of its own", function()
    local agent = running([[
      leaked = true
      caucus.store.set("n", caucus.store.get "n" + 1)
      return { caucus.id, caucus.settings.depth, describe == nil }
    ]], { id = "zed", settings = { depth = 3 } })
    agent:set("n", 41)
    assert.are.same({ "zed", 3, true }, agent:call "on_vote")
    assert.are.equal(42, agent:get "n")
    assert.is_nil(rawget(_G, "leaked"))
    assert.is_nil(running("", { id = "zed" }):get "n")
  end)

  it("raises for a mistake in the spec", function()
    local agent = running ""
    for message, mistake in pairs {
      ["agent.lua:1:"] = function() load "function (" end,
      ["did you mean 'settings'"] = function() running("", { setings = {} }) end,
      ["not a flag for scripts"] = function() running("", { flags = { ["state-dir"] = "x" } }) end,
      ["has no choose"] = function() agent:invite() end,
      ["has no on_result"] = function() agent:report() end,
      ["did you mean 'options'"] = function() agent:invite { option = { "a" } } end,
      ["did you mean 'status'"] = function() agent:stub("*", { statu = 1 }) end,
      ["is a function"] = function() agent:call("on_vote", { print }) end,
      ["finite"] = function() agent:advance(math.huge) end,
    } do
      assert.error_matches(mistake, message, 1, true)
    end
  end)

  it("passes JSON through unchanged", function()
    local agent = load [[function on_vote(value) print(require("caucus.json").encode(value)) end]]
    assert(agent:call("on_vote", { testing.array(), {}, testing.null, 1.0, math.maxinteger }))
    assert.are.equal("[[],{},null,1.0,9223372036854775807]\n", agent:output())
  end)

  it("keeps the script's limits", function()
    local agent = running("while true do end", { flags = { ["cpu-limit"] = 0.05 } })
    assert.are.equal("limit", select(3, agent:call "on_vote"))
    assert.matches("time limit of 600 s", select(2, running("caucus.sleep(601)"):call "on_vote"))
  end)

  it("frees the agents that a spec has dropped", function()
    local path = support.folder():write("agent.lua", "function on_start() end")
    local function descriptors()
      local count = 0
      for _ in uv.fs_scandir_next, assert(uv.fs_scandir "/proc/self/fd") do
        count = count + 1
      end
      return count
    end
    local before = descriptors()
    for _ = 1, 300 do
      testing.load(path):start()
    end
    assert.is_true(descriptors() < before + 500)
  end)

  describe("invite", function()
    it("hands choose what it is given", function()
      local agent = load "function choose(info, custom) return { info = info, custom = custom } end"
      local ballot = assert(agent:invite {
        options = { x = "Ex" }, metadata = { x = 1 }, title = "T", task_id = "t9",
        custom = { k = 2 },
      })
      local info = ballot.info
      assert.are.same({ { x = "Ex" }, { x = 1 }, "T", "t9", { k = 2 } }, {
        info.voting_options_map, info.voting_option_metadata_map, info.topic_title,
        info.social_task_id, ballot.custom,
      })
    end)

    it("takes a task, or its file", function()
      local agent = load "function choose(info) return voting.options(info)[1] end"
      local task = { subject_spec = { voting_options = { soup = "Soup" } } }
      local file = support.folder():write("task.json", support.json.encode(task))
      assert.are.same({ selected_option = "soup" }, agent:invite(task))
      assert.are.same({ selected_option = "soup" }, agent:invite(file))
    end)

    it("checks the ballot as an election does", function()
      local agent = load "function choose(_, custom) return custom.id or voting.ABSTAIN end"
      assert.are.equal(testing.ABSTAINED, agent:invite())
      local ballot, message, code = agent:invite { custom = { id = "nobody" } }
      assert.are.same({ nil, "script" }, { ballot, code })
      assert.matches("not on the ballot", message)
    end)
  end)

  describe("report", function()
    it("completes the report to suit the latest invitation", function()
      local agent = load [[
        function choose() return "x" end
        function on_result(id, report, attempt)
          print(id, next(report.subject_spec.voting_options_map), #report.votes, attempt)
        end
      ]]
      assert(agent:invite { options = { "x" }, task_id = "t9" })
      assert(agent:report({ winners = {} }, { attempt = 2 }))
      assert.are.equal("t9\tx\t0\t2\n", agent:output())
    end)

    it("leaves a long job running after its timeout", function()
      local agent = load [[function on_result() caucus.sleep(100) error "late" end]]
      assert.are.equal("timeout", select(3, agent:report({}, { timeout = 99 })))
      agent:advance(1)
      assert.matches("error: on_result failed: .*late", agent:log())
    end)
  end)

  describe("the clock", function()
    it("stands still, and moves by just what a handler waits", function()
      local agent = running("caucus.sleep(0) caucus.sleep(90.5) return caucus.now()", { now = 10 })
      assert.near(100.5, agent:call "on_vote", 1e-9)
      assert.near(100.5, agent:now(), 1e-9)
    end)

    it("is also that of os.time and os.date", function()
      local agent = running([[
        caucus.sleep(86400.5)
        local noon = { year = 2001, month = 2, day = 3 }
        return { os.time(), os.date "!%F %T", os.date("!%F", 0), os.date("%F", os.time(noon)) }
      ]], { now = 10, flags = { ["time-limit"] = 90000 } })
      assert.are.same({ 86410, "1970-01-02 00:00:10", "1970-01-01", "2001-02-03" },
        agent:call "on_vote")
    end)

    it("fires timers in order and on time, however it is advanced", function()
      math.randomseed(6)
      for _ = 1, 25 do
        local period, once = math.random(1, 40), math.random(0, 300) -- in tenths of a second
        local agent = load([[
          local began, settings = caucus.now(), caucus.settings
          local function note(name) print(("%s %.3f"):format(name, (caucus.now() - began) * 10)) end
          caucus.every(settings.period / 10, function() note "every" end)
          caucus.after(settings.once / 10 + 0.05, function() note "after" end)
          function on_start() end
        ]], { settings = { period = period, once = once } })
        local expected, time = "", 0
        while time < 300 do
          local step = math.random(1, 50)
          for tenth = time + 1, time + step do
            if tenth == once + 1 then expected = expected .. ("after %.3f\n"):format(once + 0.5) end
            if tenth % period == 0 then expected = expected .. ("every %.3f\n"):format(tenth) end
          end
          time = time + step
          agent:advance(step / 10)
          assert.are.equal(expected, agent:output())
        end
      end
    end)

    it("runs an aligned timer once for each boundary, across a restart", function()
      local agent = load([[
        caucus.every(3600, function(hour) print(math.tointeger(hour)) end, { align = true })
        function on_start(reason) print(reason) end
        function on_stop(reason) print(reason) end
      ]], { now = 7000 })
      agent:advance(200)
      agent:stop()
      agent:advance(3600)
      assert.are.equal("start\n7200\nstop\nstart\n10800\n", agent:output())
    end)

    it("moves on under a script that never waits for it", function()
      local agent = running [[
        local due = false
        caucus.after(1, function() due = true end)
        while not due do caucus.sleep(0) end
      ]]
      assert.is_true(agent:call "on_vote")
    end)

    it("does not run ahead of a real program", function()
      local agent = running([[return assert(caucus.run({ "sleep", "0.05" }, { timeout = 60 })).ok]],
        { flags = { ["allow-run"] = "sleep" } })
      assert.are.same({ true }, { agent:call "on_vote" })
    end)
  end)

  describe("stubs", function()
    it("see the request, and give the answer", function()
      local agent = running [[
        local reply = http.post("https://a.test/x?q=1", { n = 1 }, { headers = { Key = "k" } })
        return { reply.status, reply.headers["x-echo"], reply:json() }
      ]]
      agent:stub("*", { status = 500 })
      agent:stub("POST https://a.test/*", function(request)
        return { status = 201, headers = { ["X-Echo"] = request.headers.key }, json = request.json }
      end)
      agent:stub("GET *", { status = 404 })
      assert.are.same({ 201, "k", { n = 1 } }, agent:call "on_vote")
      assert.are.same({ {
        method = "POST", url = "https://a.test/x?q=1", body = '{"n":1}', json = { n = 1 },
        headers = { key = "k", ["content-type"] = "application/json" },
      } }, agent:requests())
      assert.are.same({}, agent:requests "GET *")
    end)

    it("let the latest that matches win, wherever its wildcards are", function()
      local agent = running [[return http.get("http://a.test/item/7?full=1").body]]
      for _, pattern in ipairs {
        "http://a.test/item/7?full=1", "*", "GET */7?*", "*?", "*/item/?*=1", "GET http://a.*", "*",
      } do
        agent:stub(pattern, { body = pattern })
        for _, miss in ipairs { "POST " .. pattern, pattern .. "x", "*/item/70*", "?" } do
          agent:stub(miss, { body = "a miss" })
        end
        assert.are.equal(pattern, agent:call "on_vote")
      end
    end)

    it("can fail as a network does", function()
      local agent = running [[return select(3, http.get("http://a.test", { max_response = 3 }))]]
      for code, reply in pairs {
        unreachable = { unreachable = true },
        timeout = { delay = 500 },
        too_large = { body = "four" },
      } do
        agent:stub("*", reply)
        assert.are.equal(code, agent:call "on_vote")
      end
    end)

    it("are all the network there is", function()
      local server = support.http.serve(function() return { status = 200 } end)
      local agent = running(("print(select(3, http.get %q))"):format(server.url))
      assert.error_matches(function() agent:call "on_vote" end,
        "no stub matches the request GET " .. server.url, 1, true)
      agent:advance(0)
      assert.are.equal("unreachable\n", agent:output())
      support.http.get(server.url .. "/later")
      assert.are.same({ 1, "/later" }, { #server.requests, server.requests[1].path })
    end)

    it("serve the voting module, whose retries go by the same clock", function()
      local agent = running [[return voting.get_status "t1"]]
      local began = agent:now()
      agent:stub("GET http://voting.test/get-status/t1", function()
        if #agent:requests() > 1 then return { json = { status = "started" } } end
        return { status = 503, headers = { ["Retry-After"] = 20 } }
      end)
      assert.are.equal("started", agent:call "on_vote")
      assert.near(20, agent:now() - began, 1e-3)

      agent:stub("*", { unreachable = true })
      assert.matches("cannot connect", select(2, agent:call "on_vote"))
      assert.is_true(agent:now() - began < 50.001)
    end)

    it("carry an election from its creation to on_result", function()
      local agent = load [[
        function on_start()
          local id = assert(voting.elect { peers = { "agent-a" } })
          print(assert(voting.submit_vote(id, "agent-a")).status)
        end
        function on_result(id, report) print(id, voting.won(report)) end
      ]]
      agent:stub("*/submit-social-choice-task", { status = 201, json = { social_task_id = "t1" } })
      agent:stub("*/submit-vote", { json = { status = "accepted", qualified = true } })
      agent:stub("*/get-report/t1", { json = {} })
      agent:advance(600)
      assert.are.equal("qualified\n", agent:output())
      agent:stub("*/get-report/t1",
        { json = { task = { social_task_id = "t1" }, winners = { "agent-a" } } })
      agent:advance(15)
      assert.are.equal("qualified\nt1\ttrue\n", agent:output())
    end)

    it("pass their errors to the spec, and cannot drive the agent", function()
      local agent = running [[return http.get("http://a.test").status]]
      agent:stub("*", function() agent:advance(1) end)
      assert.error_matches(function() agent:call "on_vote" end, "a stub cannot drive")
      agent:stub("*", {})
      assert.are.equal(200, agent:call "on_vote")
    end)
  end)
end)
