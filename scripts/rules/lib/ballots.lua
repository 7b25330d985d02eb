-- What the stock rules share about reading ballots.
local ballots = {}

---The option that a ballot puts first: its `selected_option`, or else the head of its `ranking`.
---@param vote_data table
---@return any option
function ballots.first_choice(vote_data)
  local ranking = vote_data.ranking
  return vote_data.selected_option or type(ranking) == "table" and ranking[1] or nil
end

return ballots
