-- Votes for the peer with the least load, and reports in every minute while it coordinates.
-- Its tests are in least_loaded_spec.lua.
--
--   caucus try examples/least_loaded.lua --set monitor=http://127.0.0.1:9100
local caucus = require "caucus"
local http = require "caucus.http"
local voting = require "voting"

local MONITOR = caucus.settings.monitor
local TERM_MINUTES = 3

---Without the monitor, every peer looks alike.
---@return table<string, number> loads By peer.
local function fetch_loads()
  if not MONITOR then return {} end
  local response, problem = http.get(MONITOR .. "/loads", { timeout = 5 })
  local loads = response and response.ok and response:json()
  if type(loads) == "table" then return loads end
  caucus.log.warn("no loads:", response and "HTTP " .. response.status or problem)
  return {}
end

---@param info voting.Info
---@return string option_id
function choose(info)
  local loads, best, least = fetch_loads(), nil, math.huge
  for _, id in ipairs(voting.options(info)) do
    local load = tonumber(loads[id]) or math.huge
    if not best or load < least then best, least = id, load end
  end
  return assert(best, "there is nobody to vote for")
end

---@param task_id string
---@param report voting.Report
function on_result(task_id, report)
  if not voting.won(report) then return end
  caucus.store.set("last_won", task_id)
  for minute = 1, TERM_MINUTES do
    print(("%s coordinates, minute %d"):format(caucus.id, minute))
    caucus.sleep(60)
  end
end
