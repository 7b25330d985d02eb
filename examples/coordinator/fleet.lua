-- 200 agents elect a coordinator every minute, and the winner runs a program. With a Redis and
-- `caucus serve` running, as in the tutorial:
--
--   caucus --fleet examples/coordinator/fleet.lua --allow-run echo
local fleet, peers = {}, {}
for i = 1, 200 do
  peers[i] = "worker-" .. i
  fleet[i] = { id = peers[i], script = "worker.lua" }
end
-- One agent opens the elections; a second would open a second election each minute.
fleet[1].settings = { peers = peers }
return fleet
