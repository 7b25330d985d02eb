-- Breaks a tie by a lot that anyone can draw again: from the setting `seed`, or else the task's id.
local counting = require "rules.lib.counting"
local ties = require "rules.lib.ties"

local rule = {}

---64-bit FNV-1a, then SplitMix64's finish, without which similar ids would draw similar tickets.
---@param text string
---@return integer
local function hash(text)
  local value = 0xcbf29ce484222325
  for i = 1, #text do
    value = (value ~ text:byte(i)) * 0x100000001b3
  end
  value = (value ~ value >> 30) * 0xbf58476d1ce4e5b9
  value = (value ~ value >> 27) * 0x94d049bb133111eb
  return value ~ value >> 31
end

---@param election rules.Election
---@param votes rules.Vote[]
---@param tied string[]
---@return rules.Count
function rule.break_tie(election, votes, tied)
  local seed = counting.setting(election, "seed") or election.task.social_task_id
  local function ticket(option) return hash(seed .. "\n" .. option) end
  return { winners = ties.settle(election, votes, tied, ticket).winners, seed = seed }
end

return rule
