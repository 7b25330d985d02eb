-- Peers elect one of themselves as coordinator. Each votes for the first peer other than itself.
--
--   caucus elect examples/peer_election.lua
local voting = require "voting"

---@param info voting.Info
---@return string option_id
function choose(info)
  for _, id in ipairs(voting.options(info)) do
    if id ~= voting.subject_id then return id end
  end
  return voting.subject_id
end

---@param task_id string
---@param report voting.Report
function on_result(task_id, report)
  if voting.won(report) then print(voting.subject_id .. " coordinates " .. task_id) end
end
