-- Run it from this folder: busted --lua=lua5.4 least_loaded_spec.lua
-- Before Caucus is installed, add: --cpath='../build/lua/?.so'
local testing = require "caucus.testing"

describe("least_loaded.lua", function()
  local agent

  before_each(function()
    local settings = { monitor = "http://monitor" }
    agent = testing.load("least_loaded.lua", { id = "b", settings = settings })
  end)

  it("votes for the peer with the least load", function()
    agent:stub("GET http://monitor/loads", { json = { a = 0.9, b = 0.5, c = 0.1 } })
    assert.are.same({ selected_option = "c" }, agent:invite { options = { "a", "b", "c" } })
  end)

  it("still votes when the monitor is too slow", function()
    agent:stub("GET http://monitor/loads", { json = { c = 0.1 }, delay = 60 })
    assert.are.same({ selected_option = "a" }, agent:invite { options = { "a", "b", "c" } })
    assert.matches("warn: no loads: .*timed out after 5 s", agent:log())
  end)

  it("reports in each minute of its term", function()
    agent:report({ winners = { "b" }, task = { social_task_id = "task_1" } }, { timeout = 0 })
    assert.are.equal("task_1", agent:get "last_won")
    assert.are.equal("b coordinates, minute 1\n", agent:output())
    agent:advance(60)
    assert.matches("minute 2\n$", agent:output())
  end)

  it("does nothing when another peer wins", function()
    assert(agent:report { winners = { "a" } })
    assert.are.equal("", agent:output())
    assert.is_nil(agent:get "last_won")
  end)
end)
