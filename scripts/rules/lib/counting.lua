-- Makes hooks of the rules of `voting.tally`.
local field = require "rules.lib.field"
local voting = require "voting"

local counting = {}

---The counting hook as the task names it.
---@param election rules.Election
---@return table
function counting.hook(election)
  return (election.evaluation_spec or {}).choice_evaluation or {}
end

---A setting from this hook's parameters, the counting hook's, or else the task's properties.
---@param election rules.Election
---@param name string
---@return any
function counting.setting(election, name)
  return field(election.parameters, name)
    or field(counting.hook(election).parameters, name)
    or field(election.task.social_task_properties, name)
end

---A task may pair a rule with a looser check than its own, so a spoiled ballot stops nothing.
---@param name voting.Rule
---@param election rules.Election
---@param votes rules.Vote[]
---@param options? table The task's, unless given.
---@return voting.Tally
function counting.count(name, election, votes, options)
  local weights = counting.setting(election, "weights")
  -- `voting.tally` would deal a list out by position, which here is the order of arrival.
  if field(weights, 1) then error("weights must map voters to numbers", 0) end
  return voting.tally(name, votes, {
    options = options or election.subject_spec.voting_options_map,
    seats = name == "stv" and counting.setting(election, "seats") or nil,
    weights = weights,
    skip_spoiled = true,
  })
end

---The options that a ballot mentions, so that its check costs nothing for the rest.
---@param value any
---@param options table
---@param found table
---@return table found
local function mentioned(value, options, found)
  for key, item in pairs(value) do
    if options[key] ~= nil then found[key] = true end
    if type(item) == "table" then
      mentioned(item, options, found)
    elseif options[item] ~= nil then
      found[item] = true
    end
  end
  return found
end

---@param name voting.Rule
---@param reader? voting.Rule A quicker rule that reads the same ballots.
---@return rules.Rule
function counting.rule(name, reader)
  ---@type rules.Rule
  return {
    check = function(election, vote)
      local spoiled = voting.tally(reader or name, { { vote_data = vote.vote_data } }, {
        options = mentioned(vote.vote_data, election.subject_spec.voting_options_map, {}),
        skip_spoiled = true,
      }).spoiled[1]
      return { qualified = not spoiled, reason = spoiled and spoiled.reason }
    end,
    count = function(election, votes) return counting.count(name, election, votes) end,
  }
end

return counting
