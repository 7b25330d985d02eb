-- What the stock tie-breakers share: filling the seats from an order of preference.
local counting = require "rules.lib.counting"

local ties = {}

---Those whom STV elects however its ties fall. They are among the `tied` that a hook is given.
---@param election rules.Election
---@param votes rules.Vote[]
---@return table<string, boolean?>
local function certain_winners(election, votes)
  local hook, certain = counting.hook(election), {}
  local id = hook.mode == "function" and hook.function_id or hook.workflow_id or ""
  if id:match "^[^:]*" ~= "stv" then return certain end
  local count = counting.count("stv", election, votes)
  for _, option in ipairs(count.winners) do
    certain[option] = true
  end
  for _, option in ipairs(count.tied or {}) do
    certain[option] = nil
  end
  return certain
end

---Keeps the options with the lowest `rank`, and any that are level with the last of them.
---@param election rules.Election
---@param votes rules.Vote[]
---@param tied string[]
---@param rank fun(option: string): number
---@return rules.Count
function ties.settle(election, votes, tied, rank)
  local certain, ranks, sorted = certain_winners(election, votes), {}, {}
  for i, option in ipairs(tied) do
    ranks[i] = certain[option] and -math.huge or rank(option)
    sorted[i] = ranks[i]
  end
  table.sort(sorted)
  local last = sorted[math.min(counting.setting(election, "seats") or 1, #sorted)]
  local winners = {}
  for i, option in ipairs(tied) do
    if ranks[i] <= last then winners[#winners + 1] = option end
  end
  return { winners = winners }
end

return ties
