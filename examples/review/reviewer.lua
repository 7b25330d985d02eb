-- Consults an HTTP service, a delegate and a prompted agent at once, and ranks the options by the
-- points that they give. A source that fails is left out. fleet.lua shows how to run it.
local caucus = require "caucus"
local delegation = require "caucus.delegation"
local fabric = require "caucus.fabric"
local http = require "caucus.http"
local voting = require "voting"

local ADVISER = "agents.prompt.adviser.local.main"
local BRIEFLY = { timeout = 10 }

---Each returns points by option, or raises.
---@type table<string, fun(options: string[]): table<string, number>>
local sources = {
  ratings = function()
    local response = assert(http.get(assert(caucus.settings.ratings, "no URL is set"), BRIEFLY))
    assert(response.ok, "HTTP " .. response.status)
    return assert(response:json())
  end,
  checker = function(options)
    return assert(delegation.call("agent.checker", { options = options }, BRIEFLY))
  end,
  adviser = function(options)
    local advice = assert(fabric.ask(ADVISER, table.concat(options, "\n"), BRIEFLY))
    return { [advice.text] = 1 }
  end,
}

---@param name string
---@param options string[]
---@return table<string, number>? points For every option.
local function consult(name, options)
  local answered, points = pcall(function()
    local answer, checked = sources[name](options), {}
    for _, id in ipairs(options) do
      checked[id] = assert(tonumber(answer[id] or 0), "its points are not numbers")
    end
    return checked
  end)
  if answered then return points end
  caucus.log.warn("ranking without the " .. name .. ":", points)
end

---@param info voting.Info
---@return table? ballot
---@return string? problem
function choose(info)
  local options, futures, total = voting.options(info), {}, {}
  for name in pairs(sources) do
    table.insert(futures, caucus.spawn(consult, name, options))
  end
  for _, future in ipairs(futures) do
    for id, points in pairs(future:wait() or {}) do
      total[id] = (total[id] or 0) + points
    end
  end
  -- A failure does not spend the vote: the host calls choose again later.
  if not next(total) then return nil, "no source answered" end
  table.sort(options, function(a, b)
    if total[a] ~= total[b] then return total[a] > total[b] end
    return a < b
  end)
  return { ranking = options }
end
