-- Workers give a job to whichever of them has the most room for it. They decide from each option's
-- metadata, and the winner takes its orders from the post-award payload.
--
--   caucus elect examples/assign_job.lua --task examples/assign_job.json
local voting = require "voting"

---@param info voting.Info
---@return string option_id
function choose(info)
  local best, most_room = nil, -math.huge
  for _, id in ipairs(voting.options(info)) do
    local worker = info.voting_option_metadata_map[id]
    local room = worker.cores * (1 - worker.load)
    if room > most_room then
      best, most_room = id, room
    end
  end
  return assert(best)
end

---@param _ string
---@param report voting.Report
function on_result(_, report)
  if not voting.won(report) then return end
  local award = report.post_award_payload
  local job, cores = award.goal.job, award.metadata.cores
  print(("%s starts %s on %d cores"):format(award.coordinator, job, cores))
end
