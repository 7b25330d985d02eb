-- One of the agents of fleet.lua. To see a single election, with no servers:
--
--   caucus elect examples/coordinator/worker.lua --allow-run echo
local caucus = require "caucus"
local voting = require "voting"

local PERIOD = tonumber(caucus.settings.period) or 60

---@param start number The time at which the term begins.
local function open_election(start)
  assert(voting.elect {
    peers = caucus.settings.peers,
    title = "Coordinator from " .. start,
    tie_breaker = "lot",
    deadline = 10, -- without one, an agent that is down would hold up the count
    -- With these two the same for every opener, a term gets one election however many ask.
    creator = "coordinators",
    idempotency_key = "term-" .. start,
  })
end

-- An aligned timer gives every opener the same start for a term.
if caucus.settings.peers then caucus.every(PERIOD, open_election, { align = true }) end

---Each agent volunteers, so the lot falls on one that is running.
---@return string option_id
function choose()
  return caucus.id
end

---A crash during the job runs it again with a higher `attempt`, which a real job should heed.
---@param task_id string
---@param report voting.Report
---@param attempt integer
function on_result(task_id, report, attempt)
  if not voting.won(report) then return end
  local job = { "echo", caucus.id, "coordinates", task_id, "attempt", tostring(attempt) }
  local result = assert(caucus.run(job, { timeout = 60 }))
  assert(result.ok, result.stderr)
  io.write(result.stdout)
end
