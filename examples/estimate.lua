-- Agents agree on an estimate, with no model:
--
--   caucus deliberate examples/estimate.lua --task "How many days will the migration take?"
--
-- Each starts from a guess of its own (--set guess=N, or else one made from its id), favours the
-- proposals nearest to its own, and then moves halfway to the middle of all that it has seen.
local caucus = require "caucus"
local scratchpad = require "caucus.scratchpad"

---@return number
local function first_guess()
  return tonumber(caucus.settings.guess) or (5 + caucus.id:byte(-1) ^ 2 % 23)
end

---@param context deliberation.Context
---@return number
local function belief(context)
  return tonumber(scratchpad.read(context)) or first_guess()
end

---@param context deliberation.Context
---@return deliberation.Proposal
function propose(context)
  return {
    content = ("About %.1f"):format(belief(context)),
    thought_process = context.round_number == 1 and "A first guess." or "Nearer to the others.",
  }
end

---@param context deliberation.Context
---@return table<string, deliberation.Evaluation>
function evaluate(context)
  local own = belief(context)
  local evaluations, numbers = {}, { own }
  for _, candidate in ipairs(context.candidates) do
    local number = tonumber(candidate.proposal.content:match "%-?%d+%.?%d*")
    evaluations[candidate.id] = {
      score = number and 1 / (1 + (number - own) ^ 2) or -1,
      justification = number and ("I expect %.1f."):format(own) or "It gives no number.",
    }
    numbers[#numbers + 1] = number
  end
  table.sort(numbers)
  scratchpad.write(context, tostring((own + numbers[(#numbers + 1) // 2]) / 2))
  return evaluations
end
