local context = require("spec.deliberation.orchestrator").context
local support = require "spec.support"
local json = support.json

local WORKER = require("luv").fs_realpath "spec/deliberation/peer/worker.mjs"
local PROPOSE = { phase = "propose", context = context() }
local EVALUATE = { phase = "evaluate", context = context({}, { "Candidate_A", "Candidate_B" }) }

local AGENT = [[
  local caucus = require "caucus"
  function propose(context)
    print "thinking"
    return { content = "Two\nlines.", thought_process = caucus.id .. " in " .. context.session_id }
  end
  function evaluate()
    local usage = { input_tokens = 1, output_tokens = 1 }
    return { Candidate_A = 1,
      Candidate_B = { score = -3, stance = "disagree", token_usage = usage } }
  end
]]

-- What the SDK's server saw, and the run.
local function under_worker(plan, source)
  local run = support.run({ "mcp", "agent.lua" }, {
    files = { ["agent.lua"] = source or AGENT },
    env = { NSED_AGENT_NAME = "lua-a", NSED_SESSION_ID = "j1" },
    wrapper = { "node", WORKER, json.encode(plan) },
  })
  assert.are.equal(0, run.status)
  return json.decode(run.stdout), run
end

describe("caucus mcp, under a server on the official SDK", function()
  it("proposes, answers a ping, and keeps what the script prints off stdout", function()
    local seen, run = under_worker { envelope = PROPOSE }
    assert.are.same({ status = 0, client = "caucus", errors = {}, calls = {
      { name = "nsed_propose",
        input = { thought_process = "lua-a in j1", content = "Two\nlines." } },
    } }, seen)
    assert.are.equal(1, #run:log "thinking")
  end)

  it("evaluates, again if it is refused, and takes a hang-up for success", function()
    local seen = under_worker { envelope = EVALUATE, refusals = 2, hangUp = true }
    assert.are.same({ 0, 3, {} }, { seen.status, #seen.calls, seen.errors })
    assert.are.same({ name = "nsed_evaluate", input = { evaluations = {
      { target_id = "Candidate_A", score = 0.25, justification = "" },
      { target_id = "Candidate_B", score = -0.75, justification = "", stance = "disagree" },
    } } }, seen.calls[3])
  end)

  it("fails with the worker's reason for a refusal", function()
    local seen, run = under_worker { envelope = EVALUATE, refusals = 9 }
    assert.are.same({ 1, 3 }, { seen.status, #seen.calls })
    assert.are.equal(1, #run:log "refused nsed_evaluate: Not like that.")
  end)

  it("calls no tool if the script has no proposal", function()
    local seen, run =
      under_worker({ envelope = PROPOSE }, "function propose() return { skipped = true } end")
    assert.are.same({ 1, {} }, { seen.status, seen.calls })
    assert.are.equal(1, #run:log "no way to skip")
  end)
end)

describe("caucus mcp", function()
  it("takes messages in a batch", function()
    local run = support.run({ "mcp", "agent.lua" }, {
      files = { ["agent.lua"] = AGENT },
      env = { NSED_SESSION_ID = "j1" },
      stdin = json.encode(PROPOSE) .. "\n" .. '[{"jsonrpc":"2.0","id":1,"result":{}},'
        .. '{"jsonrpc":"2.0","id":"p","method":"ping"}]\n[{"jsonrpc":"2.0","id":2,"result":{}}]\n',
    })
    assert.are.equal(0, run.status)
    assert.matches('"id":"p".*nsed_propose', run.stdout)
  end)

  it("does not run the script for a worker that hangs up or talks nonsense", function()
    for reply, message in pairs {
      [""] = "stdin has ended",
      ["nonsense\n"] = "line 1",
      ['{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"Too old"}}\r\n'] = "Too old",
    } do
      local run = support.run({ "mcp", "agent.lua" },
        { files = { ["agent.lua"] = AGENT }, stdin = json.encode(PROPOSE) .. "\n" .. reply })
      assert.are.same({ 1, 1, 0 },
        { run.status, #run:log("initialize failed", message), #run:log "thinking" })
    end
  end)
end)
