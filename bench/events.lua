-- Asks a second between two agents, and the cost of publishing and of a fan-out as they grow.
--
--   build/caucus bench/events.lua --id a --id b --trusted --throwaway-state
--
-- Add --threads 2 to put the agents on different loops.
local caucus = require "caucus"
local delegation = require "caucus.delegation"
local events = require "caucus.events"

local SECONDS = 2

events.subscribe { type = "news" }
delegation.serve { concurrency = 16 }

---@param event events.Event
---@return any
function on_event(event) return event.content end

---@param payload any
---@return any
function on_task(payload) return payload end

---@param label string
---@param size integer How many operations one `action` stands for.
---@param action function
local function measure(label, size, action)
  local began, cpu, count = caucus.now(), os.clock(), 0
  repeat
    for _ = 1, math.max(1, 1000 // size) do
      assert(action())
      count = count + size
    end
    assert(events.wait_idle())
  until caucus.now() > began + SECONDS
  print(("%-20s %9.0f a second %7.2f µs of CPU each"):format(
    label, count / (caucus.now() - began), (os.clock() - cpu) / count * 1e6))
end

function on_start()
  if caucus.id ~= "a" then return end
  local event = { type = "news", name = "load", content = { queue = 3 } }
  measure("ask", 1, function() return events.ask("b", event) end)
  measure("tell", 1, function() return events.tell("b", event) end)
  measure("publish", 1, function() return events.publish(event) end)
  measure("delegated call", 1, function() return delegation.call("agent.b", event) end)
  for _, size in ipairs { 10, 100, 1000, 10000 } do
    local tasks = {}
    for i = 1, size do
      tasks[i] = "agent.b"
    end
    measure("fan-out of " .. size, size,
      function() return delegation.fan_out(tasks, { payload = event }) end)
  end
  os.exit(0)
end
