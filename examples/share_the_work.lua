-- Peers ask each other's load and elect the least busy, which then shares out a job: adding up the
-- numbers from 1 to 3000. With NATS_URL and AMQP_URL set, each peer can be a process of its own.
--
--   caucus elect examples/share_the_work.lua
local caucus = require "caucus"
local delegation = require "caucus.delegation"
local events = require "caucus.events"
local voting = require "voting"

local LAST = 3000

-- A real agent would measure this.
local load = math.random(100)

---@param event events.Event
---@return integer? load
function on_event(event)
  if event.name == "load" then return load end
end

---@param info voting.Info
---@return string option_id
function choose(info)
  local peers, answers = voting.options(info), {}
  for i, id in ipairs(peers) do
    answers[i] = caucus.spawn(events.ask, id, { name = "load" }, { timeout = 2 })
  end
  local best, least = caucus.id, math.huge
  for i, id in ipairs(peers) do
    local answer = answers[i]:wait() or math.huge -- a silent peer is passed over
    if answer < least then best, least = id, answer end
  end
  return best
end

---@param range { first: integer, step: integer }
---@return integer sum
function on_task(range)
  local sum = 0
  for number = range.first, LAST, range.step do
    sum = sum + number
  end
  return sum
end

---@param _ string
---@param report voting.Report
function on_result(_, report)
  if not voting.won(report) then return end
  local peers, tasks = voting.options(report.subject_spec), {}
  for i, id in ipairs(peers) do
    tasks[i] = { queue = "agent." .. id, payload = { first = i, step = #peers } }
  end
  local total = 0
  for _, reply in ipairs(assert(delegation.fan_out(tasks, { timeout = 10 })).replies) do
    total = total + reply.result
  end
  print(("%s had %d peers add up 1 to %d: %d"):format(caucus.id, #peers, LAST, total))
end
