-- Names the winner as coordinator, with the task's goal and the winning option's metadata.
local rule = {}

---@param election rules.Election
---@param _ any The service spares a stock award the votes.
---@param winners string[]
---@return table payload
function rule.award(election, _, winners)
  local coordinator = winners[1]
  return {
    coordinator = coordinator,
    goal = election.task.goal_data,
    metadata = election.subject_spec.voting_option_metadata_map[coordinator],
  }
end

return rule
