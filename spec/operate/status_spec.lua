local support = require "spec.support"
local status = require "spec.support.status"
local http = support.http

local VOTER = [[function choose(info) return require("voting").options(info)[1] end]]
local QUALIFIED = 'caucus_votes_total{outcome="qualified"}'

describe("--status", function()
  local redis, service

  before_each(function()
    redis = support.redis()
    service = support.upstream { redis = redis }
  end)

  local function start(source, env)
    local agent = service:start_agent(source, { args = status.ARGS, env = env })
    local server = status.of(agent, env and env.CAUCUS_STATUS_TOKEN)
    server:wait_until_ready()
    return server, agent
  end

  it("is healthy throughout, but ready only while subscribed", function()
    redis:stop()
    local server = status.of(service:start_agent(VOTER, { args = status.ARGS, ready = false }))
    assert.are.equal(200, server:get("/healthz").status)
    assert.are.equal(503, server:get("/readyz").status)
    assert.is_true(server:wait_for_agent("until it is subscribed").stuck)
    support.eventually(function() return server:get("/readyz").body:find "Redis: .*refused" end)

    redis:start()
    server:wait_until_ready()
    assert.are.equal(1, redis:subscribers "agent-a")
    redis:kill()
    server:wait_for_metric("caucus_ready", 0)
    assert.are.equal(1, server:metrics().caucus_connections_down)
  end)

  it("is not ready while the server denies the agent's subscription", function()
    redis:command("ACL", "SETUSER", "default", "resetchannels")
    local server = status.of(service:start_agent(VOTER, { args = status.ARGS, ready = false }))
    assert.is_true(server:wait_for_agent("does not let it subscribe").stuck)
    assert.are.equal(503, server:get("/readyz").status)
    redis:restart()
    server:wait_until_ready()
    assert.is_false(server:wait_for_agent("no invitation").stuck)
  end)

  it("shows the start of an error that is long, and not UTF-8", function()
    local server = start [[function choose() error(("\x80"):rep(900), 0) end]]
    service:open_election { peers = { "agent-a" } }
    local row = server:wait_for_agent "choose failed"
    assert.are.equal(("\u{FFFD}"):rep(597) .. "...", row.work[1].reason)
  end)

  it("is healthy and not ready during a stop", function()
    local server, agent = start(VOTER .. [[

      function on_stop() print "bye" require("caucus").sleep(60) end]])
    agent:signal "sigterm"
    agent:wait_for_output "bye"
    assert.are.equal(200, server:get("/healthz").status)
    assert.are.equal(503, server:get("/readyz").status)
    agent:kill()
  end)

  it("counts votes, retries, results and their times, and shows the tally", function()
    local server = start(VOTER)
    assert.are.equal(0, server:metrics()[QUALIFIED])
    service:fail("submit-vote", { status = 503 }, 2)
    local task = service:open_election { peers = { "agent-a", "b", "c" } }
    server:wait_for_metric(QUALIFIED, 1)
    assert.are.equal(1, server:metrics().caucus_elections_pending)
    local states = server:read().sections.Elections[task.id].states
    assert.are.equal(1, states["waiting for the result"].count)

    task:cast("b", { selected_option = "c" })
    task:cast("c", { selected_option = "c" })
    server:wait_for_metric("caucus_elections_pending", 0)
    local metrics = server:metrics()
    assert.are.equal(2, metrics.caucus_vote_retries_total)
    assert.are.equal(1, metrics.caucus_results_total)
    assert.are.equal(1, metrics.caucus_vote_seconds_count)
    assert.are.equal(1, metrics['caucus_vote_seconds_bucket{le="300"}'])
    assert.is_true(metrics.caucus_result_seconds_sum > metrics.caucus_vote_seconds_sum)
    local card = server:read().sections.Elections[task.id]
    assert.are.equal("decided", card.outcome)
    assert.are.same({ label = "c", value = 2, won = true }, card.bars[1])
    assert.are.same({ label = "agent-a", value = 1, won = false }, card.bars[2])
  end)

  it("says why an agent has not voted, at each step", function()
    local server, agent = start [[function choose() error "typo" end]]
    assert.is_false(server:wait_for_agent("no invitation since it started").stuck)

    service:open_election { peers = { "agent-a" } }
    local row = server:wait_for_agent "choose failed"
    assert.is_true(row.stuck)
    assert.matches("agent.lua:1: typo", row.work[1].reason)

    agent:save "function choose("
    row = server:wait_for_agent '"reload_error":"'
    assert.are.equal(1, row.version)
    assert.are.equal(1, server:metrics().caucus_agents_outdated)

    service:fail("submit-vote", { status = 503 })
    agent:save(VOTER)
    row = server:wait_for_agent "not accepted yet"
    assert.matches("HTTP 503", row.work[1].reason)
    assert.are.equal(2, row.version)
    assert.matches("HTTP 503", server:read().connections[2].problem)

    service:heal()
    assert.is_false(server:wait_for_agent("Voted in").stuck)
    local metrics = server:metrics()
    assert.are.equal(0, metrics.caucus_agents_outdated)
    assert.are.equal(1, metrics['caucus_reloads_total{outcome="accepted"}'])
    assert.are.equal(1, metrics['caucus_reloads_total{outcome="rejected"}'])
    assert.is_true(metrics['caucus_handler_failures_total{handler="choose"}'] >= 1)
    assert.is_true(metrics['caucus_log_records_total{level="error"}'] >= 2)
  end)

  it("counts the failures of any handler or timer", function()
    local server = start [[
      require("caucus").after(0, function() error "late" end)
      function on_start() error "early" end
      function choose() return "nobody" end
    ]]
    service:open_election { peers = { "agent-a" } }
    local function failures(handler)
      return server:metrics()[('caucus_handler_failures_total{handler="%s"}'):format(handler)]
    end
    for _, handler in ipairs { "on_start", "a timer's function", "choose" } do
      support.eventually(function() return (failures(handler) or 0) >= 1 end, handler)
    end
    assert.are.equal(1, failures "on_start")
    assert.are.equal(0, failures "on_prompt")
  end)

  it("remembers why an election ended without the vote, with secrets masked", function()
    local server = start([[function choose() error "leak hunter2-token" end]],
      { VOTING_TOKEN = "hunter2-token" })
    local task = service:open_election { peers = { "agent-a" } }
    server:wait_for_agent "choose failed"
    assert.is_nil(server:get("/api/status").body:find "hunter2")
    task:complete { "agent-a" }
    local row = server:wait_for_agent "without"
    assert.matches("without this agent's vote: .*leak %*%*%*", row.last.text)
    assert.is_nil(server:get("/api/status").body:find "hunter2")
    assert.are.equal(1, server:metrics().caucus_votes_missed_total)
  end)

  it("keeps only the latest elections and events", function()
    local server = start(VOTER)
    for _ = 1, 60 do
      service:open_election { peers = { "agent-a" } }
    end
    server:wait_for_metric("caucus_results_total", 60)
    server:wait_for_metric("caucus_elections_pending", 0)
    local document, cards = server:read(), 0
    for _ in pairs(document.sections.Elections) do
      cards = cards + 1
    end
    assert.are.equal(30, cards)
    assert.are.equal(50, #document.events.all)
  end)

  it("pages, filters and adds up the agents of several loops #threads", function()
    local server = status.fleet(service, [[
      function choose() assert(require("caucus").id ~= "agent-77") return "agent-1" end]],
      450, { "--threads", "3" })
    local seen = {}
    for offset = 0, 400, 200 do
      for _, row in ipairs(server:read("limit=200&offset=" .. offset).agents.rows) do
        assert.is_nil(seen[row.id])
        seen[row.id] = true
        table.insert(seen, row.id)
      end
    end
    assert.are.equal(450, #seen)
    assert.are.equal(11, server:read("q=AGENT-44").agents.matching)

    local task = service:open_election { peers = table.move(seen, 1, 450, 1, {}) }
    server:wait_for_metric(QUALIFIED, 449)
    assert.are.equal("agent-77", server:wait_for_agent("choose failed", "stuck=1").id)
    local document = server:read "stuck=1"
    assert.are.equal(1, document.agents.matching)
    local states = document.sections.Elections[task.id].states
    assert.are.equal(449, states["waiting for the result"].count)
  end)

  it("survives agents leaving, and a stop, in the middle of surveys #threads", function()
    local server, process = status.fleet(service, VOTER, 2000, { "--threads", "2" })
    local function scrape_without_pause()
      local connection = require("spec.support.tcp").connect(tonumber(server.url:match "%d+$"))
      local function take_all(buffer, at) return at <= #buffer or nil, #buffer + 1 end
      connection:read(take_all, function() end)
      connection:write(("GET /api/status?limit=200 HTTP/1.1\r\nHost: localhost\r\n\r\n"):rep(200))
    end
    scrape_without_pause()
    process.folder:save("fleet.lua", [[return { { id = "agent-1", script = "agent.lua" } }]])
    support.eventually(function() return server:read().agents.total == 1 end, "one agent")
    for _ = 1, 4 do
      scrape_without_pause()
    end
    server:read()
    assert.are.equal(0, process:stop())
  end)

  it("only reads, and names what is wrong with a request", function()
    local server = start(VOTER)
    assert.are.equal(405, http.request("POST", server.url .. "/api/status").status)
    assert.are.equal(404, server:get("/status/page.js").status)
    assert.are.equal(403, http.get(server.url .. "/api/status", { host = "other.example" }).status)
    for _, query in ipairs { "limit=201", "offset=-1", "stuck=yes" } do
      assert.matches(query:match "%a+", server:get("/api/status?" .. query).json.error)
    end
    assert.are.same({}, server:read("q=%FF%00").agents.rows)
  end)

  it("shows nothing but health without its token", function()
    local server = start(VOTER, { CAUCUS_STATUS_TOKEN = "sesame" })
    for _, path in ipairs { "/metrics", "/api/status" } do
      assert.are.equal(200, server:get(path).status)
      assert.are.equal(401, http.get(server.url .. path).status)
      assert.are.equal(401, http.get(server.url .. path, { authorization = "Bearer sesam" }).status)
    end
    assert.are.equal(200, http.get(server.url .. "/healthz").status)
    redis:kill()
    server:wait_for_metric("caucus_ready", 0)
    assert.are.equal("not ready\n", http.get(server.url .. "/readyz").body)
  end)

  it("refuses an address that is open without a token, taken, or no address", function()
    local function complaint(address)
      local run = support.run { "serve", "--listen", "0", "--status", address }
      assert.are_not.equal(0, run.status)
      return run.stderr
    end
    assert.matches("set CAUCUS_STATUS_TOKEN", complaint "0.0.0.0:0")
    assert.matches("%-%-status: cannot listen", complaint(start(VOTER).url:match "%d+$"))
    assert.matches("%-%-status: 'here' is not", complaint "here")
  end)

  it("describes the voting service #threads", function()
    local process = support.spawn({ "serve", "--listen", "0", table.unpack(status.ARGS) },
      { env = redis:environment() })
    local url = process:wait_for_log("listening on"):match "http://%S+"
    local server = status.of(process)
    server:wait_until_ready()
    local agent = support.start_agent([[
      local voting = require "voting"
      function on_start()
        local id = assert(voting.elect { title = "Lunch", peers = { "agent-a", "b" } })
        assert(voting.submit_vote(id, { selected_option = "b" }))
        print(id)
      end]], { env = { VOTING_URL = url } })
    local id = agent:wait_for_output "task_"
    local card = server:read().sections.Elections[id]
    assert.are.equal("Lunch", card.title)
    assert.matches(": 1$", card.states["open for votes"].reason)

    local vote = { vote_id = "v", social_task_id = id, submitter_subject_id = "b",
      vote_data = { selected_option = "b" }, submission_time = "1970-01-01T00:00:00",
      qualified = false }
    assert.are.equal(200, http.post(url .. "/submit-vote", vote).status)
    assert.are.equal(400, http.post(url .. "/submit-vote", vote).status)
    server:wait_for_metric("caucus_service_results_total", 1)
    card = server:read().sections.Elections[id]
    assert.are.same({ label = "b", value = 2, won = true }, card.bars[1])
    local metrics = server:metrics()
    assert.are.equal(2, metrics['caucus_service_ballots_total{outcome="qualified"}'])
    assert.are.equal(1, metrics['caucus_service_ballots_total{outcome="refused"}'])
    assert.are.equal(2, metrics.caucus_service_ballot_seconds_count)
  end)
end)
