local common = require "spec.agent.common"
local support = require "spec.support"
local uv = require "luv"

local DAY = 24 * 60 * 60

local service

before_each(function() service = support.upstream { redis = support.redis() } end)

describe("after kill -9", function()
  it("during choose, the invitation is offered again, with its custom data", function()
    local agent = service:start_agent [[
      local caucus = require "caucus"
      function choose()
        caucus.store.set("journal", "flushed")
        print "thinking"
        caucus.sleep(500)
      end]]
    local task = common.open_unfinished(service, agent, { custom = { pick = "silent" } })
    agent:wait_for_output "thinking"
    agent:kill()
    agent:save "function choose(_, custom) return custom.pick end"
    agent:restart()
    assert.are.same({ selected_option = "silent" }, task:wait_for_vote(agent.id))
  end)

  for moment, fault in pairs {
    ["before the vote is taken"] = { hold = true },
    ["before the vote's reply"] = { handled = true, hold = true },
  } do
    it(moment .. ", the same ballot is sent, and choose is not asked again", function()
      local agent = service:start_agent(common.VOTER)
      service:fail("submit-vote", fault, 1)
      local task = service:open_election { peers = { agent.id } }
      task:wait_for_attempts(1)
      agent = agent:restart()
      agent:wait_for_output("result " .. task.id .. " won, attempt 1")
      assert.are.equal(2, #task.attempts)
      common.assert_one_ballot(task)
      assert.are.same({}, agent:output "choose")
      assert.are.same({}, agent:log "another process")
    end)
  end

  it("a ballot from submit_vote is sent, though the script has no handler for voting", function()
    service:fail("submit-vote", { hold = true }, 1)
    local task = service:open_election { peers = { "agent-a" }, invite = false }
    local body = ("voting.submit_vote(%q, 'agent-a')"):format(task.id)
    local agent = common.start_running(service, body)
    task:wait_for_attempts(1)
    agent:kill()
    agent:save "function on_start() end"
    agent:restart()
    assert.are.same({ selected_option = "agent-a" }, task:wait_for_vote(agent.id))
    common.assert_one_ballot(task)
  end)

  it("during on_vote, it is called again, and once it has returned, no more", function()
    local agent = service:start_agent(common.voter_with [[
      function on_vote(_, outcome)
        caucus.store.set("journal", "flushed")
        print("heard " .. outcome.status)
        caucus.sleep(outcome.status == "qualified" and 500 or 0)
      end]])
    local task = common.open_unfinished(service, agent)
    agent:wait_for_output "heard qualified"
    agent = agent:restart()
    agent:wait_for_output "heard duplicate"
    support.eventually(function()
      return common.sql(agent, "SELECT phase FROM elections"):find "cast"
    end)
    agent = agent:restart()
    task:complete()
    agent:wait_for_output("result " .. task.id)
    assert.are.same({}, agent:output "heard")
    common.assert_one_ballot(task)
  end)

  it("while the task is open, its result still arrives", function()
    local agent = service:start_agent(common.VOTER)
    local task = common.open_unfinished(service, agent)
    service:wait_for_requests("get-report", 2)
    agent:kill()
    task:complete()
    agent:restart():wait_for_output("result " .. task.id .. " won, attempt 1")
    assert.are.equal(1, #task.attempts)
  end)

  it("during on_result, it runs again, as the next attempt", function()
    local agent = service:start_agent(common.voter_with [[
      function on_result(_, _, attempt) print("attempt " .. attempt) caucus.sleep(500) end
    ]], { args = { "--grace=0" } })
    service:open_election { peers = { agent.id } }
    for attempt = 1, 3 do
      assert.are.equal("attempt " .. attempt, agent:wait_for_output "attempt")
      agent = agent:restart()
    end
  end)

  it("once on_result has returned, a repeated invitation does nothing", function()
    local agent = service:start_agent(common.VOTER)
    local task = common.hold_election(service, agent)
    common.hold_election(service, agent)
    agent = agent:restart()
    task:invite()
    common.hold_election(service, agent)
    assert.are.same({}, agent:output(task.id))
  end)
end)

describe("a state folder", function()
  it("is private to the user", function()
    local without_umask = { "sh", "-c", 'umask 0; exec "$@"', "sh" }
    local agent = service:start_agent(common.VOTER, { wrapper = without_umask })
    common.hold_election(service, agent)
    for _, name in ipairs { ".", table.unpack(agent.folder:list "state") } do
      local mode = uv.fs_stat(agent.folder:path("state/" .. name)).mode
      assert.are.equal(0, mode & tonumber("77", 8), name)
    end
  end)

  it("keeps an election for its own service, and tells a run with another", function()
    local agent = service:start_agent(common.VOTER)
    local task = common.open_unfinished(service, agent)
    agent:wait_for_output("vote " .. task.id)
    agent:stop()
    local other = support.upstream { redis = service.redis }
    local stray = other:start_agent(nil, { folder = agent.folder })
    local warning = stray:wait_for_log "1 unfinished elections are kept"
    assert.truthy(warning:find(service.server.url .. "/query", 1, true))
    stray:stop()
    task:complete()
    agent:restart():wait_for_output("result " .. task.id .. " won")
  end)

  it("is shared by processes with different ids", function()
    local a = service:start_agent(common.VOTER)
    local b = service:start_agent(nil, { folder = a.folder, id = "agent-b" })
    for _ = 1, 50 do
      service:open_election { peers = { a.id, b.id } }
    end
    for _, agent in ipairs { a, b } do
      agent:wait_for_lines(150)
      assert.are.equal(50, #agent:output "attempt 1")
      assert.are.same({}, agent:log "error")
    end
  end)

  it("is refused to a second process with the same id", function()
    local first = service:start_agent(common.VOTER)
    local second = service:start_agent(nil, { folder = first.folder, ready = false })
    assert.are_not.equal(0, second:wait())
    assert.matches("agent-a is already running", second.stderr, 1, true)
    common.hold_election(service, first)
  end)

  it("is not made with --throwaway-state", function()
    local agent = service:start_agent(common.VOTER, { args = { "--throwaway-state" } })
    common.hold_election(service, agent)
    assert.are.same({ "agent.lua" }, agent.folder:list())
  end)

  it("keeps the tasks of different services apart", function()
    local agent = service:start_agent(common.VOTER)
    local task = common.hold_election(service, agent)
    agent:stop()
    local other = support.upstream { redis = service.redis }
    agent = other:start_agent(nil, { folder = agent.folder })
    assert.are.equal(task.id, common.hold_election(other, agent).id)
  end)
end)

describe("a journal", function()
  local function overwrite(from, to)
    return function(agent)
      local bytes = agent.folder:read "state/journal.db"
      agent.folder:write("state/journal.db",
        bytes:sub(1, from) .. ("?"):rep(to - from) .. bytes:sub(to + 1))
    end
  end

  for name, spoil in pairs {
    ["from a newer version"] = function(agent) common.sql(agent, "PRAGMA user_version = 999") end,
    ["of another program"] = function(agent) common.sql(agent, "PRAGMA application_id = 1") end,
    ["with a damaged header"] = overwrite(0, 100),
    ["with a damaged page"] = overwrite(4096, 8192),
    ["that is cut short"] = function(agent)
      agent.folder:write("state/journal.db", agent.folder:read("state/journal.db"):sub(1, 6000))
    end,
  } do
    it(name .. " is refused by name, and left untouched", function()
      local agent = service:start_agent(common.VOTER)
      common.hold_election(service, agent)
      agent:stop()
      spoil(agent)
      local before = agent.folder:read "state/journal.db"
      agent = agent:restart { ready = false }
      assert.are_not.equal(0, agent:wait())
      assert.matches(agent.folder:path "state/journal.db", agent.stderr, 1, true)
      assert.is_true(before == agent.folder:read "state/journal.db")
    end)
  end

  it("on a full disk makes work wait until there is room", function()
    local agent = service:start_agent(common.VOTER)
    local function limit_files_to(size)
      support.output_of { "prlimit", "--pid", agent.pid, "--fsize=" .. size .. ":" }
    end
    limit_files_to "0"
    local task = service:open_election { peers = { agent.id } }
    agent:wait_for_log "cannot write the journal, so work waits"
    support.pause(0.1)
    assert.are.same({}, task.attempts)

    limit_files_to "unlimited"
    agent:wait_for_log "work resumes"
    agent:wait_for_output("result " .. task.id .. " won, attempt 1")
  end)

  -- SQLite keeps writing to a log that has been renamed, but the host syncs it by name.
  it("holds back results, watches and stores, not ballots, until synced #threads", function()
    local agent = service:start_agent(common.voter_with [[
      function on_vote()
        caucus.spawn(function() print("held watch", voting.watch "task_other") end)
        for i = 1, 2 do
          caucus.spawn(function() print("held store", caucus.store.set("k", i)) end)
        end
      end]])
    local log = agent.folder:path "state/journal.db-wal"
    assert(os.rename(log, log .. ".away"))
    local task = service:open_election { peers = { agent.id } }
    task:wait()
    agent:wait_for_log("cannot write the journal, so work waits", "cannot sync")
    support.pause(0.2)
    assert.are.same({ {}, {} }, { agent:output "held", agent:output "result" })

    assert(os.rename(log .. ".away", log))
    agent:wait_for_output("result " .. task.id .. " won, attempt 1")
    agent:wait_until(function() return #agent:output "held" == 3 end, "the watch and the stores")
    assert.are.same({ 1, 1 }, { #agent:log "work waits", #agent:log "work resumes" })
    assert.are.equal("2\n", common.sql(agent, "SELECT value FROM store"))
  end)

  it("holds back a watch that shares its write with a ballot", function()
    local agent = service:start_agent(common.voter_with [[
      function choose(info)
        caucus.spawn(function() print("held watch", voting.watch(info.social_task_id)) end)
        return voting.subject_id
      end]])
    local log = agent.folder:path "state/journal.db-wal"
    assert(os.rename(log, log .. ".away"))
    common.open_unfinished(service, agent)
    agent:wait_for_log "cannot sync"
    assert.are.same({}, agent:output "held")
    assert(os.rename(log .. ".away", log))
    agent:wait_for_output "held watch\ttrue"
  end)

  it("answers a watch though more of the same task keep coming", function()
    local task = service:open_election { peers = { "silent" } }
    assert.are.same({ "true" }, common.printed(service, ([[
      local answer
      repeat
        caucus.spawn(function() answer = voting.watch(%q) end)
        caucus.sleep(0)
      until answer ~= nil
      print(answer)]]):format(task.id)))
  end)

  for name, put_back in pairs {
    ["as a symbolic link"] = uv.fs_symlink,
    ["from a copy that has no write-ahead log"] = uv.fs_rename,
  } do
    it("can be put back " .. name, function()
      local agent = service:start_agent(common.VOTER)
      agent:stop()
      local journal, copy = agent.folder:path "state/journal.db", agent.folder:path "copy.db"
      common.sql(agent, put_back == uv.fs_rename and ("VACUUM INTO '%s'"):format(copy)
        or ".backup " .. copy)
      assert(os.remove(journal))
      assert(put_back(copy, journal))
      common.hold_election(service, agent:restart())
    end)
  end

  it("is synced even if nobody waits for that", function()
    local agent = service:start_agent(common.VOTER)
    local log = agent.folder:path "state/journal.db-wal"
    assert(os.rename(log, log .. ".away"))
    common.open_unfinished(service, agent)
    agent:wait_for_log "cannot sync"
    assert(os.rename(log .. ".away", log))
    agent:wait_for_log "work resumes"
  end)

  it("forgets old elections, but none that a task's 30 days could bring back", function()
    local agent = service:start_agent(common.VOTER)
    local old, recent = common.hold_election(service, agent), common.hold_election(service, agent)
    agent:stop()
    for task, days in pairs { [old] = 40, [recent] = 31 } do
      common.sql(agent,
        ("UPDATE finished SET at = at - %d WHERE task = '%s'"):format(days * DAY, task.id))
    end
    agent = agent:restart()
    support.eventually(function()
      return common.sql(agent, "SELECT task FROM finished") == recent.id .. "\n"
    end, "pruning")
    recent:invite()
    common.hold_election(service, agent)
    assert.are.same({}, agent:output(recent.id))
  end)

  it("gives up, with a warning, on a task that has been open for 30 days", function()
    local agent = service:start_agent(common.VOTER)
    local task = common.open_unfinished(service, agent)
    agent:wait_for_output("vote " .. task.id)
    agent:stop()
    common.sql(agent, "UPDATE elections SET since = since - " .. 31 * DAY)
    agent:restart():wait_for_log("warn", "giving up on " .. task.id, "30 days")
  end)
end)
