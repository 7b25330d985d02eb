local context = require("spec.deliberation.orchestrator").context
local support = require "spec.support"
local json = support.json

local PAIR = context({}, { "Candidate_A", "Candidate_B" })

local function exec(source, phase, given, options)
  options = options or {}
  return support.run({ "exec", "agent.lua", table.unpack(options) }, support.merge({
    files = { ["agent.lua"] = source },
    stdin = json.encode { phase = phase, context = given or context() },
  }, options))
end

-- As the worker does: the text up to the first end marker. Nothing else may be on stdout.
local function reply_of(run)
  assert.are.equal(0, run.status)
  local text, rest = run.stdout:match "^___NSED_START___\n(.-)___NSED_END___(.*)$"
  assert.are.equal("\n", rest)
  return json.decode(text), text
end

local function proposing(value)
  return exec(("function propose() return %s end"):format(value), "propose")
end

local function evaluating(value)
  return exec(("function evaluate() return %s end"):format(value), "evaluate", PAIR)
end

describe("caucus exec", function()
  it("writes a proposal, whose text may hold the end marker", function()
    assert.are.same({ thought_process = "", content = "a\\___NSED_END___NSED_END___ {" },
      (reply_of(proposing [["a\\___NSED_END___NSED_END___ {"]])))
  end)

  it("writes the types that the worker's parser demands", function()
    local _, text = reply_of(evaluating [[{ Candidate_B = {
      score = 3, stance = "agree", claim_assessments = {},
      disagreements = { { confidence = "low" } }, justification = require("caucus.json").null,
      token_usage = { input_tokens = 4 / 2, output_tokens = 0 },
    } }]])
    assert.are.equal('{"evaluations":[{"score":1.0,"stance":"agree","claim_assessments":[],'
      .. '"disagreements":[{"confidence":"low"}],'
      .. '"token_usage":{"input_tokens":2,"output_tokens":0},'
      .. '"justification":"","target_id":"Candidate_B"}]}\n', text)
  end)

  it("skips in the protocol's own words", function()
    assert.is_true(reply_of(exec("function evaluate() end", "propose")).skipped)
    assert.are.equal('{"evaluations":[]}\n', select(2, reply_of(evaluating "{}")))
  end)

  it("passes unknown fields on, and turns known nulls into nil", function()
    local echo = [[function propose(context) return require("caucus.json").encode(context) end]]
    local seen = reply_of(exec(echo, "propose", {
      task_description = "x", round_number = 2, previous_own_proposal = json.null,
      candidates = json.null, variables = { big = 1 << 53 | 1, none = json.null },
    }, { "--time-limit", "7" })).content
    assert.are.same({
      task_description = "x", round_number = 2, total_rounds = 2, phase_budget_remaining_secs = 7,
      candidates = {}, competitor_summaries = {}, previous_critiques = {}, user_injections = {},
      user_tools = {}, variables = { big = 1 << 53 | 1, none = json.null },
    }, json.decode(seen))
  end)

  it("keeps all that a script prints off stdout, and stderr valid", function()
    local run = exec([[
      print "top" function on_stop() print "bye" end
      function propose()
        print "bad \xff byte" io.write "written\n" io.stdout:flush() os.execute "echo child"
        return "ok"
      end]], "propose", nil, { "--trusted" })
    assert.are.equal("ok", reply_of(run).content)
    for _, line in ipairs { "top", "bad \u{FFFD} byte", "written", "child", "bye" } do
      assert.are.equal(1, #run:log(line), line)
    end
  end)

  for value, message in pairs {
    ["nil"] = "must return a string",
    ["nil, 'no idea'"] = "no idea",
    ["' '"] = "has no content",
    ["{ content = 5 }"] = "the proposal.content must be a string",
    ["{ content = 'x', thoughts = 'y' }"] = "unknown field 'thoughts'",
    ["{ content = 'x', token_usage_stats = { input_tokens = 1.5, output_tokens = 1 } }"] =
      "whole number",
    ["'\\xff'"] = "not UTF-8",
  } do
    it("refuses the proposal " .. value, function()
      local run = proposing(value)
      assert.are.same({ 1, "", 1 },
        { run.status, run.stdout, #run:log("propose failed in round 1", message) })
    end)
  end

  for value, message in pairs {
    ["{ 1, 2 }"] = "table from candidate id",
    ["{ Candidate_A = 0 / 0 }"] = "Candidate_A is NaN or infinite",
    ["{ Candidate_A = { score = math.huge } }"] = "Candidate_A.score is NaN or infinite",
    ["{ Candidate_A = 1, Candidate_Z = 1 }"] = "'Candidate_Z' is not the id",
    ["{ Candidate_A = '1' }"] = "Candidate_A must be a number",
    ["{ Candidate_A = { justification = 'x' } }"] = "Candidate_A lacks score",
    ["{ Candidate_A = { score = 1, stance = 'Agree' } }"] = "stance must be one of strong_agree",
    ["{ Candidate_A = { score = 1, claim_assessments = { {} } } }"] =
      "claim_assessments[1] lacks verdict",
  } do
    it("refuses the evaluations " .. value, function()
      local run = evaluating(value)
      assert.are.same({ 1, "", 1 },
        { run.status, run.stdout, #run:log("evaluate failed", message) })
    end)
  end

  it("stops a script that waits or spins past the budget", function()
    for _, body in ipairs { [[require("caucus").sleep(60)]], "while true do end" } do
      local run = exec(("function propose() %s end"):format(body), "propose",
        context { phase_budget_remaining_secs = 0.1 }, { "--cpu-limit", "60" })
      assert.are.same({ 1, 1 }, { run.status, #run:log "at the end of the phase's budget" })
    end
  end)

  it("waits for what the handler spawned, but not past the budget", function()
    local run = exec([[
      local caucus = require "caucus"
      function propose()
        caucus.spawn(function() caucus.sleep(0.01) print "noted" end)
        caucus.spawn(caucus.sleep, 3600)
        return "In time."
      end]], "propose", context { phase_budget_remaining_secs = 2 }, { "--grace", "3600" })
    assert.are.same({ "In time.", 1 }, { reply_of(run).content, #run:log "noted" })
  end)

  it("leaves the worker's NATS_URL alone, and tells a script so", function()
    local run = exec([[function propose() return (select(2, require("caucus.fabric").list())) end]],
      "propose", nil, { env = { NATS_URL = "ws://127.0.0.1:1" } })
    assert.matches("this command does not use it", reply_of(run).content)
  end)

  it("names what is wrong with a task", function()
    for stdin, message in pairs {
      [""] = "stdin has ended",
      ["{"] = "line 1",
      ['{"phase":"Proposing","context":{}}'] = "its phase is neither",
      ['{"phase":"propose"}'] = "not a JSON object",
      ['{"phase":"propose","context":{"task_description":"x"}}'] = "round_number",
      [("1"):rep(8 * 1024 * 1024 + 1)] = "larger than 8 MiB",
    } do
      local run = exec("function propose() return 'x' end", nil, nil, { stdin = stdin })
      assert.are.same({ 2, "", 1 }, { run.status, run.stdout, #run:log("task on stdin", message) })
    end
  end)

  it("reads a task as an editor saves it", function()
    local stdin =
      '\u{FEFF}{\r\n"phase": "propose",\r\n"context": ' .. json.encode(context()) .. "}\r\n\r\n"
    assert.are.equal("x",
      reply_of(exec("function propose() return 'x' end", nil, nil, { stdin = stdin })).content)
  end)

  it("leaves no state unless the script keeps some", function()
    assert.are.same({ "agent.lua" }, proposing("'x'").folder:list())
  end)

  describe("with a scratchpad", function()
    local folder

    local function note(fields)
      return reply_of(exec([[
        local scratchpad = require "caucus.scratchpad"
        function propose(context)
          local _, _, code = scratchpad.write(context, scratchpad.read(context) .. "\0+")
          return code or scratchpad.read(context)
        end]], "propose", context(fields), { folder = folder })).content
    end

    before_each(function() folder = support.folder() end)

    it("keeps it from process to process, for each job and agent", function()
      assert.are.equal("\0+", note { session_id = "j1" })
      assert.are.equal("\0+\0+", note { session_id = "j1" })
      assert.are.equal("given\0+", note { session_id = "j2", scratchpad = "given" })
      assert.are.equal("\0+", note { session_id = "j1", agent_id = "other" })
      assert.are.equal("not_found", note {})
    end)

    it("forgets notes after a week, and nothing else", function()
      local function sql(statement)
        return support.output_of { "sqlite3", folder:path "state/journal.db", statement }
      end
      note { session_id = "old" }
      sql [[UPDATE store SET value = json_set(value, '$.at', unixepoch() - 8 * 86400);
            INSERT INTO store SELECT agent, 'script:mine', value FROM store]]
      note { session_id = "j1" }
      note { session_id = "j2" }
      assert.are.equal("scratchpad:j1\nscratchpad:j2\nscript:mine\n",
        sql "SELECT key FROM store ORDER BY key")
    end)
  end)
end)
