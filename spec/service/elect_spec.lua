local common = require "spec.service.common"
local support = require "spec.support"
local uv = require "luv"

local json = support.json

local function example(name)
  return uv.fs_realpath("examples/" .. name)
end

-- `body` is that of choose, with `me` at hand.
local function voter(body)
  return 'local voting = require "voting" local me = voting.subject_id\n'
    .. "function choose(info, custom) " .. body .. " end\n"
    .. "function on_result() print('result for ' .. me) end\n"
end

local function elect(files, ...)
  return support.run({ "elect", ... }, { files = files })
end

local function report_of(run)
  assert.are.equal(0, run.status, run.stderr)
  return json.decode(run.stdout)
end

local function voters_in(report)
  local voters = common.pluck(report.votes, "submitter_subject_id")
  table.sort(voters)
  return voters
end

describe("caucus elect", function()
  it("shows who voted for whom, the tally and the winner, and leaves nothing behind", function()
    local decoy = support.http.serve(function() return { status = 500 } end)
    local run = support.run({ "elect", example "peer_election.lua" }, { env = {
      VOTING_URL = decoy.url, VOTING_INTAKE_URL = decoy.url, CAUCUS_PROXY = decoy.url,
      VOTING_REDIS_URL = "redis://127.0.0.1:" .. decoy.port, SUBJECT_ID = "other",
    } })
    assert.are.same({ 0, "" }, { run.status, run.stderr })
    for _, line in ipairs {
      "agent-a  → agent-b", "agent-a  " .. ("█"):rep(30) .. " 2",
      "agent-b  " .. ("█"):rep(15) .. " 1", "Winner: agent-a", "agent-a coordinates task_",
    } do
      assert.are.equal(1, #run:output(line), line)
    end
    assert.are.same({ {}, {} }, { decoy.requests, run.folder:list() })
  end)

  it("prints only the report with --json, and waits for every on_result", function()
    local slow = voter "return 'y'" .. [[
      function on_result() require("caucus").sleep(0.1) print("result for " .. me) end]]
    local run = elect({ ["a.lua"] = slow }, "a.lua", "--json", "--id", "x", "--id", "y")
    assert.are.same({ "y" }, report_of(run).winners)
    assert.are.equal(2, #run:log "result for")
  end)

  it("names peers after their files, or numbers them", function()
    local files = { ["hawk.lua"] = voter "return me", ["dove.lua"] = voter "return 'hawk'" }
    local named = report_of(elect(files, "hawk.lua", "dove.lua", "--json"))
    assert.are.same({ "dove", "hawk" }, voters_in(named))
    local crowd = voters_in(report_of(elect(files, "hawk.lua", "--peers", "150", "--json")))
    assert.are.same({ 150, "agent-001" }, { #crowd, crowd[1] })
  end)

  it("holds a task from a file now, among its voters", function()
    local task = common.task { scheduled_time = "2999-01-01T00:00:00", org_ids = { "p", "q" } }
    local files = { ["a.lua"] = voter "return 'c'", task = "\u{FEFF}" .. json.encode(task) }
    local report = report_of(elect(files, "a.lua", "--task", "task", "--json"))
    assert.are.same({ { "p", "q" }, { "c" } }, { voters_in(report), report.winners })
  end)

  it("takes a title, options and a tie-breaker as task create does, also over a task", function()
    local files = {
      ["a.lua"] = voter "return me == 'p' and 'tea' or 'milk'",
      ["rules/last.lua"] = [[function break_tie(_, _, tied)
        table.sort(tied)
        return { winner = tied[#tied] }
      end]],
      task = json.encode(common.task { org_ids = { "p", "q" } }),
    }
    for _, peers in ipairs { { "--id=p", "--id=q" }, { "--task=task" } } do
      local report = report_of(elect(files, "a.lua", "--json", "--title=Drinks", "--option=tea",
        "--option=milk", "--rules=rules", "--tie-breaker=last", table.unpack(peers)))
      assert.are.same({ "Drinks", { tea = "tea", milk = "milk" }, { "tea" } },
        { report.subject_spec.topic_title, report.subject_spec.voting_options_map, report.winners })
      assert.matches("last:1.0", json.encode(report.evaluation_spec), 1, true)
    end
    local twice = elect(files, "a.lua", "--option=x", "--option=x")
    assert.matches("^caucus: options%[2%]", twice.stderr)
  end)

  it("runs the example that decides from metadata", function()
    local run = elect({}, example "assign_job.lua", "--task", example "assign_job.json")
    assert.are.same({ "south starts nightly-reindex on 16 cores" }, run:output "starts")
  end)

  it("counts by a rule of the user's, with that rule's check", function()
    local report = report_of(elect({
      ["a.lua"] = voter "return { bid = me:byte(-1) }",
      ["rules/bid.lua"] = [[
        function check(_, vote) return { qualified = vote.vote_data.bid > 0 } end
        function count(_, votes)
          table.sort(votes, function(a, b) return a.vote_data.bid > b.vote_data.bid end)
          return { winner = votes[1].submitter_subject_id }
        end]],
    }, "a.lua", "--rules", "rules", "--rule", "bid", "--json"))
    assert.are.same({ "agent-c" }, report.winners)
  end)

  it("keeps a task's text from driving the terminal", function()
    local task = common.task { title = "\27[2J", voting_options = { a = "x\nWinner: z" } }
    local run =
      elect({ ["a.lua"] = voter "return 'a'", task = json.encode(task) }, "a.lua", "--task", "task")
    assert.are.equal(0, run.status)
    assert.falsy(run.stdout:find "\27" or run.stdout:find "\nWinner: z")
  end)

  for why, body in pairs {
    ["cannot vote: choose failed: odd.lua:2: typo"] = "error 'typo'",
    ["abstained"] = "return voting.ABSTAIN",
    ["disqualified: selected_option is not one"] = "return voting.unchecked 'nobody'",
  } do
    it("says that a peer " .. why .. ", and exits 1", function()
      local files = { ["odd.lua"] = voter(body), ["good.lua"] = voter "return me" }
      local run = elect(files, "good.lua", "odd.lua")
      assert.are.same({ 1, "" }, { run.status, run.stdout })
      assert.are.equal(1, #run:log("caucus: odd ", why))
    end)
  end

  it("does not wait for a slow peer once another has no choose", function()
    local run = elect({
      ["slow.lua"] = voter "require('caucus').sleep(600)", ["mute.lua"] = "function on_start() end",
    }, "slow.lua", "mute.lua", "--grace", "600")
    assert.are.equal(1, run.status)
    run:wait_for_log "mute cannot vote: mute.lua has no choose"
  end)

  it("exits 1 for a stranger, a failing on_result and a failing hook", function()
    local files = {
      ["a.lua"] = voter "return 'a'", task = json.encode(common.task { org_ids = { "a" } }),
      ["b.lua"] = voter "return me" .. "function on_result() error 'typo' end",
      ["rules/bad.lua"] = "function count() error 'typo' end",
    }
    for words, arguments in pairs {
      ["x cannot vote: Vote rejected: You are not"] = { "a.lua", "--task", "task", "--id", "x" },
      ["on_result failed for agent-b"] = { "b.lua" },
      ["caucus: the count hook bad:1.0 failed"] = { "b.lua", "--rules", "rules", "--rule", "bad" },
    } do
      local run = elect(files, table.unpack(arguments))
      assert.are.equal(1, run.status)
      run:wait_for_log(words)
    end
  end)

  it("goes on without an abstainer, given a quorum or a deadline", function()
    local files = { ["a.lua"] = voter "return me == 'agent-a' and voting.ABSTAIN or 'agent-c'" }
    for flag, value in pairs { ["--quorum"] = "2", ["--deadline"] = "3600" } do
      local run = elect(files, "a.lua", flag, value, "--json")
      assert.are.same({ "agent-c" }, report_of(run).winners)
      assert.are.equal(3, #run:log "result for")
    end
    local missed = elect(files, "a.lua", "--quorum", "3", "--deadline", "3600")
    assert.are.equal(1, missed.status)
    missed:wait_for_output "quorum was missed"
  end)

  it("counts at the deadline without a slow peer", function()
    local files = { ["slow.lua"] = voter "require('caucus').sleep(600)" }
    local run = elect(files, "slow.lua", "--deadline", "0.1", "--grace", "600")
    assert.are.equal(1, run.status)
    run:wait_for_output "No qualified vote was cast."
  end)

  it("brings a stock rule's check with it", function()
    local files = { ["a.lua"] = voter "return { ranking = { 'agent-c', 'agent-a', 'agent-b' } }" }
    local report = report_of(elect(files, "a.lua", "--rule", "stv", "--seats", "2", "--json"))
    table.sort(report.winners)
    assert.are.same({ "agent-a", "agent-c" }, report.winners)
    assert.are.equal("stv:1.0", report.evaluation_spec.voting_pqt.workflow_id)
  end)

  it("names a mistake in its arguments, and exits 2", function()
    local files = {
      ["a.lua"] = voter "return me", junk = "{", public = json.encode(common.public(9)),
    }
    for words, arguments in pairs {
      ["give a script"] = {},
      ["missing.lua"] = { "missing.lua" },
      ["no hook called schultze"] = { "a.lua", "--rule", "schultze" },
      ["junk: invalid JSON at line 1"] = { "a.lua", "--task", "junk" },
      ["needs 9 votes"] = { "a.lua", "--task", "public" },
      ["quorum is 4"] = { "a.lua", "--quorum", "4" },
      ["--peers is 2"] = { "a.lua", "--peers", "2", "--id", "x" },
      ["an id of its own"] = { "a.lua", "a.lua" },
    } do
      local run = elect(files, table.unpack(arguments))
      assert.are.equal(2, run.status, words)
      run:wait_for_log(words)
    end
  end)

  it("holds the election again at each save with --watch, whatever came before", function()
    local run = support.spawn({ "elect", "a.lua", "--watch" }, { files = { ["a.lua"] = "end" } })
    local function save(name, source, rounds)
      run:wait_until(function() return #run:log "Waiting for a save" == rounds end, "a round")
      run.folder:save(name, source)
    end
    save("a.lua", voter "return require 'pick'", 1)
    save("pick.lua", "return 'agent-b'", 2)
    save("pick.lua", "return 'agent-c'", 3)
    run:wait_until(function() return #run:log "Waiting for a save" == 4 end, "the last round")
    assert.are.equal(0, run:stop())
    assert.are.same({ "Winner: agent-b", "Winner: agent-c" }, run:output "Winner")
    assert.are.equal(6, #run:output "result for")
  end)
end)
