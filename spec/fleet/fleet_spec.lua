local support = require "spec.support"

local AGENT = [[
local caucus, voting = require "caucus", require "voting"
function on_start(reason) print("start", caucus.id, reason, caucus.settings.pick) end
function on_stop(reason) print("stop", caucus.id, reason) end
function choose(info) return caucus.settings.pick or voting.options(info)[1] end
function on_result(task_id) print("result", caucus.id, task_id) end
]]

local function entry(id, more)
  return ("{ id = %q, script = 'agent.lua', %s }"):format(id, more or "")
end

local function list(...) return "return {\n" .. table.concat({ ... }, ",\n") .. "\n}" end

local function crowd_of(count)
  local ids = {}
  for i = 1, count do
    ids[i] = "peer-" .. i
  end
  return ids,
    ([[local all = {}
    for i = 1, %d do all[i] = { id = "peer-" .. i, script = "agent.lua" } end
    return all]]):format(count)
end

describe("a fleet", function()
  local service

  before_each(function() service = support.upstream { redis = support.redis() } end)

  local function spawn(fleet, files, ...)
    return support.spawn({ "--fleet", "team/fleet.lua", ... }, {
      env = service:environment(),
      files = support.merge({ ["team/fleet.lua"] = fleet, ["team/agent.lua"] = AGENT }, files),
    })
  end

  local function listening(ids)
    for _, id in ipairs(ids) do
      service:wait_for_subscriber(id)
    end
    return ids
  end

  it("gives each agent its script and its settings, over those of --set", function()
    spawn(
      list(entry("a", "settings = { pick = 'b' }"), entry "b", "{id = 'c', script = 'other.lua'}"),
      { ["team/other.lua"] = "function choose() return 'a' end" },
      "--set",
      "pick=c"
    )
    local task = service:open_election { peers = listening { "a", "b", "c" } }
    task:wait()
    assert.are.same(
      {
        a = { selected_option = "b" },
        b = { selected_option = "c" },
        c = { selected_option = "a" },
      },
      task:votes()
    )
  end)

  it("does not hold an agent's stop for what others are writing", function()
    local writer, slow = "{ id = 'w', script = 'writer.lua' }", "{ id = 's', script = 'slow.lua' }"
    local host = spawn(list(entry("a", "token = 'old-token'"), writer, slow), {
      ["team/writer.lua"] = [[local caucus = require "caucus"
        function on_start() while true do caucus.spawn(caucus.store.set, "k", 1) caucus.sleep(0) end
        end]],
      ["team/slow.lua"] = [[function on_start() end
        function on_stop() require("caucus").sleep(0.9) print "slow has stopped" end]],
    }, "--threads", "1")
    listening { "a" }
    host.folder:write("team/fleet.lua", list(entry("a", "token = 'new-token'"), writer))
    host:wait_for_output "slow has stopped"
    assert.matches("stop\ta\t.*start\ta\t.*slow has stopped", host.stdout)
  end)

  for _, threads in ipairs { "1", "3" } do
    it(("follows edits without disturbing the rest, on %s #threads"):format(threads), function()
      local host =
        spawn(list(entry "stays", entry "goes", entry "changes"), {}, "--threads", threads)
      listening { "stays", "goes", "changes" }

      host.folder:save(
        "team/fleet.lua",
        list(entry "stays", entry "comes", entry("changes", "settings = { pick = 'stays' }"))
      )

      host:wait_for_output "stop\tgoes\tstop"
      host:wait_for_output "start\tchanges\treload\tstays"
      local task = service:open_election { peers = listening { "stays", "comes", "changes" } }
      task:wait()
      assert.are.same({ selected_option = "stays" }, task:votes().changes)
      assert.are.same({ "start\tstays\tstart\tnil" }, host:output "start\tstays")
      assert.are.same({}, host:output "stop\tstays")
      support.eventually(
        function() return service.redis:subscribers "goes" == 0 end,
        "an unsubscribe"
      )
    end)
  end

  it("starts an agent that is put back while it is still stopping", function()
    local slow = AGENT
      .. [[function on_stop()
      print "leaving"
      while not require("voting").get_report("task_gate").winners do caucus.sleep(0.01) end
    end]]
    local gate = service:open_election { id = "task_gate", peers = { "x" }, invite = false }
    local host = spawn(list(entry "a"), { ["team/agent.lua"] = slow })
    listening { "a" }
    host.folder:save("team/fleet.lua", "return {}")
    host:wait_for_output "leaving"
    host.folder:save("team/fleet.lua", list(entry "a"))
    host:wait_for_log "1 agents"
    assert.are.equal(1, #host:output "start\ta")

    gate:complete { "x" }

    service:open_election { peers = listening { "a" } }:wait()
    assert.are.equal(2, #host:output "start\ta\tstart")
  end)

  local mistakes = {
    { list(entry "a", entry "a"), "entry 2 (a): an earlier entry has this id" },
    { list(entry "a", "{ script = 'agent.lua' }"), "entry 2 (no id): id must be" },
    { list(entry "a", "{ id = 'b' }"), "entry 2 (b): script must be" },
    { list(entry "a", "'b'"), "entry 2 (no id): expected a table" },
    { list(entry("b", "setings = {}")), "entry 1 (b): unknown key 'setings'" },
    { list(entry("b", "settings = 3")), "entry 1 (b): settings must be" },
    { list(entry("b", "settings = { f = print }")), "value[1].settings.f is a function" },
    { list "{ id = 'b', script = 'absent.lua' }", "entry 1 (b): cannot read team/absent.lua" },
    { list "{ id = 'b', script = 'broken.lua' }", "entry 1 (b): team/broken.lua:1:" },
    { "return { { id = 'a', ", "team/fleet.lua:1:" },
    { "return\u{A0}{}", "no-break space" },
    { "", "team/fleet.lua must return a list" },
  }
  local broken = { ["team/broken.lua"] = "function choose(" }

  it("is refused at start with the entry named, before any agent acts", function()
    for _, mistake in ipairs(mistakes) do
      local host = spawn(mistake[1], broken)
      assert.is_true(host:wait() == 1 or host.status == 2)
      assert.matches(mistake[2], host.stderr, 1, true)
      assert.are.equal("", host.stdout)
    end
  end)

  it("refuses --id, but overlooks SUBJECT_ID", function()
    local options = {
      env = { SUBJECT_ID = "stray" },
      files = { ["fleet.lua"] = list(entry "a"), ["agent.lua"] = "on_start = print" },
    }
    local refused = support.run({ "--fleet", "fleet.lua", "--id", "b" }, options)
    assert.are.equal(2, refused.status)
    assert.matches("names the scripts and ids itself", refused.stderr)
    support.spawn({ "--fleet", "fleet.lua" }, options):wait_for_output "start"
  end)

  it("stays as it is when an edit is bad", function()
    local host = spawn(list(entry "old"), broken)
    listening { "old" }
    for _, mistake in ipairs(mistakes) do
      host.folder:save("team/fleet.lua", mistake[1])
      host:wait_for_log("the running fleet stays", mistake[2])
    end
    service:open_election { peers = { "old" } }:wait()
    assert.are.same({ "start\told\tstart\tnil" }, host:output "start")
    assert.are.same({}, host:output "stop")
  end)

  it("applies a refused edit once the script that it names is mended", function()
    local host = spawn(list(entry "old"), broken)
    listening { "old" }
    host.folder:save("team/fleet.lua", list(entry "old", "{ id = 'new', script = 'broken.lua' }"))
    host:wait_for_log "the running fleet stays"
    host.folder:save("team/broken.lua", AGENT)
    assert.are.equal("start\tnew\tstart\tnil", host:wait_for_output "start\tnew")
  end)

  local PICKY = AGENT .. "assert(caucus.settings.pick ~= 'bad', 'a bad pick')"

  it("applies none of an edit in which one agent's settings fail its script", function()
    local bad = "settings = { pick = 'bad' }"
    local host = spawn(list(entry "a", entry "b"), { ["team/agent.lua"] = PICKY })
    listening { "a", "b" }

    host.folder:save("team/fleet.lua", list(entry("a", bad)))
    host:wait_for_log("the running fleet stays", "entry 1 (a)", "a bad pick")
    host.folder:save("team/fleet.lua", list(entry "a", entry "c", entry("d", bad)))
    host:wait_for_log("the running fleet stays", "entry 3 (d)", "a bad pick")
    service:open_election { peers = { "a", "b" } }:wait()
    assert.are.equal(2, #host:output "start")
    assert.are.same({}, host:output "stop")

    host.folder:save("team/agent.lua", AGENT)
    host:wait_for_output "start\td\tstart\tbad"
    host:wait_for_output "stop\tb\tstop"
  end)

  it("keeps an agent whose token changes while its script is broken", function()
    local host = spawn(list(entry("a", "token = 'first-token'")))
    listening { "a" }
    host.folder:save("team/agent.lua", "function choose(")
    host:wait_for_log "the old version stays"
    host.folder:save("team/fleet.lua", list(entry("a", "token = 'second-token'")))
    host:wait_for_log("the running fleet stays", "entry 1 (a)")
    assert.are.same({}, host:output "stop")
  end)

  it("starts an added agent once another process lets go of its id", function()
    local host = spawn(list(entry "a"))
    listening { "a" }
    local other = support.spawn({ "team/agent.lua", "--id=b" },
      { folder = host.folder, env = service:environment() })
    other:wait_for_output "start\tb"
    host.folder:save("team/fleet.lua", list(entry "a", entry "b"))
    host:wait_for_log("[b] not started yet", "another process")
    other:stop()
    host:wait_for_output "start\tb\tstart"
  end)

  it("takes two spellings of a script's path for one script", function()
    local host = spawn(list(entry "a"))
    listening { "a" }
    host.folder:save("team/fleet.lua", list("{ id = 'a', script = './/./agent.lua' }", entry "b"))
    service:open_election { peers = listening { "a", "b" } }:wait()
    assert.are.same({}, host:output "stop")
  end)

  local SLOW_TO_LOAD = [[
    local began = os.clock()
    repeat until os.clock() > began + 0.005
    print "load"
    function on_start() print("start", require("caucus").id) end
  ]]

  it("takes another edit, or a stop, in the middle of a large one, on two #threads", function()
    local host = spawn(list(entry "a"), { ["team/agent.lua"] = SLOW_TO_LOAD }, "--threads=2")
    host:wait_for_output "start\ta"
    host.folder:save("team/fleet.lua", select(2, crowd_of(20000)))
    host:wait_until(function() return #host:output "load" > 5 end, "trials")
    host.folder:save("team/fleet.lua", list(entry "b"))
    host:wait_for_output "start\tb"
    assert.are.same({}, host:output "peer-")

    host.folder:save("team/fleet.lua", select(2, crowd_of(100)))
    host:wait_for_output "start\tpeer-"
    assert.are.equal(0, host:stop())
  end)

  it("lets other agents run while many are tried, added or reloaded", function()
    local ticking = "{ id = 'ticks', script = 'ticks.lua' }"
    local host = spawn(list(ticking), {
      ["team/agent.lua"] = SLOW_TO_LOAD,
      ["team/ticks.lua"] = [[function on_start()
        while true do print "tick" require("caucus").sleep(0.001) end
      end]],
    })
    host:wait_for_output "tick"
    local entries = { ticking }
    for i = 1, 30 do
      table.insert(entries, entry("peer-" .. i))
    end

    host.folder:save("team/fleet.lua", list(table.unpack(entries)))
    host:wait_until(function() return #host:output "load" == 60 end, "30 trials and starts")
    host.folder:save("team/agent.lua", SLOW_TO_LOAD .. "-- edited")
    host:wait_until(function() return #host:output "load" == 90 end, "30 reloads")

    assert.is_nil(host.stdout:find(("load\n"):rep(10), 1, true))
  end)

  it("reads a file saved with a byte order mark and CRLF", function()
    spawn("\239\187\191" .. list(entry "a", entry "b"):gsub("\n", "\r\n") .. "\r\n\r\n")
    assert.are.same(
      { "a" },
      service:open_election { peers = listening { "a", "b" } }:wait().winners
    )
  end)

  it("lets the others vote while one agent spins, one sleeps and one raises", function()
    local host = spawn(
      list(
        entry "fine",
        "{ id = 'spins', script = 'spins.lua' }",
        "{ id = 'sleeps', script = 'sleeps.lua' }",
        "{ id = 'raises', script = 'raises.lua' }"
      ),
      {
        ["team/spins.lua"] = "function choose() print 'spinning' while true do end end",
        ["team/sleeps.lua"] = "function choose() require('caucus').sleep(math.huge) end",
        ["team/raises.lua"] = "function choose() error 'no' end",
      },
      "--cpu-limit",
      "500",
      "--grace",
      "0"
    )
    service:open_election { peers = listening { "spins", "sleeps", "raises" } }
    host:wait_for_output "spinning"

    local task = service:open_election { peers = listening { "fine" } }

    host:wait_for_output("result\tfine", task.id)
    assert.are.same({}, host:log "CPU limit")
  end)

  it("does not run an endless top level once for each agent", function()
    local ids, fleet = crowd_of(50)
    local host = spawn(fleet, {}, "--cpu-limit", "0.1", "--log-level", "debug")
    listening(ids)
    host.folder:save("team/agent.lua", "while true do end")
    host:wait_until(function() return #host:log "reload failed" == #ids end, "every refusal")
    assert.are.equal(2, #host:log "--cpu-limit")
  end)

  it("tells of a shared script's fault once, on three #threads", function()
    local ids, fleet = crowd_of(30)
    local host = spawn(fleet, {}, "--threads=3", "--log-level=debug")
    listening(ids)
    for _, case in ipairs {
      { "function choose(", "<name> or '...' expected" },
      { AGENT .. "error 'at the top'", "at the top" },
      { AGENT .. "function on_start() error 'in a call' end", "in a call" },
      { AGENT .. "function on_vot() end", "did you mean on_vote" },
    } do
      host.folder:save("team/agent.lua", case[1])
      host:wait_until(function() return #host:log(case[2]) == #ids end, "every agent")
      assert.are.equal(#ids - 1, #host:log("debug", case[2]))
    end
    assert.are.equal(3, #host:log "other agents of team/agent.lua have the same failure")
  end)

  it("takes mended settings after others made the top level endless", function()
    local function picking(pick)
      local settings = ("settings = { pick = %q }"):format(pick)
      return list(entry("a", settings), entry("b", settings))
    end
    local script = AGENT .. "while caucus.settings.pick == 'never' do end"
    local host = spawn(picking "a",
      { ["team/agent.lua"] = script }, "--cpu-limit=0.05", "--log-level=debug")
    listening { "a", "b" }
    host.folder:save("team/fleet.lua", picking "never")
    host:wait_for_log("the running fleet stays", "entry 1 (a)", "--cpu-limit")
    host.folder:save("team/fleet.lua", picking "never" .. "-- again")
    host:wait_until(function() return #host:log "--cpu-limit" == 2 end, "both refusals")
    host.folder:save("team/fleet.lua", picking "b")
    host:wait_for_output "start\ta\treload\tb"
    host:wait_for_output "start\tb\treload\tb"
  end)

  it("holds elections and reloads across four #threads", function()
    local ids, fleet = crowd_of(40)
    local host = spawn(fleet, {}, "--threads", "4")
    listening(ids)
    for round = 1, 3 do
      local task = service:open_election { peers = ids }
      host.folder:save("team/agent.lua", AGENT .. "-- " .. round)
      host:wait_until(
        function()
          return #host:output("result", task.id) >= #ids
            and #host:output("start", "reload") >= round * #ids
        end,
        "every result and reload"
      )
      assert.are.equal(#ids, #task.attempts)
    end
    assert.are.equal(0, host:stop())
    assert.are.equal(3 * #ids, #host:output "result")
    assert.are.equal(#ids, #host:output("stop\t", "\tstop"))
  end)

  it("keeps up with a Redis on default settings when 2,000 peers get 100 MB at once", function()
    local ids, fleet = crowd_of(2000)
    local host = spawn(fleet, {
      ["team/agent.lua"] = "function choose() print 'asked' return require('voting').ABSTAIN end",
    }, "--log-level", "warn")
    listening(ids)
    local task = service:open_election { peers = ids, invite = false }
    local invitation = task:invitation()
    invitation.event_data.voting_info.voting_options_map = { x = "x" }
    invitation.event_data.custom_data = { padding = ("x"):rep(50000) }

    service.redis:command(
      "EVAL",
      "for i = 1, 2000 do redis.call('PUBLISH', 'peer-' .. i, ARGV[1]) end",
      "0",
      support.json.encode(invitation)
    )

    assert.are.equal(#ids, #host:wait_for_lines(#ids))
    assert.are.same({}, host:log "Redis")
  end)
end)
