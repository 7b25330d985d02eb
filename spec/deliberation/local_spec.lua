local support = require "spec.support"
local json = support.json

-- Proposes its own name, and weighs the others' by theirs.
local function weigher(weights)
  return ([[
    local caucus, weights = require "caucus", %s
    function propose(context)
      print(caucus.id, require("caucus.json").encode(context))
      return caucus.id
    end
    function evaluate(context)
      local evaluations = {}
      for _, candidate in ipairs(context.candidates) do
        evaluations[candidate.id] =
          { score = weights[candidate.proposal.content], justification = "Says " .. caucus.id }
      end
      return evaluations
    end]]):format(weights)
end

-- The example in quorum-rs's terms: the aggregates are 0.391, 1.815 and 0.207, and w is 0.752.
local TRIO =
  { weigher "{ b = 60, c = -20 }", weigher "{ a = 50, c = 50 }", weigher "{ a = -10, b = 90 }" }

-- The scripts are a.lua, b.lua and so on.
local function deliberate(sources, ...)
  local arguments, files = { "deliberate", "--task", "Pick one.", ... }, {}
  for i, source in ipairs(sources) do
    local name = string.char(96 + i) .. ".lua"
    files[name] = source
    table.insert(arguments, name)
  end
  return support.run(arguments, { files = files })
end

local function report_of(sources, ...)
  local run = deliberate(sources, "--json", ...)
  return json.decode(run.stdout), run
end

describe("caucus deliberate", function()
  it("scores by the published rule, and stops once the evidence is enough", function()
    local report = report_of(TRIO)
    for i, expected in ipairs { 0.391, 1.815, 0.207 } do
      assert.is_near(expected, report.rounds[1].proposals[i].aggregated_score, 0.0005)
    end
    assert.is_near(0.752, report.rounds[1].convergence_score, 0.0005)
    -- 0.752 * (1 + 1/2) passes 0.6 * 1.75, but with ten rounds to go the bar is near 1.2.
    assert.are.same({ "b", "b", 2, true },
      { report.best_proposal_author, report.best_proposal_content, report.rounds_completed,
        report.converged })
    assert.are.equal(3, report_of(TRIO, "--rounds", "10").rounds_completed)
  end)

  it("tells each agent how its last proposal did", function()
    local report, run = report_of(TRIO)
    local context = json.decode(run:log("a\t", '"round_number":2')[1]:sub(3))
    assert.are.same({ "Pick one.", report.job_id, 3, "Proposing", "a" }, {
      context.task_description, context.session_id, context.total_rounds, context.phase,
      context.previous_own_proposal.content,
    })
    assert.is_near(0.391, context.previous_own_score, 0.0005)
    assert.are.same({ "Says b", "Says c" }, context.previous_critiques)
    assert.are.same({ "b", "c" }, context.competitor_summaries)
    assert.matches("| Candidate_B | 1.815 | b |", context.previous_round_matrix, 1, true)
  end)

  it("shows each round, a tie, and text that cannot drive the terminal", function()
    local source = [[
      function propose() return "One\n\27[2Jtwo" end
      function evaluate(context) return { [context.candidates[1].id] = 1 } end]]
    local run = deliberate({ source, source }, "--rounds", "2")
    assert.are.same({ 0, 2, 2, 2 },
      { run.status, #run:output "Round", #run:output "Winner: b", #run:output "a tie" })
    assert.matches("by b, on which the agents did not converge:\n\n    One\n    %C+two\n$",
      run.stdout)
  end)

  it("goes on without an agent that fails or skips", function()
    local report, run =
      report_of({ TRIO[1], TRIO[2], [[function propose() error "typo" end]] }, "--rounds", "1")
    local round = report.rounds[1]
    assert.are.same({ 0, 2 }, { run.status, #round.proposals })
    assert.are.same({ { agent_id = "c", action = "propose", error = "c.lua:1: typo" } },
      round.failures)
    assert.are.same({ { agent_id = "c", action = "evaluate" } }, round.skipped)
  end)

  it("names no winner if nothing was proposed, or nothing was scored", function()
    for _, source in ipairs { "function propose() end", "function propose() return 'x' end" } do
      local report, run = report_of { source }
      assert.are.same({ 1, 1, 1 },
        { run.status, report.rounds_completed, #run:log "there is no answer" })
      assert.is_nil(report.best_proposal_author)
    end
  end)

  it("ends with no answer when it is stopped", function()
    local run = support.spawn({ "deliberate", "a.lua", "--task", "x", "--grace", "0" },
      { files = { ["a.lua"] = [[function propose() print "in" require("caucus").sleep(60) end]] } })
    run:wait_for_lines(3)
    assert.are.same({ 1, 1 }, { run:stop(), #run:log "stopped before the end" })
  end)

  it("fails if the answer cannot be written", function()
    local source = [[function propose(c) return c.agent_id == "agent-a" and "A" or nil end]]
    for _, flag in ipairs { "--json", "--rounds=1" } do
      local run = support.run({ "deliberate", "a.lua", "--task", "x", flag },
        { files = { ["a.lua"] = source }, wrapper = support.FULL_STDOUT })
      assert.are.same({ 1, 1 }, { run.status, #run:log "cannot write the result" })
    end
  end)

  it("refuses what it cannot run", function()
    assert.matches("b.lua has neither", deliberate({ TRIO[1], "function choose() end" }).stderr)
    assert.matches("at most 100", deliberate(TRIO, "--rounds", "101").stderr)
    assert.matches("with %-%-task", support.run({ "deliberate", "a.lua" }).stderr)
  end)

  it("runs the example, whose estimates draw together", function()
    local example = require("luv").fs_realpath "examples/estimate.lua"
    local run = support.run { "deliberate", example, "--task", "How long?", "--json" }
    local rounds = json.decode(run.stdout).rounds
    local function spread(round)
      local numbers = {}
      for i, entry in ipairs(round.proposals) do
        numbers[i] = tonumber(entry.proposal.content:match "[%d.]+")
      end
      return math.max(table.unpack(numbers)) - math.min(table.unpack(numbers))
    end
    assert.is_true(spread(rounds[#rounds]) < spread(rounds[1]))
  end)
end)
