local orchestrator = require "spec.deliberation.orchestrator"
local status = require "spec.support.status"
local support = require "spec.support"
local context, json = orchestrator.context, support.json

local AGENT = [[
  function propose(context) print("proposing", context.session_id) return "Add a cache." end
  function evaluate()
    return { Candidate_A = 60, Candidate_B = { score = -20, justification = "Racy." } }
  end
]]

-- Its proposal waits until the file "go" exists.
local HELD = [[
  local caucus = require "caucus"
  function propose(context)
    print("began", context.session_id)
    while not io.open "go" do caucus.sleep(0.01) end
    print("ended", context.session_id)
    return "Done at last."
  end
]]

local PROPOSAL = "nsed.j1.result.1.lua-a.propose"
local HEARTBEAT = "sphera.agent.heartbeat.lua-a"

local function tasks(outcome)
  return ('caucus_deliberation_tasks_total{outcome="%s"}'):format(outcome)
end

local function unstamped(record)
  assert.are.equal("integer", math.type(record.published_at_ms))
  assert.is_true(math.abs(record.published_at_ms / 1000 - os.time()) < 120)
  return support.merge(record, { published_at_ms = false })
end

describe("a deliberating agent", function()
  it("accepts a job, proposes and evaluates, with JWT credentials #threads", function()
    local server = orchestrator.start { creds = true }
    server:start_agent(AGENT, { args = { "--threads", "2" } })
    local beat = server:wait_for(HEARTBEAT)
    assert.are.same({ "lua-a", "idle", "lua", "caucus", "integer" },
      { beat.agent_id, beat.status, beat.model_name, beat.provider_id,
        math.type(beat.uptime_secs) })
    assert.matches("^%d+%-%d+%-%d+T[%d:.]+Z$", beat.timestamp)

    server:request("sphera.jobs.manifest.j0", { job_id = "j0", agents = { "other" } })
    server:request("sphera.jobs.manifest.junk", "{")
    server:request("sphera.jobs.manifest.j1", { job_id = "j1", agents = { "other", "lua-a" } })
    assert.are.equal("Accepted", server:wait_for("sphera.jobs.ack.j1.lua-a").status)
    assert.are.same({ agent_id = "lua-a", status = "Online", role = "Generalist" },
      (server:wait_for "nsed.j1.result.event.agent_accepted"))
    server:wait_until_settled "manifest_watcher_lua-a"
    assert.are.same({}, server:all "sphera.jobs.ack.j0.lua-a")

    server:assign("j1", "propose", context { session_id = "another" })
    assert.are.same({ thought_process = "", content = "Add a cache.", published_at_ms = false },
      unstamped(server:wait_for(PROPOSAL)))
    assert.are.same({ agent_id = "lua-a", round = 1, action = "propose", status = "Thinking" },
      (server:wait_for "nsed.j1.result.event.agent_working"))

    server:assign("j1", "evaluate", context({ round_number = 2 }, { "Candidate_B", "Candidate_A" }))
    local list = server:wait_for "nsed.j1.result.2.lua-a.evaluate"
    for _, pair in ipairs(list) do
      pair[2] = unstamped(pair[2])
    end
    assert.are.same({
      { "Candidate_B", { score = -0.25, justification = "Racy.", published_at_ms = false } },
      { "Candidate_A", { score = 0.75, justification = "", published_at_ms = false } },
    }, list)

    local settings = server:wait_until_settled().config
    assert.are.same({ "nsed.*.task.lua-a.*", "all", "explicit", 30e9 },
      { settings.filter_subject, settings.deliver_policy, settings.ack_policy, settings.ack_wait })
    assert.are.equal("new", server:consumer("manifest_watcher_lua-a").config.deliver_policy)
    server:api("STREAM.MSG.GET.KV_nsed_proc_lua_a",
      { last_by_subj = "$KV.nsed_proc_lua_a.sphera_jobs-4-nsed.j1.task.lua-a.propose" })
  end)

  it("answers once through a kill and a redelivery, with JWT credentials", function()
    local server = orchestrator.start { creds = true }
    server:create_consumer(1)
    local agent = server:start_agent(HELD)
    server:assign("j1", "propose")
    agent:wait_for_output "began"
    agent:kill()
    agent.folder:write("go", "")

    agent:restart()
    assert.are.equal("Done at last.", server:wait_for(PROPOSAL).content)
    assert.is_true(server:wait_until_settled().delivered.consumer_seq > 1)
    assert.are.equal(1, #server:all(PROPOSAL))
  end)

  it("works without the bucket if its credentials forbid that", function()
    local server = orchestrator.start { creds = true }
    local user = server.nats.operator.add_user {
      pub = { "nsed.>", "sphera.>", "$JS.API.CONSUMER.>", "$JS.ACK.>" },
    }
    local agent =
      server:start_agent(AGENT, { env = { NATS_URL = server.nats.url, NATS_CREDS = user.creds } })
    server:assign("j1", "propose")
    server:assign("j2", "propose")
    server:wait_for "nsed.j2.result.1.lua-a.propose"
    server:wait_until_settled()
    assert.are.equal(1, #agent:log "cannot use the bucket nsed_proc_lua_a")
  end)

  it("waits for the stream, under other names too", function()
    local server = orchestrator.start { stream = false }
    local agent = server:start_agent(AGENT, { ready = false, args = {
      "--nsed-stream", "jobs", "--nsed-prefix", "n", "--nsed-api-prefix", "s",
      table.unpack(status.ARGS),
    } })
    agent:wait_for_log("n.*.task.lua-a.*", "stream not found")
    assert.is_true(status.of(agent):wait_for_agent("Cannot take deliberation tasks").stuck)
    assert.are.same({}, server:all "s.agent.heartbeat.lua-a")
    server:create_stream("jobs", "n", "s")
    server:wait_for "s.agent.heartbeat.lua-a"
    server:request("n.j1.task.lua-a.propose", context())
    server:wait_for "n.j1.result.1.lua-a.propose"
  end)

  it("reports an answer that is too large for the server", function()
    local server = orchestrator.start { configuration = "max_payload: 4096" }
    server:start_agent [[function propose() return ("x"):rep(5000) end]]
    server:assign("j1", "propose")
    assert.matches("max_payload", server:wait_for(PROPOSAL .. ".failed").error)
    server:wait_until_settled()
  end)

  it("is refused without NATS, or with an id that no subject can hold", function()
    local run = support.run({ "a.lua", "--id", "a" }, { files = { ["a.lua"] = AGENT } })
    assert.are.equal(2, run.status)
    assert.matches("needs NATS_URL.*caucus deliberate a.lua", run.stderr)
    run = support.run({ "a.lua", "--id", "a.*" },
      { files = { ["a.lua"] = AGENT }, env = { NATS_URL = support.nats().url } })
    assert.are.equal(2, run.status)
    assert.matches("letters, digits", run.stderr)
  end)

  describe("on an open server", function()
    local server

    before_each(function() server = orchestrator.start() end)

    it("keeps a long task alive, and beats as busy meanwhile", function()
      server:create_consumer(1)
      local agent = server:start_agent(HELD, { args = { "--nsed-heartbeat", "0.05" } })
      local acks = server.nats:subscribe "$JS.ACK.>"
      server:assign("j1", "propose")
      support.eventually(function() return acks[4] end, "more than an ack wait of progress")
      assert.are.equal("+WPI", acks[4].data)
      local beat = server:wait_for(HEARTBEAT, #server:all(HEARTBEAT) + 1)
      assert.are.same({ "busy", "j1" }, { beat.status, beat.current_job })
      agent.folder:write("go", "")
      server:wait_for(PROPOSAL)
      server:wait_until_settled()
      assert.are.equal(1, #agent:output "began")
    end)

    it("does not answer again when its consumer is deleted and all is delivered anew", function()
      local agent = server:start_agent(AGENT, { args = status.ARGS })
      server:assign("j1", "propose")
      server:wait_for(PROPOSAL)
      server:wait_until_settled()
      agent:stop()
      server:api "CONSUMER.DELETE.sphera_jobs.agent_lua-a"
      agent = agent:restart()
      status.of(agent):wait_for_metric(tasks "duplicate", 1)
      server:wait_until_settled()
      assert.are.same({ 1, 0 }, { #server:all(PROPOSAL), #agent:output "proposing" })
    end)

    it("takes no more tasks at once than it is told to", function()
      local agent = server:start_agent(HELD, { args = { "--nsed-max-tasks", "2" } })
      for job = 1, 5 do
        server:assign("j" .. job, "propose")
      end
      agent:wait_for_lines(2)
      local state = server:consumer()
      assert.are.same({ 2, 3 }, { state.num_ack_pending, state.num_pending })
      agent.folder:write("go", "")
      local running, most = 0, 0
      for _, line in ipairs(agent:wait_for_lines(10)) do
        running = running + (line:find "began" and 1 or -1)
        most = math.max(most, running)
      end
      assert.are.equal(2, most)
      server:wait_until_settled()
    end)

    it("reports each kind of failure, masks secrets, and acknowledges", function()
      server:start_agent([[
        function propose(context)
          if context.session_id == "raises" then error "hunter2-token is wrong" end
          if context.session_id == "slow" then require("caucus").sleep(60) end
          return 5
        end]], { env = { NATS_URL = server.nats.url, VOTING_TOKEN = "hunter2-token" } })
      server:assign("raises", "propose")
      server:assign("slow", "propose", context { phase_budget_remaining_secs = 0.3 })
      server:assign("wrong", "propose")
      for job, reason in pairs { raises = "error", slow = "timeout", wrong = "parse_error" } do
        local notice, text = server:wait_for(("nsed.%s.result.1.lua-a.propose.failed"):format(job))
        assert.are.same({ "lua-a", 1, "propose", reason, "Failed" },
          { notice.agent_id, notice.round, notice.action, notice.reason, notice.status })
        assert.are.same({ text }, server:all(("nsed.%s.result.event.agent_error"):format(job)))
        assert.does_not_match("hunter2", text)
      end
      assert.are.equal(3, server:wait_until_settled().delivered.consumer_seq)
    end)

    it("does not call the script for a phase that is over", function()
      server:assign("j1", "propose", context { phase_budget_remaining_secs = 0.0001 })
      local agent = server:start_agent(AGENT)
      assert.matches("the phase is over", server:wait_for(PROPOSAL .. ".failed").error)
      assert.are.same({}, agent:output "proposing")
    end)

    -- A sanitizer's runtime must be the first library that is loaded.
    for _, skew in ipairs(require("spec.support.caucus").sanitized and {} or { "+1h", "-1h" }) do
      it("goes by the server's clock if its own is off by " .. skew, function()
        server:assign("late", "propose", context { phase_budget_remaining_secs = 0.0001 })
        server:start_agent(AGENT, { env = support.merge(server.nats:environment(), {
          LD_PRELOAD = "/usr/$LIB/faketime/libfaketimeMT.so.1",
          FAKETIME = skew, FAKETIME_DONT_FAKE_MONOTONIC = "1", NO_FAKE_STAT = "1",
        }) })
        server:assign("j1", "propose", context { phase_budget_remaining_secs = 600 })
        local stamp = server:wait_for(PROPOSAL).published_at_ms
        assert.is_true(math.abs(stamp / 1000 - os.time()) > 3000)
        assert.matches("the phase is over",
          server:wait_for("nsed.late.result.1.lua-a.propose.failed").error)
      end)
    end

    it("acknowledges and counts malformed tasks, and answers none", function()
      local agent = server:start_agent(AGENT, { args = status.ARGS })
      local junk = {
        "", "{", "[]", "\xff", context { round_number = "1" },
        context { task_description = json.null },
        context { candidates = { { id = 1 } } }, context({}, { "A", "A" }),
      }
      for _, payload in ipairs(junk) do
        server:assign("j1", "propose", payload)
      end
      server:assign("j2", "dance")
      assert.are.equal("dance", server:wait_for("nsed.j2.result.event.agent_error").action)
      status.of(agent):wait_for_metric(tasks "malformed", #junk + 1)
      assert.are.equal(#junk + 1, server:wait_until_settled().delivered.consumer_seq)
      for _, message in ipairs(server.heard) do
        assert.does_not_match("^nsed%.j1", message.channel)
      end
    end)

    it("skips a phase for which it has no handler", function()
      local agent = server:start_agent [[function propose() return { skipped = true } end]]
      server:assign("j1", "evaluate", context({}, { "Candidate_A" }))
      assert.are.equal("", select(2, server:wait_for "nsed.j1.result.1.lua-a.evaluate.skipped"))
      server:assign("j1", "propose")
      assert.are.same({ thought_process = "", content = "", skipped = true,
        published_at_ms = false },
        unstamped(server:wait_for(PROPOSAL)))
      assert.are.same({}, agent:log "error")
    end)

    it("keeps an answer through an outage", function()
      local agent = server:start_agent(HELD)
      server:assign("j1", "propose")
      agent:wait_for_output "began"
      server.nats:stop()
      agent:wait_for_log "NATS"
      agent.folder:write("go", "")
      agent:wait_for_output "ended"
      agent:freeze()
      server.nats:start()
      server:listen()
      agent:thaw()
      assert.are.equal("Done at last.", server:wait_for(PROPOSAL).content)
      server:wait_until_settled()
      assert.are.equal(1, #agent:output "began")
    end)

    it("gives back at a stop what it could not finish", function()
      local agent = server:start_agent(HELD, { args = { "--grace", "0" } })
      local acks = server.nats:subscribe "$JS.ACK.>"
      server:assign("j1", "propose")
      agent:wait_for_output "began"
      assert.are.equal(0, agent:stop())
      assert.are.equal("-NAK", support.eventually(function() return acks[1] end).data)
      agent.folder:write("go", "")
      agent:restart()
      server:wait_for(PROPOSAL)
      assert.are.same({}, server:all(PROPOSAL .. ".failed"))
    end)

    it("opens no connection until a reload gives it a handler", function()
      local agent = server:start_agent([[function on_start() print "up" end]], { ready = false })
      agent:wait_for_output "up"
      assert.are.equal(1, server.nats:monitor("varz").total_connections)
      agent:save(AGENT .. [[function on_start() end]])
      server:assign("j1", "propose")
      server:wait_for(PROPOSAL)
    end)

    it("shows the job, its round, events and scores on the status page", function()
      local agent = server:start_agent(HELD, { args = status.ARGS })
      local page = status.of(agent)
      local function card_with(key)
        return support.eventually(function()
          local card = (page:read().sections.Deliberations or {}).j1
          return card and card[key] and card
        end, "a card with " .. key)
      end
      server:request("sphera.jobs.manifest.j1", { job_id = "j1", agents = { "lua-a" } })
      card_with "events"
      server:assign("j1", "propose", context { round_number = 2, previous_own_score = 0.5 })
      local card = card_with "bars"
      assert.are.same({ "Make it faster.", "round 2 of 3", "lua-a" },
        { card.title, card.state, card.states.proposing.agent })
      assert.are.same({ { label = "lua-a", value = 0.5 } }, card.bars)

      agent.folder:write("go", "")
      page:wait_for_metric(tasks "answered", 1)
      server.nats:publish("nsed.j1.result.event.round_summary", { round = 2, proposal_scores = {
        { agent_id = "lua-a", aggregated_score = 1.25 },
        { agent_id = "b", aggregated_score = -1 },
      } })
      support.eventually(function() return card_with("caption").caption == "Scores in round 2" end)
      server.nats:publish("nsed.j1.result.event.job_complete", { best_proposal_author = "lua-a" })
      card = card_with "outcome"
      assert.are.same({ { label = "lua-a", value = 1.25 }, { label = "b", value = -1 } }, card.bars)
      assert.are.same(
        { "lua-a accepted the job", "lua-a proposed in round 2", "The proposal of lua-a won" },
        card.events)
    end)
  end)
end)
