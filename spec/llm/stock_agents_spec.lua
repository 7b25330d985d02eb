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
