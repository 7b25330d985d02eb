local model = require "spec.support.model"
local support = require "spec.support"
local json = support.json

local function stock(name) return require("luv").fs_realpath("scripts/agents/" .. name) end

describe("the model-backed voter", function()
  local function elect(replies)
    local server = model.serve(replies)
    return support.run(
      { "elect", stock "model_voter.lua", "--id", "a", "--id", "b", "--json" },
      { env = server.env }
    ),
      server.requests
  end

  it("asks again when the answer is not on the ballot", function()
    local run, requests = elect(
      function(request)
        return model.says(
          #request.json.messages == 2 and '{"option": "c"}' or '{"option": "b", "reason": "calm"}'
        )
      end
    )
    assert.are.same({ "b" }, json.decode(run.stdout).winners)
    assert.are.equal(4, #requests)
    assert.matches('must be one of ["a","b"]', requests[4].json.messages[4].content, 1, true)
  end)

  it("sends nothing if the model persists", function()
    local run = elect { model.says '{"option": "c"}' }
    assert.are.equal(1, run.status)
    assert.matches("the model's answer cannot be used", run.stderr, 1, true)
    assert.are.equal("", run.stdout)
  end)
end)

describe("the model-backed deliberator", function()
  local GUARD = [[return function(text) return not text:find "SECRET", "it leaks" end]]

  -- Reads a file and proposes it; then, as for a justification, leaks until it is corrected.
  local function reply(request)
    local messages = request.json.messages
    local facts, last = json.decode(messages[2].content), messages[#messages]
    local corrected = last.content:find "it leaks"
    if facts.candidates then
      local evaluations = {}
      for id in pairs(facts.candidates) do
        table.insert(evaluations,
          { id = id, weight = 80, justification = corrected and "Sound" or "SECRET" })
      end
      return model.says(json.encode { evaluations = evaluations })
    elseif #messages == 2 then
      return model.calls({ "read_file", '{"path": "plan.md"}' },
        { "read_file", '{"path": "../key"}' })
    end
    return model.says(json.encode { content = corrected and messages[4].content or "SECRET" })
  end

  local function deliberate(replies)
    local file <close> = assert(io.open(stock "model_deliberator.lua"))
    local server = model.serve(replies)
    local run = support.run({ "deliberate", "agent.lua", "--task", "When?", "--rounds", "2",
      "--json", "--set", "guard=guard", "--set", "root=notes", "--set", "persona=Be calm." }, {
      env = server.env,
      files = { ["agent.lua"] = file:read "a", ["guard.lua"] = GUARD,
        ["notes/plan.md"] = "Friday", key = "k" },
    })
    return run, server.requests
  end

  it("proposes from the files under its root, and publishes only what its guard passes", function()
    local run, requests = deliberate(reply)
    assert.are.equal(0, run.status)
    assert.are.equal("Friday", json.decode(run.stdout).best_proposal_content)
    assert.is_nil(run.stdout:find "SECRET")

    local last_proposing
    for _, request in ipairs(requests) do
      if #request.json.messages == 7 then last_proposing = request.json.messages end
    end
    assert.matches("Be calm.", last_proposing[1].content, 1, true)
    assert.matches("READ_FILE_OUT_OF_SANDBOX", last_proposing[5].content)
    local facts = json.decode(last_proposing[2].content)
    assert.are.same({ "When?", 2, { "Sound", "Sound" } },
      { facts.task, facts.round, facts.its_critiques })
  end)

  it("proposes nothing if the model keeps leaking", function()
    local run = deliberate { model.says '{"content": "SECRET"}' }
    assert.are.equal(1, run.status)
    assert.matches("cannot be used: it leaks", json.decode(run.stdout).rounds[1].failures[1].error)
    assert.is_nil(run.stdout:find "SECRET")
  end)
end)
